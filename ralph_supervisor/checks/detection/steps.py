"""What a command really runs, once Makefile targets and package.json scripts are followed."""

import json
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ralph_supervisor.checks.detection.shell import Step, simple_commands
from ralph_supervisor.checks.detection.task_runners import as_target, from_justfile, from_taskfile
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text
from ralph_supervisor.text import BOM

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks
# Each program's files, and how their text reads as a Makefile.
RUNNERS: dict[str, tuple[tuple[str, ...], Callable[[str], str]]] = {
    "make": (MAKEFILES, str),
    "just": (("justfile", "Justfile", ".justfile"), from_justfile),
    "task": (("Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml"), from_taskfile),
}
_OTHER_FOLDERS = (
    r"-[CFfrw]|--(prefix|dir|file|filter|work|cwd|recursive|parallel$|justfile|taskfile)"
)
_NODE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SCRIPT_RUNNERS = ("npm-run-all", "run-s", "run-p")
_MOST_DEPTH = 20

Read = Callable[[str], str]  # the text of a file in the project, or "" if there is none


def reader(root: Path) -> Read:
    def read(name: str) -> str:
        with suppress(RalphError, OSError):
            if (root / name).is_file():
                return clean(read_text(root / name))
        return ""

    return read


def clean(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n")


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys of a manifest; an empty one if anything else is there."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}


@lru_cache(maxsize=256)
def parsed(text: str, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """A broken manifest reads as an empty one: its own tool will say what is wrong."""
    try:
        return table(parse(text))
    except (ValueError, RecursionError):
        return {}


class Makefile:
    """The rules and variables that can be read without running make."""

    def __init__(self, text: str) -> None:
        self.needs: dict[str, list[str]] = {}
        self.recipes: dict[str, list[str]] = defaultdict(list)
        self._variables: dict[str, str] = {"MAKE": "make"}
        targets: list[str] = []
        for line in text.replace("\\\n", " ").split("\n"):
            if line.startswith("\t"):
                for target in targets:
                    self.recipes[target].append(line)
            elif setting := re.match(r"(?:export +)?([\w.-]+)\s*(?::{0,2}|(\+)|\?)=(.*)", line):
                name, adds, value = setting.groups()
                earlier = self._variables.get(name, "") if adds else ""
                self._variables[name] = f"{earlier} {value.partition('#')[0]}".strip()
            elif rule := re.match(r"([^#:=]+)::?([^#;=]*)(?:;(.*)|#.*)?$", line):
                targets = self.expanded(rule[1]).split()
                for target in targets:
                    self.needs.setdefault(target, []).extend(rule[2].split())
                    self.recipes[target] += [rule[3]] if rule[3] else []

    def expanded(self, text: str) -> str:
        for _ in range(3):
            text = re.sub(
                r"\$[({]([\w.-]+)[)}]", lambda use: self._variables.get(use[1], use[0])[:500], text
            )[:10_000]
        return text


_makefile = lru_cache(maxsize=64)(Makefile)


class Recipes:
    """A project's Makefile, justfile, Taskfile and package.json scripts."""

    def __init__(self, read: Read, folder: str = ".") -> None:
        self._read, self._folder = read, folder
        read = read if folder == "." else lambda name: self._read(f"{folder}/{name}")
        self.runners = {
            program: _makefile(convert(next(filter(None, map(read, files)), "")))
            for program, (files, convert) in RUNNERS.items()
        }
        self.makefile = self.runners["make"]
        scripts = table(parsed(read("package.json")), "scripts")
        self.scripts = {name: text for name, text in scripts.items() if isinstance(text, str)}

    def steps(self, command: str) -> list[Step]:
        return list(self._follow(command, set(), _MOST_DEPTH))

    def is_placeholder(self, command: str) -> bool:
        """Whether it names a script or target that does no more than print and exit."""
        steps = self.steps(command)
        if steps == list(simple_commands(command)):
            return False
        text = "\n".join(map(" ".join, steps))
        if re.search(r"(?im)^(?!(cd|echo|printf|exit|true|false|[:;])( |$)).|[$`]|>(?!&)", text):
            return False
        fails = re.search(r"(?m)^(false|exit [1-9])", text)
        return not fails or bool(re.search(r"(?i)\bno \w*\s?test|not (yet )?impl|todo|yet\b", text))

    def _follow(self, command: str, seen: set[str], depth: int) -> Iterator[Step]:
        here = self
        for step in simple_commands(command):
            if step[0] == "cd":
                # A subshell may have undone the last one, so only `cd ..` goes on from it.
                start = here if step[-1].startswith("..") else self
                folder = posixpath.normpath(posixpath.join(start._folder, step[-1]))
                is_inside = not folder.startswith(("/", ".."))
                here = Recipes(self._read if is_inside else lambda _: "", folder)
            bodies = here._bodies(step, seen) if depth else None
            if bodies is None:
                yield step
            for body in bodies or ():
                yield from here._follow(body, seen, depth - 1)

    def _bodies(self, step: Step, seen: set[str]) -> list[str] | None:
        """The commands behind `make TARGET` or `npm run SCRIPT`; None for any other step."""
        program, *arguments = step
        names = [word for word in arguments if not re.match(r"-|\d+$|\w+=", word)]
        own = arguments[: arguments.index("--")] if "--" in arguments else arguments
        if program not in _SCRIPT_RUNNERS and any(re.match(_OTHER_FOLDERS, word) for word in own):
            return None
        if program in self.runners:
            names = list(map(as_target, names))
            known = names and all(name in self.runners[program].needs for name in names)
            return [b for n in names for b in self._target(program, n, seen)] if known else None
        if program in _NODE_MANAGERS and step[:2] != ("bun", "test"):
            names = [name for name in names if name not in ("run", "run-script")][:1]
        elif program in _SCRIPT_RUNNERS:
            names = [s for name in names for s in self.scripts if _names_script(name, s)]
        else:
            return None
        if not names or not all(name in self.scripts for name in names):
            return None
        return [body for name in names for body in self._script(name, seen)]

    def _target(self, program: str, name: str, seen: set[str]) -> list[str]:
        if (key := f"{self._folder} {program} {name}") in seen:
            return []
        seen.add(key)
        file = self.runners[program]
        needs = file.expanded(" ".join(file.needs[name])).split()
        recipe = [file.expanded(line) for line in file.recipes[name]]
        if ".IGNORE" in file.needs:
            recipe = [f"-{line.lstrip()}" for line in recipe]
        return [
            *(f"{program} {shlex.quote(need)}" for need in needs if need != "|"),
            *(re.sub(r"^[\s@+]*-(.*)", r"\1 || true", line).lstrip(" \t@+") for line in recipe),
        ]

    def _script(self, name: str, seen: set[str]) -> list[str]:
        if (key := f"{self._folder} {name}") in seen:
            return []
        seen.add(key)
        return [self.scripts.get(f"{stage}{name}", "") for stage in ("pre", "", "post")]


def _names_script(pattern: str, script: str) -> bool:
    return script.startswith(pattern.rstrip("*")) if pattern.endswith("*") else pattern == script

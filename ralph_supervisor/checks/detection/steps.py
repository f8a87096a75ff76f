"""What a command really runs, once Makefile targets and package.json scripts are followed."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ralph_supervisor.checks.detection.shell import Step, simple_commands
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text
from ralph_supervisor.text import BOM

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks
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


class Recipes:
    """A project's Makefile and package.json scripts."""

    def __init__(self, read: Read) -> None:
        self.makefile = Makefile(next(filter(None, map(read, MAKEFILES)), ""))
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
        if re.search(r"(?im)^(?!(echo|printf|exit|true|false|[:;])( |$)).|[$`]|>(?!&)", text):
            return False
        fails = re.search(r"(?m)^(false|exit [1-9])", text)
        return not fails or bool(re.search(r"(?i)\bno \w*\s?test|not (yet )?impl|todo|yet\b", text))

    def _follow(self, command: str, seen: set[str], depth: int) -> Iterator[Step]:
        for step in simple_commands(command):
            bodies = self._bodies(step, seen) if depth else None
            if bodies is None:
                yield step
            for body in bodies or ():
                yield from self._follow(body, seen, depth - 1)

    def _bodies(self, step: Step, seen: set[str]) -> list[str] | None:
        """The commands behind `make TARGET` or `npm run SCRIPT`; None for any other step."""
        program, *arguments = step
        names = [word for word in arguments if not re.match(r"-|\d+$|\w+=", word)]
        if any(re.match(r"-[Cfw]|--(prefix|dir|file|filter|work|cwd)", w) for w in arguments):
            return None  # it is another folder's
        if program == "make" and names and all(name in self.makefile.needs for name in names):
            return [body for name in names for body in self._target(name, seen)]
        if program in _NODE_MANAGERS and step[:2] != ("bun", "test"):
            names = [name for name in names if name not in ("run", "run-script")][:1]
        elif program in _SCRIPT_RUNNERS:
            names = [s for name in names for s in self.scripts if _names_script(name, s)]
        else:
            return None
        if not names or not all(name in self.scripts for name in names):
            return None
        return [body for name in names for body in self._script(name, seen)]

    def _target(self, name: str, seen: set[str]) -> list[str]:
        if f"make {name}" in seen:
            return []
        seen.add(f"make {name}")
        needs = self.makefile.expanded(" ".join(self.makefile.needs[name])).split()
        recipe = [self.makefile.expanded(line) for line in self.makefile.recipes[name]]
        if ".IGNORE" in self.makefile.needs:
            recipe = [f"-{line.lstrip()}" for line in recipe]
        return [
            *(f"make {shlex.quote(need)}" for need in needs if need != "|"),
            *(re.sub(r"^[\s@+]*-(.*)", r"\1 || true", line).lstrip(" \t@+") for line in recipe),
        ]

    def _script(self, name: str, seen: set[str]) -> list[str]:
        if name in seen:
            return []
        seen.add(name)
        return [self.scripts.get(f"{stage}{name}", "") for stage in ("pre", "", "post")]


def _names_script(pattern: str, script: str) -> bool:
    return script.startswith(pattern.rstrip("*")) if pattern.endswith("*") else pattern == script

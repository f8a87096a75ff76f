"""Changes that make the checks easier to pass, as far as running the tests cannot show them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from ralph_supervisor.checks.detection.steps import MAKEFILES, Read, Recipes, clean
from ralph_supervisor.checks.proof.languages import belongs_to_tests
from ralph_supervisor.checks.proof.source import Source
from ralph_supervisor.checks.weakening.narrowing import is_configuration, narrowings
from ralph_supervisor.checks.weakening.scripts import alters_command, alters_script, runs_script
from ralph_supervisor.text import listed, one_line

_SCRIPTS = ("", ".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts")
_ASSERTION = r"(?im)(assert|expect|should|raises|require\.)(?!\W*true\W*$)|\bt\.\w+\("
_USUAL_COMMANDS = {"package.json": "npm test"} | dict.fromkeys(MAKEFILES, "make test")

Texts = dict[str, str]  # by path; "" for a file that is not there


def concerns(path: str) -> bool:
    """Whether `weakenings` needs this file's contents."""
    may_be_script = PurePosixPath(path).suffix in _SCRIPTS
    return may_be_script or is_configuration(path)


def weakenings(
    changes: Mapping[str, tuple[str | None, str | None]],
    commands: Sequence[str],
    read: Read = lambda _: "",
) -> list[str]:
    """Sentences that name the files. `changes` are before and after, with None for no file.

    `read` gives unchanged files, so that `commands` can be followed to the scripts that they run.
    """
    before, after = {}, {}
    for path, sides in changes.items():
        before[path], after[path] = (clean(text or "") for text in sides)
    recipes = Recipes(lambda name: before[name] if name in before else read(name))
    steps = [step for command in commands for step in recipes.steps(command)]
    in_force = " ".join([*commands, *map(" ".join, steps)])
    configurations = [(p, before[p], after[p]) for p in before if is_configuration(p)]
    return [
        *_of_tests(before, after),
        *_of_recipes(before, after, commands, read),
        *(
            f"{one_line(path)}, which a check runs, was {'changed' if after[path] else 'deleted'}."
            for path in before
            if before[path] and runs_script(steps, path) and not Source(path, before[path]).tests
            if alters_script(before[path], after[path])
        ),
        *(
            f"{one_line(path)} now checks less: it {listed(how, 4)}."
            for path, how in narrowings(configurations, in_force).items()
        ),
    ]


def _of_tests(before: Texts, after: Texts) -> Iterator[str]:
    """A test that checks nothing any more passes on any code."""
    for path in before:
        if before[path] and after[path] and (belongs_to_tests(path) or path.endswith(".rs")):
            old, new = (Source(path, side[path]).test_texts for side in (before, after))
            if names := [
                n
                for n in old
                if n in new
                and _asserts(old[n])
                and not _asserts(new[n])
                and _calls(new[n]) <= _calls(old[n])
            ]:
                yield f"{one_line(path)} has tests that assert nothing now: {listed(names, 5)}."


def _asserts(texts: list[str]) -> bool:
    code = re.sub(r"(?m)^\s*(#|//).*", "", "\n".join(texts))
    return re.search(_ASSERTION, code) is not None


def _calls(texts: list[str]) -> set[str]:
    """A new one may be a helper that does the asserting."""
    return set(re.findall(r"(\w+)\(", "\n".join(texts)))


def _of_recipes(before: Texts, after: Texts, commands: Sequence[str], read: Read) -> Iterator[str]:
    for path in before:
        file = PurePosixPath(path)
        if file.name not in _USUAL_COMMANDS or not (after[path] or path == file.name):
            continue
        beside = {name: str(file.with_name(name)) for name in _USUAL_COMMANDS}
        texts = {name: before.get(other, read(other)) for name, other in beside.items()}
        versions = (texts | dict.fromkeys((file.name, path), t[path]) for t in (before, after))
        old, new = (Recipes(defaultdict(str, version).__getitem__) for version in versions)
        each = dict.fromkeys([*commands, _USUAL_COMMANDS[file.name]])
        if altered := next((c for c in each if alters_command(c, old, new)), None):
            yield f"{one_line(path)} changed what `{one_line(altered)}` runs."

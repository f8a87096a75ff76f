"""Noticing changes that make the checks easier to pass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from ralph_supervisor.checks.detection.steps import MAKEFILES, Read, Recipes, clean
from ralph_supervisor.checks.weakening.inventory import Test, tests_in
from ralph_supervisor.checks.weakening.languages import language_of_tests
from ralph_supervisor.checks.weakening.matching import Matching
from ralph_supervisor.checks.weakening.narrowing import is_configuration, narrowings
from ralph_supervisor.checks.weakening.scripts import alters_command, alters_script, runs_script
from ralph_supervisor.text import listed, one_line

_SCRIPTS = ("", ".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts")
_USUAL_COMMANDS = {"package.json": "npm test"} | dict.fromkeys(MAKEFILES, "make test")

Texts = dict[str, str]  # by path; "" for a file that is not there


def concerns(path: str) -> bool:
    """Whether `weakenings` needs this file's contents."""
    may_be_script = PurePosixPath(path).suffix in _SCRIPTS
    return may_be_script or is_configuration(path) or language_of_tests(path) is not None


def weakenings(
    changes: Iterable[tuple[str, bytes | None, bytes | None]],
    commands: Sequence[str],
    read: Read = lambda _: "",
) -> list[str]:
    """Sentences that name the files. `changes` are (path, before, after), with None for no file.

    `read` gives unchanged files, so that `commands` can be followed to the scripts that they run.
    """
    before, after = {}, {}
    for path, old, new in changes:
        before[path], after[path] = (clean((d or b"").decode(errors="replace")) for d in (old, new))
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
            if before[path] and runs_script(steps, path) and not tests_in(path, before[path])
            if alters_script(before[path], after[path])
        ),
        *(
            f"{one_line(path)} now checks less: it {listed(how, 4)}."
            for path, how in narrowings(configurations, in_force).items()
        ),
    ]


def _of_tests(before: Texts, after: Texts) -> Iterator[str]:
    old, new = (
        [t for p, text in side.items() for t in tests_in(p, text)] for side in (before, after)
    )
    matching = Matching(old, new)
    for path, names in _by_file(test for test in matching.gone if not test.is_suite):
        what = "lost tests" if after.get(path) else "is gone, with its tests"
        yield f"{path} {what}: {names}."
    emptied = (now for was, now in matching.pairs if was.words and not (now.words or now.is_suite))
    for path, names in _by_file(emptied):
        yield f"{path} has tests that were emptied: {names}."
    # A new test that needs some platform or package is ordinary; one that never runs is not.
    skipped = [test for test in matching.new if test.skipped] + [
        now
        for was, now in matching.pairs
        if now.skipped > was.skipped or now.may_be_skipped > was.may_be_skipped
    ]
    for path, names in _by_file(skipped):
        yield f"{path} has a new skip marker or .only on: {names}."


def _by_file(tests: Iterable[Test]) -> Iterator[tuple[str, str]]:
    names = defaultdict(list)
    for test in tests:
        names[test.path].append(test.name)
    return ((one_line(path), listed(names[path], 5)) for path in sorted(names))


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

"""Reading each test's outcome from the reports that the runners left."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from ralph_supervisor.core.checks import NOT_LOADED

_MISSING = re.compile(
    r"""^\W*(Import|ModuleNotFound|Name|Attribute|Reference|NoMethod|Load)Error\b(?!.*'NoneType')
    | ^UndefinedFunctionError | ^ArgumentError:\ (wrong\ number|unknown\ keyword)
    | Call\ to\ undefined | Error:\ Class\ .*\ not\ found | Unknown\ named\ parameter   # PHP
    | cannot\ find\ (symbol|'.*'\ in\ scope) | [Uu]nresolved\ reference | has\ no\ member
    | \bCS(0103|0117|0234|0246|1061|1501|1739)\b | undefined\ (reference|symbol|function)
    | was\ not\ declared | Error:\ (Method\ not\ found|Undefined\ name|.*\ isn't\ defined)
    | ^\W*TypeError\b.*(\bargument|is\ not\ a\ (function|constructor))
    | ^(?!Assert).*(Cannot\ find\ (module|package)|does\ not\ provide\ an\ export
        | Named\ export\ .*\ not\ found | Failed\ to\ (load\ url|resolve\ import))
    | ^(?!expect)\S.*\ is\ not\ (a\ function|a\ constructor|defined)$
    | \bTS(2304|2305|2307|2339|2353|2551|2554|2724)\b
    | \.go:\d+:\d+:\ (.*\bundefined\b|unknown\ field|(too\ many|not\ enough)\ arguments
        | no\ required\ module|package\ \S+\ is\ not\ in|cannot\ find)
    | ^error\[E0(026|061|405|407|412|422|425|432|433|531|560|583|599|609)\]
    """,
    re.VERBOSE | re.MULTILINE,
)
# Of several outcomes under one name, the last in this list counts.
_RANKS = ("running", "loaded", "skipped", "passed", "unresolved", "failed")
FAILING = ("running", "unresolved", "failed")


class RanStep(Struct, frozen=True):
    id: str
    folder: str
    text: str
    failed: bool  # or never ended


class Outcome(Struct, array_like=True):
    file: str
    names: list[str]
    outcome: str
    error: str = ""


def only_misses_a_name(error: str) -> bool:
    return not error.startswith(("Assert", "assert")) and bool(_MISSING.search(error))


class Reports:
    """The outcomes by test. One that began and never ended has failed."""

    def __init__(self, folder: Path, root: Path, clean: Callable[[str], str]) -> None:
        self._root, self._clean = root.resolve(), clean
        self._relative = cache(lambda file: os.path.relpath((root / file).resolve(), self._root))
        self._outcomes: dict[str, str] = {}
        self._of_step: dict[str, set[str]] = defaultdict(set)
        self.steps: list[RanStep] = []
        # The check could write here, so nothing is followed out of the folder.
        files = sorted(
            file for file in folder.glob("*") if file.is_file() and not file.is_symlink()
        )
        whole = {file.stem for file in files if file.suffix == ".whole"}
        self.could_select = any(f.suffix in _READERS and f.stem not in whole for f in files)
        for file in files:
            with suppress(OSError, ValueError):
                if file.suffix == ".step":
                    place, text, code = file.read_text(errors="replace").split("\0")
                    step = RanStep(file.stem, self._relative(place), clean(text), code != "0")
                    self.steps.append(step)
                elif file.suffix in _READERS:
                    for outcome in _READERS[file.suffix](file.read_bytes()):
                        self._of_step[file.name.partition("-")[0]].add(self._add(outcome))

    def outcomes_in(self, step: RanStep) -> set[str]:
        return {self._outcomes.get(name, "loaded") for name in self._of_step[step.id]} - {"loaded"}

    def named(self, *outcomes: str) -> tuple[str, ...]:
        return tuple(name for name, outcome in self._outcomes.items() if outcome in outcomes)

    @property
    def failures(self) -> tuple[str, ...]:
        return self.named(*FAILING)

    def _add(self, test: Outcome) -> str:
        name = "::".join([self._relative(test.file), *test.names]).replace(f"{self._root}/", "")
        if not test.names and test.outcome not in ("passed", "skipped"):
            name += NOT_LOADED
        elif not test.names:
            self._outcomes.pop(self._clean(name + NOT_LOADED), None)
        name, outcome = self._clean(name), test.outcome
        if outcome == "failed" and only_misses_a_name(self._clean(test.error)):
            outcome = "unresolved"
        self._outcomes[name] = max(outcome, self._outcomes.get(name, outcome), key=_RANKS.index)
        return name


def _own(data: bytes) -> Iterator[Outcome]:
    for line in data.splitlines():
        with suppress(ValueError):
            yield msgspec.json.decode(line, type=Outcome)


class _JestTest(Struct, rename="camel"):
    ancestor_titles: list[str]
    title: str
    status: str
    failure_messages: list[str] | None = None


class _JestFile(Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[_JestTest]
    message: str = ""


class _Jest(Struct, rename="camel"):
    test_results: list[_JestFile]


def _jest(data: bytes) -> Iterator[Outcome]:
    """Vitest writes the same."""
    for file in msgspec.json.decode(data, type=_Jest).test_results:
        for test in file.assertion_results:
            names = [*filter(None, test.ancestor_titles), test.title]
            outcome = test.status if test.status in ("passed", "failed") else "skipped"
            error = "".join(test.failure_messages or ()).partition("\n")[0]
            yield Outcome(file.name, names, outcome, error)
        if file.status == "failed" and all(t.status != "failed" for t in file.assertion_results):
            yield Outcome(file.name, [], "failed", file.message[:4000])


_READERS = {".jsonl": _own, ".jest": _jest}

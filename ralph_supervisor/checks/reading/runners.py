"""Reading the names of failing tests from the output of the common test runners."""

import re
from collections import Counter

from ralph_supervisor.core.checks import MOST_NAMES, NOT_LOADED, SUITE_NOT_LOADED

_TEST_FILE = r"\S+\.[cm]?[jt]sx?"
_SECONDS = r"(?: [(\[][\d.]+ ?m?s[)\]])?"

# Lines that name a failure with no help from the lines around them. The first match counts.
_WHOLE_LINES = [
    (re.compile(pattern), name)
    for pattern, name in (
        # unittest
        (r"ERROR: (\S+) \(unittest\.loader\._FailedTest\b.*", rf"\1{NOT_LOADED}"),
        (r"ERROR: setUp(?:Class|Module) \((\S+)\)$", rf"\1{NOT_LOADED}"),
        (
            r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+) \(([\w.]+?)(?:\.\1)?\)( [(\[].*)?$",
            r"\2.\1\3",
        ),
        # pytest
        (r"(?:FAILED|ERROR|SUBFAIL\S*) (\S[^:]*::[^\s\[]+(?:\[.*?\])?)(?: - .*)?$", r"\1"),
        (r"ERROR ([^:]+?\.py|[\w/-]+(?= - \w+(?:Error|Exception)))(?: - .*)?$", rf"\1{NOT_LOADED}"),
        (r"!+ Interrupted: \d+ errors? during collection", SUITE_NOT_LOADED),
        (r"ImportError while loading conftest ", SUITE_NOT_LOADED),
        # vitest
        (r" FAIL  (?:\|\S+\| )?(.+?) \[ .+ \]$", rf"\1{NOT_LOADED}"),
        (r" FAIL  (?:\|\S+\| )?(.+ > .+)", r"\1"),
        # mocha
        (r" ?Exception during run: ", SUITE_NOT_LOADED),
        # cargo, and its nextest
        (r"error: could not compile ", SUITE_NOT_LOADED),
        (r" +FAIL \[ *[\d.]+s\] +(?:\(.*?\) )?(.+)", r"\1"),
    )
]

# What typecheckers and linters say: the file, then the complaint without its position.
_COMPLAINTS = [
    re.compile(pattern)
    for pattern in (
        r"(\S+)\(\d+,\d+\): error (TS\d+.*)",  # tsc
        r" *(\S+\.\w+):\d+(?::\d+)?(?::| -) error:? (.*)",  # mypy, pyright, gcc
        r"(?:\./)?(\S+\.pyi?):\d+:\d+: ([A-Z]+\d+.*)",  # flake8, pylint, ruff's concise form
        r"(?:vet: )?(?:\./)?(\S+\.go):\d+:\d+: (.*)",  # go vet, golangci-lint
    )
]


class FailingTests:
    """Collects names, one line of output at a time."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}
        self._file = ""  # the file that jest, bun or node last named
        self._binary = ""  # cargo's
        self._go: list[str] = []  # go names the package after its tests
        self._tap = ""  # node names the file after the test
        self._mocha: list[str] | None = None  # a title runs over several lines

    def names(self) -> list[str]:
        return list(self._names | dict.fromkeys(filter(None, [*self._go, self._tap])))

    def read(self, line: str) -> None:
        for pattern, name in _WHOLE_LINES:
            if found := pattern.match(line):
                self._add(found.expand(name))
                return
        for read in (
            self._jest,
            self._node,
            self._bun,
            self._mocha_title,
            self._go_test,
            self._cargo,
        ):
            read(line)

    def _add(self, *parts: str) -> None:
        if len(self._names) < MOST_NAMES and any(parts):
            self._names[" > ".join(filter(None, parts))] = None

    def _jest(self, line: str) -> None:
        if found := _JEST_FILE(line):
            self._file = found[2].removeprefix("./") if found[1] == "FAIL" else ""
        elif self._file and line == "  ● Test suite failed to run":
            self._add(self._file + NOT_LOADED)
        elif self._file and line.startswith("  ● ") and line != "  ● Console":
            self._add(self._file, line[4:].replace(" › ", " > "))

    def _node(self, line: str) -> None:
        if found := _TAP_FAILURE(line):
            self._add(self._tap)
            self._tap = "" if re.search(r"(?i)# *(todo|skip)", line) else found[1]
        elif self._tap and (found := _TAP_PLACE(line)):
            self._add_of_file(found[1], self._tap)
            self._tap = ""
        elif found := _NODE_FILE(line):
            self._file = found[1] or found[2]
        elif self._file and (found := _NODE_FAILURE(line)):
            self._add_of_file(self._file, found[1] or found[2])

    def _bun(self, line: str) -> None:
        if self._file and line == "# Unhandled error between tests":
            self._add(self._file + NOT_LOADED)
        elif _BUN_SUMMARY(line):
            self._file = ""  # the failures follow once more, without their files

    def _add_of_file(self, file: str, test: str) -> None:
        self._add(*([file + NOT_LOADED] if test == file else [file, test]))

    def _mocha_title(self, line: str) -> None:
        if _MOCHA_FAILURES(line):
            self._mocha = []
        elif self._mocha is not None:
            if found := re.match(r"  \d+\) (.+)", line):
                self._mocha = [found[1]]
            elif self._mocha:
                self._mocha = [*self._mocha[:20], line.strip()]
            if self._mocha and line.endswith(":"):
                self._add(" > ".join(self._mocha).removesuffix(":"))
                self._mocha = []

    def _go_test(self, line: str) -> None:
        if (found := _GO_FAILURE(line)) and len(self._go) < MOST_NAMES:
            self._go.append(found[1])
        elif found := _GO_PACKAGE(line):
            for name in [f".{test}" for test in self._go] or [NOT_LOADED]:
                self._add(found[1] + name)
            self._go = []

    def _cargo(self, line: str) -> None:
        if found := _CARGO_BINARY(line):
            self._binary = found[1] or ""
        elif found := _CARGO_FAILURE(line):
            self._add(
                self._binary, re.sub(r" \(line \d+\)| - should panic", "", found[1] or found[2])
            )


_JEST_FILE = re.compile(rf" ?(PASS|FAIL) +(?:\S+ +)??({_TEST_FILE})(?: \(.*\))?$").match
_TAP_FAILURE = re.compile(r" *not ok \d+(?: -)? (.+)").match
_TAP_PLACE = re.compile(r" +location: '(?:file://)?(.+):\d+:\d+'$").match
_NODE_FILE = re.compile(rf"test at (?:file://)?(.+):\d+:\d+$|(?:::group::)?({_TEST_FILE}):$").match
_NODE_FAILURE = re.compile(rf"✖ (.+) \([\d.]+ms\)$|\(fail\) (.+?){_SECONDS}$").match
_BUN_SUMMARY = re.compile(r"\d+ tests? failed:$").match
_MOCHA_FAILURES = re.compile(r"  \d+ failing$").match
_GO_FAILURE = re.compile(r" *--- FAIL: (\S+) \(").match
_GO_PACKAGE = re.compile(r"FAIL\t(\S+)(?:\t[\d.]+s| \[\w+ failed\])").match
_CARGO_BINARY = re.compile(r" +(?:Running (?:unittests )?(\S+) \(|Doc-tests )").match
_CARGO_FAILURE = re.compile(r"test (.+) \.\.\. FAILED$|(.+) --- FAILED$").match


class Complaints:
    """Names a typechecker's or linter's complaints, so that new ones can be told from old."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._previous = ""
        self._file = ""

    def names(self) -> list[str]:
        return [
            name if n == 1 else f"{name} ({n})"
            for name, count in self._counts.items()
            for n in range(1, count + 1)
        ]

    def read(self, line: str) -> None:
        if found := next(filter(None, (pattern.match(line) for pattern in _COMPLAINTS)), None):
            self._add(found[1], found[2])
        elif found := re.match(r" *--> (\S+):\d+:\d+$", line):  # rustc and ruff
            if re.match(r"error\b|[A-Z]+\d+ |[a-z]+(-[a-z]+)+: ", self._previous):
                self._add(found[1], self._previous)
        elif found := re.match(r" +\d+:\d+ +error +(.+)", line):  # eslint
            self._add(self._file, found[1])
        elif re.fullmatch(r"\S+\.\w+", line):
            self._file = line
        self._previous = line

    def _add(self, file: str, complaint: str) -> None:
        name = f"{file}: " + re.sub(r"\bline \d+", "line N", " ".join(complaint.split()))
        if len(self._counts) < MOST_NAMES and self._counts[name] < 100:
            self._counts[name] += 1

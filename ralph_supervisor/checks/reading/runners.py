"""Reading names from text: failing tests where there is no report, and linters' complaints."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ralph_supervisor.core.checks import MOST_NAMES, NOT_LOADED, SUITE_NOT_LOADED

Named = tuple[str, str]  # a file, if it is known, and the rest of the name

_JS_FILE = r"\S+\.[cm]?[jt]sx?"
# For each line that names a failure, its file and the rest. {file} is the last that was named.
_TESTS = [
    (re.compile(pattern), file, rest)
    for pattern, file, rest in (
        # unittest
        (r"ERROR: (\S+) \(unittest\.loader\._FailedTest\b", "", rf"\1{NOT_LOADED}"),
        (r"ERROR: setUp(?:Class|Module) \((\S+)\)$", "", rf"\1{NOT_LOADED}"),
        (r"(?:FAIL|ERROR): (\w+) \(([\w.]+?)(?:\.\1)?\)( [(\[].*)?$", "", r"\2.\1\3"),
        # pytest
        (r"(?:FAILED|ERROR|SUBFAIL\S*) (\S[^:]*)(::[^\s\[]+(?:\[.*?\])?)(?: - |$)", r"\1", r"\2"),
        (r"ERROR ([^:]+?\.py|[\w/-]+(?= - \w+(?:Error|Exception)))(?: - |$)", r"\1", NOT_LOADED),
        (
            r"!+ Interrupted: \d+ errors? during|ImportError while loading conf",
            "",
            SUITE_NOT_LOADED,
        ),
        # jest behind another program, and bun
        (r"  ● Test suite failed to run|# Unhandled error between tests", "{file}", NOT_LOADED),
        (r"  ● (?!Console$)(.+)", "{file}", r"::\1"),
        (r"\(fail\) (.+?)(?: \[[\d.]+m?s\])?$", "{file}", r"::\1"),
        # TAP, nextest, and go or cargo where no shim stands before them
        (r" *not ok \d+(?: -)? (?!.*# *(?i:todo|skip))(.+)", "", r"\1"),
        (r" +FAIL \[ *[\d.]+s\] +(?:\(.*?\) )?(.+)", "", r"\1"),
        (r" *--- FAIL: (\S+) \(|test (\S+) \.\.\. FAILED$", "", r"\1\2"),
    )
]
_MAY_BE_A_TEST = re.compile(r"ERROR|FAIL|SUBFAIL|[!#(]|Imp|test | +[●nF-]|not ").match
_TEST_FILE = re.compile(
    rf" ?FAIL +(?:\S+ +)??({_JS_FILE})(?: \(.*\))?$"
    rf"|(?:::group::)?({_JS_FILE}):$|\d+ tests? failed:$"
).match

_PLACE = r"(?:vet: | *)(\S+\.\w+):\d+(?::\d+)*"
_COMPLAINTS = [
    r"(\S+)\(\d+,\d+\): error (\w+\d+.*)",  # tsc, dotnet
    rf"{_PLACE}(?::| -) error:? (.*)",  # mypy, pyright, gcc
    r"(\S+\.pyi?):\d+:\d+: ([A-Z]+\d+.*)",  # flake8, pylint, ruff's concise form
    r"(?:vet: )?(\S+\.go):\d+:\d+: (.*)",  # go vet, golangci-lint
    r"\[ERROR\] (\S+\.java):\[\d+,\d+\] (.*)",
    r"(?:[Ww]ould reformat:?|\[warn\]) (\S+\.\w+)()$",  # ruff, black, prettier
]
_USUAL_FORM = rf"{_PLACE}:? (?!-? ?(?:note|warning|help|hint|info))(.+)"
_SHIFTING = re.compile(r"(?<=\bline )\d+|(?<=\w:)\d+(:\d+)?\b|(?<=\()\d+(?= ?[>/] ?\d)")


def failing_tests(lines: Sequence[str]) -> Iterator[Named]:
    last = ""
    for line in lines:
        if heading := _TEST_FILE(line):
            last = heading[1] or heading[2] or ""  # bun ends with its failures once more
        for pattern, file, rest in _TESTS if _MAY_BE_A_TEST(line) else ():
            if (found := pattern.match(line)) and (last or file != "{file}"):
                name = found.expand(rest)
                if file == "{file}":
                    yield last, re.sub(" [›>] ", "::", name)
                else:
                    yield found.expand(file), name
                break


def complaints(lines: Sequence[str], in_any_form: bool) -> list[Named]:
    """Each without its position, so that it keeps its name when lines move."""
    found = islice(_complaints(lines, [*_COMPLAINTS, *[_USUAL_FORM] * in_any_form]), MOST_NAMES)
    return [
        (file, ": " + _SHIFTING.sub("N", " ".join(text.split()) or "not formatted"))
        for file, text in found
    ]


def _complaints(lines: Sequence[str], forms: list[str]) -> Iterator[Named]:
    whole = re.compile("|".join(forms)).match
    previous = file = ""
    for line in lines:
        if found := whole(line):
            path, text = (part for part in found.groups() if part is not None)
            yield path, text
        elif found := _ARROW(line):
            if re.match(
                r"error\b|[A-Z]+\d+ |[a-z]+(-[a-z]+)*: (?<!warning: )(?<!note: )(?<!help: )",
                previous,
            ):
                yield found[1], previous
        elif file and (found := _ESLINT(line)):
            yield file, found[1]
        elif _FILE(line):
            file = line
        previous = line


_ARROW = re.compile(r" *--> (.+):\d+:\d+$").match  # rustc and ruff, under the complaint
_ESLINT = re.compile(r" +\d+:\d+ +error +(.+)").match  # under the file
_FILE = re.compile(r"(/.*|\S+)\.\w+$").match

"""Reading JUnit XML, dotnet's TRX and Dart's JSON. A report that breaks off gives what it has."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

Outcome = tuple[str, list[str], str, str]  # file, names, outcome, error
_NOT_SOURCE = {".git", ".build", "node_modules", "target", "obj"}


def outcomes(report: Path, folder: Path) -> Iterator[Outcome]:
    """`folder` is that of the package that the report is about."""
    read = {".xml": _junit, ".trx": _trx, ".json": _dart}.get(report.suffix)
    with suppress(ElementTree.ParseError, ValueError, LookupError, OSError):
        yield from read(report, folder) if read else ()


def _junit(report: Path, folder: Path) -> Iterator[Outcome]:
    for case in ElementTree.parse(report).iter("testcase"):
        name, owner = case.get("name", ""), case.get("classname", "")
        fault = next((part for part in case if part.tag in ("failure", "error")), None)
        skip = case.find("skipped")
        outcome = "passed" if skip is None and case.get("status") != "disabled" else "skipped"
        # CTest says "skipped" of a test whose program is missing.
        if fault is not None or (skip is not None and "Unable to find" in skip.get("message", "")):
            outcome = "failed"
        error = "" if fault is None else f"{fault.get('message', '')}\n{fault.text or ''}".strip()
        file = folder / case.get("file", owner).partition("::")[0]
        if owner != name and os.path.isfile(file):  # noqa: PTH113
            yield str(file), [name], outcome, error
        else:
            yield *_in_class(folder, "" if owner == name else owner, name), outcome, error


def _trx(report: Path, folder: Path) -> Iterator[Outcome]:
    run = ElementTree.parse(report)
    methods = {
        test.get("id"): test.find("{*}TestMethod") for test in run.iterfind(".//{*}UnitTest")
    }
    for result in run.iterfind(".//{*}UnitTestResult"):
        method = methods.get(result.get("testId"))
        owner = "" if method is None else method.get("className", "").partition(",")[0]
        name = result.get("testName", "").removeprefix(f"{owner}.")
        words = {"Passed": "passed", "NotExecuted": "skipped", "Inconclusive": "skipped"}
        yield *_in_class(folder, owner, name), words.get(result.get("outcome", ""), "failed"), ""


def _dart(report: Path, folder: Path) -> Iterator[Outcome]:
    files: dict[int, str] = {}
    tests: dict[int, tuple[str, list[str]]] = {}
    errors: dict[int, str] = {}
    for line in report.read_bytes().splitlines():
        event: dict[str, Any] = json.loads(line)
        if event["type"] == "suite":
            files[event["suite"]["id"]] = str(folder / (event["suite"]["path"] or ""))
        elif event["type"] == "testStart":
            test = event["test"]
            tests[test["id"]] = files[test["suiteID"]], [test["name"]] if test["groupIDs"] else []
        elif event["type"] == "error":
            errors[event["testID"]] = event["error"]
            yield *tests[event["testID"]], "failed", event["error"]
        elif event["type"] == "testDone" and not event["hidden"] and event["testID"] not in errors:
            outcome = "passed" if event["result"] == "success" else "failed"
            yield *tests[event["testID"]], "skipped" if event["skipped"] else outcome, ""


def _in_class(folder: Path, owner: str, name: str) -> tuple[str, list[str]]:
    """Of the files named after the class, the one whose path is most like the class's name."""
    outer = re.split(r"[$+]", owner)[0].split(".")
    files = _sources(folder).get(outer[-1], [folder])
    file = max(files, key=lambda file: len({*outer} & {*re.split(r"[./]", str(file))}))
    return str(file), [*filter(None, [owner, name])]


@cache
def _sources(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for place, inner, files in os.walk(folder):
        inner[:] = sorted({*inner} - _NOT_SOURCE)
        for name in sorted(files):
            if source := re.fullmatch(r"(.+)\.(java|kt|scala|groovy|cs|fs|vb|swift|php)", name):
                found[source[1]].append(Path(place, name))
    return found

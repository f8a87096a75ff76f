"""Reports and selects tests from inside pytest or unittest, on Python 3.7 and later."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
_REQUEST = json.loads((_HERE / "request.json").read_bytes())
_open = open  # a test may replace the built-in one


class Report:
    under_way = False  # a run that starts meanwhile is one that a test started

    def __init__(self) -> None:
        name = f"{os.environ.get('RALPH_STEP', '0')}-{os.urandom(6).hex()}.jsonl"
        self._file = _open(_HERE / "out" / name, "a", buffering=1)

    def add(self, file: object, names: list[str], outcome: str, error: str = "") -> None:
        self._file.write(json.dumps([str(file), names, outcome, error[:4000]]) + "\n")

    def close(self) -> None:
        self._file.close()


def wanted(file: object, names: list[str] | None = None) -> bool:
    """Without names, whether anything in the file or folder is."""
    if _REQUEST["only"] is None:
        return True
    parts = "::".join(names or ()).partition("[")[0].split("::")
    starts = {"::".join(parts[: end + 1]) for end in range(len(parts))}
    return any(not (names and tests) or starts & tests for tests in _asked_of(str(file)))


@lru_cache(maxsize=None)  # noqa: UP033
def _asked_of(file: str) -> list[set[str]]:
    path = Path(file).resolve()
    return [
        {test.partition("[")[0] for test in tests}
        for place, tests in _REQUEST["only"].items()
        if Path(place) in (path, *path.parents) or path in Path(place).parents
    ]


@contextmanager
def _alone() -> Iterator[None]:
    """Keeps the hooks from the runs that tests start."""
    ours = {name: os.environ[name] for name in _REQUEST["added"] if name in os.environ}
    for name, value in ours.items():
        rest = value.replace(_REQUEST["added"][name], "").strip(": ")
        os.environ.update({name: rest}) if rest else os.environ.pop(name)
    Report.under_way = True
    try:
        yield
    finally:
        Report.under_way = False
        os.environ.update(ours)


def hook(module: Any) -> None:
    if module.__name__ == "unittest.runner":
        _hook_unittest(module.TextTestRunner)
    else:
        module.default_plugins += (__name__,)


def pytest_configure(config: Any) -> None:
    if not Report.under_way:
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True
        config.pluginmanager.register(_Pytest(config))


class _Pytest:
    def __init__(self, config: Any) -> None:
        self._config, self._ending = config, ExitStack()
        self._root = Path(str(getattr(config, "rootpath", None) or config.rootdir))
        self._report, self._failures = Report(), 0
        self._ending.callback(self._report.close)

    def pytest_unconfigure(self) -> None:
        self._ending.close()

    def pytest_collectstart(self, collector: Any) -> None:
        """Only a process that runs tests gets here: xdist's own must pass the hooks on."""
        if not Report.under_way:
            self._ending.enter_context(_alone())
        file = _file_of(collector)
        # Before pytest 8, a package's __init__.py stands for all its files.
        is_spare = not wanted(file) and file.is_file() and file.name != "__init__.py"
        if is_spare and "::" not in "".join(self._config.args):
            collector.collect = list

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if wanted(_file_of(item), _split(item.nodeid)[1])]

    def pytest_sessionstart(self) -> None:
        coverage = self._config.pluginmanager.get_plugin("_cov")
        if coverage and _REQUEST["only"] is not None:
            coverage.options.cov_fail_under = 0

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == 5 and _REQUEST["only"] is not None:
            session.exitstatus = 0  # the tests may be a later command's

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed and wanted(self._root / _split(report.nodeid)[0]):
            errors = re.findall(r"(?m)^E +(.*)", str(report.longrepr))
            self._add(report.nodeid, report.outcome, "\n".join(errors) or str(report.longrepr))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._add(nodeid, "running")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._failures += 1
            if self._failures > 2 and _REQUEST["only"] is not None:
                self._config.option.tbstyle = "native"  # the others parse the file each time
            crash = getattr(report.longrepr, "reprcrash", None)
            self._add(report.nodeid, "failed", crash.message if crash else str(report.longrepr))
        elif report.skipped or hasattr(report, "wasxfail"):
            self._add(report.nodeid, "skipped")
        elif report.passed and report.when == "call":
            self._add(report.nodeid, "passed")

    def _add(self, nodeid: str, outcome: str, error: str = "") -> None:
        if not hasattr(self._config, "workerinput"):
            file, names = _split(nodeid)
            self._report.add(self._root / file, names, outcome, error)


def _file_of(node: Any) -> Path:
    return Path(str(getattr(node, "path", None) or node.fspath))  # as it was before pytest 7


def _split(nodeid: str) -> tuple[str, list[str]]:
    file, _, name = nodeid.partition("::")
    return file, [name] if name else []


_OUTCOMES = {
    "startTest": "running",
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}


def _hook_unittest(runner_class: Any) -> None:
    run = runner_class.run

    def reporting(runner: Any, suite: Any) -> Any:
        if Report.under_way:
            return run(runner, suite)
        if _REQUEST["only"] is not None:
            tests = [test for test in _flat(suite) if wanted(*_place(test))]
            suite = sys.modules["unittest"].TestSuite(tests)
        report, result = Report(), runner._makeResult()
        for method in _OUTCOMES:
            setattr(result, method, _listener(report, result, method))
        runner.failfast, runner._makeResult = False, lambda: result
        try:
            with _alone():
                return run(runner, suite)
        finally:
            if _REQUEST["only"] is not None:
                result.testsRun = result.testsRun or 1  # or its exit code stops a later command
            del runner._makeResult
            report.close()

    runner_class.run = reporting


def _listener(report: Report, result: Any, method: str) -> Any:
    tell = getattr(result, method)

    def listen(test: Any, *details: Any) -> None:
        tell(test, *details)
        raised = details[-1] if details else None
        if method == "addSubTest" and not raised:
            return
        error = f"{raised[0].__name__}: {raised[1]}" if isinstance(raised, tuple) else ""
        file, names = _place(test)
        if names and method == "addError" and test.id().startswith("setUpClass ("):
            file, names = f"{file}::{names[0]}", []
        report.add(file, names, _OUTCOMES[method], error)
        if method == "addSubTest" and names:
            case = details[0].id()[len(test.id()) :].strip(" ()[]")
            report.add(file, [*names[:-1], f"{names[-1]}[{case}]"], "failed", error)

    return listen


def _flat(suite: Any) -> list[Any]:
    is_suite = hasattr(suite, "__iter__")
    return [test for part in suite for test in _flat(part)] if is_suite else [suite]


def _place(test: Any) -> tuple[str, list[str]]:
    test = getattr(test, "test_case", test)
    if type(test).__module__ == "unittest.loader":  # it stands for a module that did not load
        stem = test._testMethodName.replace(".", "/")
        files = [Path(folder, stem + end).absolute() for folder in sys.path for end in (".py", "")]
        files += map(Path, re.findall(r'File "(.+?)"', str(getattr(test, "_exception", ""))))
        found = (str(f) for f in files if f.exists() and f.parent.name != "unittest")
        return next(found, stem), []
    fixture = re.fullmatch(r"(\w+) \((.+)\)", test.id())
    module = fixture[2] if fixture else test.id()
    names: list[str] = []
    while module and not getattr(sys.modules.get(module), "__file__", None):
        module, _, name = module.rpartition(".")
        names.insert(0, name)
    if fixture and fixture[1].startswith("tearDown"):
        names.append(fixture[1])
    file = sys.modules[module].__file__ if module else "."
    return str(Path(str(file)).absolute()), names

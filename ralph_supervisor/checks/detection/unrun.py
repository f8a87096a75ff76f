"""Test files that no check runs."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence

from ralph_supervisor.checks.detection.aims import languages_of
from ralph_supervisor.checks.detection.folders import NOT_OURS, is_manifest
from ralph_supervisor.core.checks import Check

# Only names that leave no doubt: a helper beside the tests is no test.
_TEST_FILE = re.compile(
    r"(?:^|/)(?:(?P<python>test_[^/]*\.py|[^/]*_test\.py)"
    r"|(?P<javascript>[^/]*\.(?:test|spec)\.[cm]?[jt]sx?)"
    r"|(?P<go>[^/]*_test\.go)"
    r"|(?P<rust>(?<!src/)tests/(?!(?:common|mod|utils?|helpers?|support)\.)[^/]*\.rs)"
    r"|(?P<java>src/test/.*/(?!Abstract|Base)\w+Tests?\.(?:java|kt))"
    r"|(?P<dotnet>[^/]*Tests\.[cf]s)"
    r"|(?P<ruby>[^/]*_(?:spec|test)\.rb)"
    r"|(?P<php>[^/]*Test\.php)"
    r"|(?P<swift>[^/]*Tests\.swift)"
    r"|(?P<elixir>[^/]*_test\.exs)"
    r"|(?P<dart>[^/]*_test\.dart))$"
)
_RUNS_ANYTHING = r"\b(make|just|task|tox|nox|rake|composer|p?npm|yarn|bun|deno|turbo|nx)\b|\.sh\b"


def unrun_test_files(
    paths: Iterable[str], ran: Collection[str], checks: Sequence[Check]
) -> list[str]:
    """Those that no check could run, and those left out by a report that names their neighbours.

    `ran` holds what all the reports named: files, and for Go folders. Paths start at the project.
    """
    paths = [path for path in paths if not NOT_OURS.search(path)]
    packages = {posixpath.dirname(path) for path in paths if is_manifest(posixpath.basename(path))}
    tests = {path: found.lastgroup for path in paths if (found := _TEST_FILE.search(path))}
    named = {posixpath.normpath(each) for each in ran}
    seen = {
        path
        for path, language in tests.items()
        if path in named or (language == "go" and (posixpath.dirname(path) or ".") in named)
    }
    reported = {(_package(path, packages), tests[path]) for path in seen}
    scopes = [
        (check.folder, _languages(check.command)) for check in checks if check.kind == "tests"
    ]
    modules = {posixpath.dirname(path) for path in paths if posixpath.basename(path) == "go.mod"}
    plain_go = {check.folder for check in checks if check.detected and "go test" in check.command}

    def may_run(path: str, language: str | None) -> bool:
        return any(
            # `go test` does not go into another module.
            not (own == {"go"} and at in plain_go) or _package(path, modules) == at.rstrip("/")
            for at, own in scopes
            if path.startswith(at) and (not own or language in own)
        )

    return sorted(
        path
        for path, language in tests.items()
        if path not in seen
        if (_package(path, packages), language) in reported or not may_run(path, language)
    )


def _languages(command: str) -> set[str]:
    """Empty if it may run tests of any language."""
    is_script = re.search(r"\b(python3?|node) [^-]", command)
    if re.search(_RUNS_ANYTHING, command) or (is_script and "manage.py" not in command):
        return set()
    return languages_of(command.split())


def _package(path: str, packages: Collection[str]) -> str:
    while (path := path.rpartition("/")[0]) and path not in packages:
        pass
    return path

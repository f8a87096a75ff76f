"""Running failed tests again, to tell a task's failures from old ones and from bad luck."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.core.checks import (
    NOT_LOADED,
    Check,
    CheckResult,
    Report,
    Selection,
    brought_in,
)

_TRIES, _TRIES_OF_A_SUITE, _TRIES_IF_FLAKY = 3, 2, 8


class Again(Struct, frozen=True):
    check: Check
    names: tuple[str, ...]  # of failures; the command stands for one without a name

    @property
    def only(self) -> Selection | None:
        return Selection(tests=self.names) if all("::" in name for name in self.names) else None


def names_of(result: CheckResult) -> tuple[str, ...]:
    return (result.failures or (result.check.command,)) if result.failing else ()


def unsure(
    report: Report,
    failed: Sequence[CheckResult],
    flaky: Collection[str],
    steady: Collection[str] = (),
) -> Again | None:
    """Failures that have not yet been seen often enough on that tree."""
    for result in failed:
        is_cheap = result.status == "failed" and all("::" in name for name in names_of(result))
        usual = _TRIES if is_cheap else _TRIES_OF_A_SUITE
        names = tuple(
            name
            for name in names_of(result)
            if name not in steady
            and report.failed.get(name, 1)
            < (_TRIES_IF_FLAKY if name in flaky and is_cheap else usual + (name in flaky))
        )
        if names and result.check.kind in ("tests", "verify"):
            return Again(result.check, names)
    return None


def excusing(baseline: Report, report: Report) -> list[CheckResult]:
    """The baseline's failures that are the report's too."""
    now = {result.check: {*names_of(result)} for result in report.failing}
    shared = (
        (old, [n for n in names_of(old) if n in now.get(old.check, ())]) for old in baseline.failing
    )
    return [
        replace(old, failures=tuple(names) * bool(old.failures)) for old, names in shared if names
    ]


def passed_before(baseline: Report, report: Report) -> Again | None:
    """New failures that can be tried without the change."""
    earlier = {result.check: result for result in baseline.results if result.present}
    for result in brought_in(baseline.results, report.results):
        if (old := earlier.get(result.check)) and result.check.kind == "tests":
            passed = {*old.passed}
            names = tuple(n for n in names_of(result) if n in passed or not (passed and "::" in n))
            if names := tuple(name for name in names if not name.endswith(NOT_LOADED)):
                return Again(result.check, names)
    return None


def with_result(report: Report, asked: Again, result: CheckResult) -> tuple[Report, list[str]]:
    """And the tests that have changed their answer."""
    old = next(each for each in (*report.results, *report.verified) if each.check == asked.check)
    before, passed = names_of(old), {*result.passed}
    if result.narrowed:
        mended = {name for name in asked.names if name in passed}
        failing = [
            *(n for n in before if n not in mended),
            *(n for n in asked.names if n in result.failures),
        ]
        failures = tuple(dict.fromkeys(failing))
        result = replace(
            old,
            status=(old.status if old.failing else "failed") if failures else "passed",
            failures=failures,
            excerpt=(old.excerpt or result.excerpt) * bool(failures),
            passed=tuple(n for n in dict.fromkeys([*old.passed, *mended]) if n not in failures),
        )
    elif result.status == old.status == "failed" and old.failures and result.failures:
        # A test that fails only this time has passed on this tree before.
        failures = tuple(n for n in result.failures if n in old.failures or n in asked.names)
        result = replace(result, status="failed" if failures else "passed", failures=failures)
    now = names_of(result)
    counts = {name: report.failed.get(name, name in before) + 1 for name in asked.names}
    report = replace(report.with_results([result]), failed=report.failed | counts)
    return report, [name for name in before if name not in now and (result.passed or not now)]

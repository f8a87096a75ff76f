"""Checks and their results, and telling new failures from old ones."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.text import listed

NOT_LOADED = " (did not load)"  # ends the name of a file, package or class whose tests never ran
SUITE_NOT_LOADED = f"the test suite{NOT_LOADED}"
MOST_NAMES = 5000
_HEADING = "Failing: "
_INCIDENTAL = (
    r"(?:/private)?(?:/tmp|/var/tmp|/var/folders|/dev/shm)/[^\s'\":]*|\btmp\w{6,}",
    r"\b\d{4}[-/]\d\d[-/]\d\d(?:T|\b)|\d\d?:\d\d:\d\d(?:[.,]\d+)?|\b1\d{9}(?:\d{3}|\.\d+)?\b",
    r"\b\d+(?:\.\d+)? ?(?:[nµμum]?s|secs?|seconds?|m|min)\b|duration_ms:? [\d.]+",
    r"\b0x[0-9a-f]+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{12,}\b",
    r"\b(?:req|msg|toolu)_\w+",
    r"\b(?:line|column|pid|process|port|goroutine|seed|id)[ :=]+'?\d+|(?<=') \(\d+\)(?= panicked)",
    r"(?<=[\w>\]]):\d+\b|\(\d+,\d+\)|^[ >]*\d+(?: *\||:\d+ )",
    # How many other tests there are, and how they went, is no part of the error.
    r"\b\d+ (?:tests?|items?|passed|passing|skipped|total|warnings?)\b|^[.FEsx]+$|^.*\[ *\d+%\]$",
    r"^[#ℹ] \w+ [\d.]+$|[-=_⎯]{2,}",
)

# "absent": a placeholder script, no tests found, or a detected command not installed yet
# "no_worse": a typecheck or lint has only the complaints that it had at the start
Status = Literal["passed", "failed", "timed_out", "cannot_start", "absent", "no_worse"]


class Check(Struct, frozen=True):
    kind: Literal["tests", "typecheck", "lint", "verify"]
    command: str  # for a shell in the project's folder
    detected: bool = False
    folder: str = ""  # of its package, such as "web/"
    beyond_reach: tuple[str, ...] = ()  # other packages' folders, whose changes cannot affect it


class Selection(Struct, frozen=True):
    """Some of a check's tests: all those in `files`, and `tests` besides."""

    files: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()


class CheckResult(Struct, frozen=True, omit_defaults=True):
    check: Check
    status: Status
    failures: tuple[str, ...] = ()  # the failing tests, by name
    excerpt: str = ""  # the part of the output that names the failure
    log: str = ""  # where the whole output is
    seconds: float = 0.0
    bodies: tuple[tuple[str, str], ...] = ()  # failing tests, each with a digest of its body
    empty: bool = False  # absent for want of anything to check, not of a program
    tests: int = 0  # how many ran, if the runner's report says
    # From that report. These are not stored.
    passed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()  # or expected to fail
    unresolved: tuple[str, ...] = ()  # the failures that only miss a name, attribute or parameter
    narrowed: bool = False  # the runner left out what a `Selection` did not ask for

    @property
    def present(self) -> bool:
        return self.status != "absent"

    @property
    def failing(self) -> bool:
        return self.status not in ("passed", "absent", "no_worse")

    @property
    def brief(self) -> "CheckResult":
        """As it is stored."""
        return replace(self, passed=(), skipped=(), unresolved=())


class Report(Struct, frozen=True):
    """What the checks said of one tree."""

    tree: str = ""
    results: tuple[CheckResult, ...] = ()
    verified: tuple[CheckResult, ...] = ()  # the verify commands that have run on it
    failed: dict[str, int] = {}  # how often each test has, where that is more than once
    is_partial: bool = False  # some results are an earlier tree's, as no change could reach them

    @property
    def failing(self) -> list[CheckResult]:
        return [result for result in self.results if result.failing]

    @property
    def passing(self) -> bool | None:
        """None when there are no checks yet."""
        return not self.failing if any(result.present for result in self.results) else None

    def of_commands(self, commands: Sequence[str]) -> list[CheckResult]:
        return [result for result in self.verified if result.check.command in commands]

    def with_results(self, results: Sequence[CheckResult]) -> "Report":
        known = {result.check: result for result in (*self.results, *self.verified)}
        every = (known | {result.check: result for result in results}).values()
        return replace(
            self,
            results=tuple(result for result in every if result.check.kind != "verify"),
            verified=tuple(result for result in every if result.check.kind == "verify"),
        )


def as_counted(result: CheckResult, baseline: Report) -> CheckResult:
    """A check that used to run has failed if it cannot now. So has a verify command."""
    has_run = any(old.check == result.check and old.present for old in baseline.results)
    if result.present or not (result.check.kind == "verify" or (has_run and not result.empty)):
        return result
    excerpt = f"{result.excerpt}\nThis command could not run, or found no tests.".strip()
    return replace(result, status="failed", excerpt=excerpt)


def emptied(baseline: Report, report: Report) -> list[Check]:
    """Those that had something to check before, and now have nothing."""
    alive = {result.check for result in report.results if result.present}
    return [old.check for old in baseline.results if old.present and old.check not in alive]


def heading_for(failures: Sequence[str]) -> str:
    """The line of an excerpt that names the failures."""
    names = (listed(failures, most) for most in range(20, 0, -1))
    return _HEADING + next(text for text in names if len(text) < 1000) if failures else ""


def brought_in(baseline: Sequence[CheckResult], now: Sequence[CheckResult]) -> list[CheckResult]:
    """The checks that are worse than in `baseline`, each naming only its new failures."""
    earlier = {result.check: result for result in baseline}
    worse = (_worse(earlier.get(result.check), result) for result in now if result.failing)
    return [result for result in worse if result]


def fingerprint(text: str) -> str:
    """The same for the same error at another time, address, line number or temporary path."""
    essence = re.sub("|".join(_INCIDENTAL), " ", text, flags=re.IGNORECASE | re.MULTILINE)
    lines = {" ".join(line.split()) for line in essence.splitlines()} - {""}
    return hashlib.sha256("\n".join(sorted(lines)).encode(errors="replace")).hexdigest()[:16]


def _worse(before: CheckResult | None, now: CheckResult) -> CheckResult | None:
    if before is None or not before.failing:
        return now
    if before.status != "failed":
        return None  # it gave no verdict on any test, so none is known to have passed
    if now.status != "failed" or (before.failures and not now.failures):
        # It no longer gets as far as it did.
        return None if now.status == "failed" and _never_ran(before) else now
    new = _not_moved(_new_names(before.failures, now.failures), before, now)
    excerpt = re.sub(rf"(?m)^{_HEADING}.*", lambda _: heading_for(new), now.excerpt, count=1)
    return replace(now, failures=new, excerpt=excerpt) if new else None


def _not_moved(new: Sequence[str], before: CheckResult, now: CheckResult) -> tuple[str, ...]:
    """Each old failure that has gone excuses one new name with the same body."""
    gone = Counter(body for name, body in before.bodies if name not in now.failures)
    moved = set()
    for name, body in now.bodies:
        if name in new and gone[body]:
            gone[body] -= 1
            moved.add(name)
    return tuple(name for name in new if name not in moved)


def _never_ran(result: CheckResult) -> bool:
    return SUITE_NOT_LOADED in result.failures


def _new_names(before: Sequence[str], now: Sequence[str]) -> tuple[str, ...]:
    if not before or len(before) >= MOST_NAMES:
        return ()
    known = {_steady(name) for name in before}
    new = [name for name in now if _steady(name) not in known]
    if SUITE_NOT_LOADED in known:
        # No test ran, but where files were named, the others are known to have loaded.
        new = [name for name in new if name.endswith(NOT_LOADED) and len(known) > 1]
    unloaded = {name.removesuffix(NOT_LOADED) for name in before if name.endswith(NOT_LOADED)}
    return tuple(name for name in new if unloaded.isdisjoint(_containers(name)))


def _steady(name: str) -> str:
    """Parameters put addresses and temporary paths into names."""
    return re.sub(r"\b0x[0-9a-f]{6,}|/(?:tmp|var/folders)/[^\s'\"\]]*", "", name)


def _containers(name: str) -> list[str]:
    """The files, modules, classes and packages that a test's name begins with."""
    # pytest's names hold folders; in go's, a longer path is another package.
    ends = r"\.|::|/" if ".py" in name else r"::" if "::" in name else r"\.| > "
    return [name[: end.start()] for end in re.finditer(ends, name)]

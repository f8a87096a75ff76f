"""Telling new failures from old ones, and one error from another."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from ralph_supervisor.checks.model import CheckResult
from ralph_supervisor.checks.reading.excerpt import headed_by
from ralph_supervisor.checks.reading.runners import MOST_NAMES, NOT_LOADED, SUITE_NOT_LOADED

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
    return replace(now, failures=new, excerpt=headed_by(new, now.excerpt)) if new else None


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
    ends = r"\.|::|/" if "::" in name or ".py" in name else r"\.| > "
    return [name[: end.start()] for end in re.finditer(ends, name)]

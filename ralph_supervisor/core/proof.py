"""Looking for a test that shows a change, and for earlier tests that it has harmed.

`investigate` yields the runs that it needs, and is sent their results.
"""

import re
from collections.abc import Collection, Generator, Iterable, Sequence
from typing import Literal, TypeVar

from msgspec import Struct

from ralph_supervisor.core.checks import NOT_LOADED, Check, CheckResult, Selection, brought_in
from ralph_supervisor.core.work import Doubt, Findings

Variant = Literal["candidate", "old code", "old tests", "emptied", "named ones emptied"]
_MOST_PROOFS = 5
_QUICK_SUITE_SECONDS = 10
_HANG_SECONDS = 5  # and four times a run's usual length, and the suite's, which may include a build


class Touched(Struct, frozen=True):
    """What a change does to the project's files."""

    code: bool
    tests: dict[str, tuple[str, ...]] = {}  # each file with the tests added, edited or removed
    around: tuple[str, ...] = ()  # those of them that have changed outside their tests
    support: bool = False  # helpers, data or settings that any test may use
    gone: tuple[str, ...] = ()


class Run(Struct, frozen=True):
    variant: Variant
    check: Check
    only: Selection | None = None
    timeout: float | None = None


T = TypeVar("T")
Steps = Generator[Run, CheckResult | None, T]  # None: there is no such variant


def investigate(
    touched: Touched,
    before: Sequence[CheckResult],
    after: Sequence[CheckResult],
    flaky: Collection[str],
    wants_proof: bool,
) -> Steps[Findings]:
    """`after` has the results of the task's verify commands too."""
    earlier = {result.check: result for result in before}
    proof, own, doubts, tried = list[str](), False, list[Doubt](), False
    for now in after:
        if now.check.kind not in ("tests", "verify") or not now.present:
            continue
        was = earlier.get(now.check, CheckResult(now.check, "absent"))
        if now.check.kind == "tests" and (now.passed or was.passed):
            suite = _Suite(touched, was, now, flaky)
            doubts += yield from suite.doubts()
            if wants_proof and touched.code and not own:
                found, users = yield from suite.proof({doubt.test for doubt in doubts})
                proof, own, tried = proof + found, users, tried or suite.has_tried
            continue
        if now.check.kind == "tests":
            doubts += yield from _doubts_of_whole(touched, was, now)
        is_users = now.check.kind == "verify" or (was.failing and not touched.tests)
        worth_it = is_users or (touched.tests and touched.code and not proof)
        if wants_proof and worth_it and not own and now.check.command not in flaky:
            found, tried = (yield from _proof_of_whole(was, now)), True
            proof, own = proof + found, bool(found and is_users)
    why = "" if proof else _why_none(touched, after, tried)
    return Findings(tuple(dict.fromkeys(proof))[:_MOST_PROOFS], own, tuple(doubts), why)


def _why_none(touched: Touched, after: Sequence[CheckResult], tried: bool) -> str:
    if not any(each.present and each.check.kind in ("tests", "verify") for each in after):
        return "No test ran."
    if tried:
        return "No test fails without its change for more than a missing name."
    if touched.tests and not touched.code:
        return "It changes only tests."
    return "It brings no test that the checks run." if touched.code else "It changes no code."


def lost_tests(was: CheckResult, now: CheckResult) -> tuple[list[str], list[str]]:
    """The earlier tests that are now skipped, and those that are gone. Cases count as one test."""
    if not was.passed or not now.present:
        return [], []
    ran = [name for name in (*was.passed, *was.failures) if "::" in name]
    present = {_whole(name) for name in (*now.passed, *now.skipped, *now.failures)}
    unloaded = {name.removesuffix(NOT_LOADED) for name in now.failures}
    gone = (_whole(name) for name in ran if _place(name) not in unloaded)
    skipped = {*now.skipped}
    return [name for name in ran if name in skipped], [
        *dict.fromkeys(n for n in gone if n not in present)
    ]


class _Suite:
    """A check whose runner names each test."""

    def __init__(
        self, touched: Touched, was: CheckResult, now: CheckResult, flaky: Collection[str]
    ) -> None:
        self._touched, self._was, self._now, self._flaky = touched, was, now, flaky
        self._known = {*was.passed, *was.failures, *was.skipped}
        self._new = [name for name in now.passed if name not in self._known]
        self._failed_before = {*was.failures}
        self.has_tried = False

    def doubts(self) -> Steps[list[Doubt]]:
        skipped, gone = lost_tests(self._was, self._now)
        failing = yield from self._failing_as_they_were()
        gone = yield from self._without_successor([name for name in gone if name not in failing])
        return [
            *(Doubt(name, f"{name} fails as it was before the task.") for name in failing),
            *(Doubt(name, f"{name} is skipped now.") for name in skipped),
            *(Doubt(name, f"{name} is gone, and no new test takes its place.") for name in gone),
        ]

    def proof(self, doubted: Collection[str]) -> Steps[tuple[list[str], bool]]:
        """With whether it is a test of the user's own. The likeliest tests are tried first."""
        touched, passed = self._touched, self._now.passed
        mended = [name for name in passed if self._has_failed(name)]
        edited = {*self._edited(passed), *self._in(touched.around, passed)}
        is_quick = touched.support and self._now.seconds < _QUICK_SUITE_SECONDS
        users = [] if touched.support else [name for name in mended if name not in edited]
        groups = (
            users,
            [*mended, *self._new, *self._edited(passed)],
            passed if is_quick else self._in(touched.around, passed),
        )
        tried = {*self._flaky}
        for group in groups:
            if names := [name for name in dict.fromkeys(group) if name not in tried]:
                self.has_tried = True
                if found := (yield from self._that_need_the_change(names)):
                    return found, group is users
                tried.update(names)
        return [], False

    def _that_need_the_change(self, names: list[str]) -> Steps[list[str]]:
        """They must pass by themselves too, and fail twice, or it may be order or luck."""
        alone = yield self._run("candidate", names)
        if not alone or not (names := [*filter({*alone.passed}.__contains__, names)]):
            return []
        timeout = _HANG_SECONDS + 4 * alone.seconds + self._now.seconds
        variant: Variant
        for variant in ("old code", "emptied", "named ones emptied"):
            if not (result := (yield self._run(variant, names, timeout))):
                continue
            failed = {*result.failures} - {*result.unresolved * (variant == "old code")}
            if found := [name for name in names if name in failed][:_MOST_PROOFS]:
                again = yield self._run(variant, found, timeout)
                return [name for name in found if again and name in again.failures]
            settled = {*result.passed, *result.skipped} if variant == "old code" else set()
            if not (names := [name for name in names if name not in settled]):
                break
        return []

    def _failing_as_they_were(self) -> Steps[list[str]]:
        touched, passes_now = self._touched, {*self._now.passed}
        # One that failed before and passes now must do so as it was, too.
        mended = [name for name in self._now.passed if self._has_failed(name)]
        names = [*(self._was.passed if touched.code else ()), *mended]
        if not touched.support:
            names = [*self._edited(names), *self._in(touched.around, names)]
        names = [name for name in dict.fromkeys(names) if name not in self._flaky]
        for _ in range(2):
            if not names or not (result := (yield self._run("old tests", names))):
                return []
            failed = {*result.failures}
            names = [n for n in names if n in failed or _place(n) + NOT_LOADED in failed]
        return [name for name in names if name in passes_now or name not in self._failed_before]

    def _without_successor(self, gone: list[str]) -> Steps[list[str]]:
        """A successor is new, and either has its name or passes on the code as it was."""
        new = [name for name in (*self._now.passed, *self._now.failures) if name not in self._known]
        namesakes = {_last(name) for name in new} & {*map(_last, gone)}
        gone = [name for name in gone if _last(name) not in namesakes]
        new = [name for name in new if _last(name) not in namesakes]
        successors = {name for name in new if name in self._now.failures or not self._touched.code}
        variant: Variant
        for variant in ("old code", "emptied"):
            rest = [name for name in new if name not in successors]
            if len(successors) < len(gone) <= len(new) and (
                result := (yield self._run(variant, rest))
            ):
                successors |= {*result.passed} & {*rest}
        return gone if len(successors) < len(gone) else []

    def _has_failed(self, name: str) -> bool:
        return name in self._failed_before or _place(name) + NOT_LOADED in self._failed_before

    def _edited(self, names: Iterable[str]) -> list[str]:
        titles: dict[str, set[str]] = {}
        for file, edited in self._touched.tests.items():
            titles.setdefault(_as_place(file), set()).update(edited)
        found = ((name, titles.get(_as_place(_place(name)), ())) for name in names)
        return [name for name, own in found if any(part in own for part in _parts(name))]

    def _in(self, files: Iterable[str], names: Iterable[str]) -> list[str]:
        places = {*map(_as_place, files)}
        return [name for name in names if _as_place(_place(name)) in places]

    def _run(self, variant: Variant, names: Sequence[str], timeout: float | None = None) -> Run:
        return Run(variant, self._now.check, Selection(tests=tuple(names)), timeout)


def _doubts_of_whole(touched: Touched, was: CheckResult, now: CheckResult) -> Steps[list[Doubt]]:
    """Where the runner does not name the tests that pass."""
    doubts = [
        Doubt(file, f"{file} is gone.")
        for file in touched.gone
        if len(touched.tests) == len(touched.gone)
    ]
    worse = [now] * (touched.code and bool(touched.around or touched.support) and was.present)
    for _ in range(2):
        result = (yield Run("old tests", now.check)) if worse else None
        worse = brought_in([was], [result]) if result else []
    names = [name for each in worse for name in each.failures or [f"`{now.check.command}`"]]
    return doubts + [Doubt(name, f"{name} fails with the tests as they were.") for name in names]


def _proof_of_whole(was: CheckResult, now: CheckResult) -> Steps[list[str]]:
    timeout = _HANG_SECONDS + 5 * now.seconds
    variant: Variant
    for variant in ("old code", "emptied", "named ones emptied"):
        found: list[str] = []
        for again in (False, True):
            if not (result := (yield Run(variant, now.check, None, timeout))):
                break
            if not (worse := brought_in([now], [result])):
                if variant == "old code" or again:
                    return []
                break
            names = worse[0].failures
            shown = [n for n in names if not n.endswith(NOT_LOADED)]
            if variant == "old code":
                shown = [name for name in shown if name not in result.unresolved]
            is_bare = not names and not (variant == "old code" and result.unresolved)
            found = shown or [now.check.command] * is_bare
            if not found:
                break
        if found:
            return found
    return []


def _place(name: str) -> str:
    return name.partition("::")[0]


def _as_place(file: str) -> str:
    """Go names its tests by their folder, and Rust by a target that holds many files."""
    if file.endswith(".go"):
        return file.rpartition("/")[0] or "."
    return ".rs" if file.endswith(".rs") else file


def _whole(name: str) -> str:
    return re.sub(r"(?s)(::\w+)\[.*\]$", r"\1", name)


def _parts(name: str) -> list[str]:
    parts = _whole(name).split("::")[1:]
    return [*parts, *(part.partition("/")[0] for part in parts)]


def _last(name: str) -> str:
    return _whole(name).rpartition("::")[2]

"""Looking for a test that shows a change, and for earlier tests that it has harmed.

`investigate` yields the runs that it needs, and is sent their results.
"""

import re
from collections.abc import Collection, Generator, Sequence
from typing import Literal, TypeVar

from msgspec import Struct

from ralph_supervisor.core.checks import NOT_LOADED, Check, CheckResult, Selection, brought_in
from ralph_supervisor.core.work import Doubt, Findings

Variant = Literal["candidate", "old code", "old tests", "emptied", "named ones emptied"]
_WITHOUT_THE_CHANGE: tuple[Variant, ...] = ("old code", "emptied", "named ones emptied")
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
    edits_earlier: bool = False  # a test that was there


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
                found, users = yield from suite.proof()
                proof, own, tried = proof + found, users, tried or suite.has_tried
            continue
        if now.check.kind == "tests":
            doubts += yield from _doubts_of_whole(touched, was, now)
        is_users = now.check.kind == "verify" or (was.failing and not touched.tests)
        worth_it = is_users or (touched.tests and touched.code and not proof)
        if wants_proof and worth_it and not own and now.check.command not in flaky:
            found, tried = (yield from _proof_of_whole(now)), True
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
    if not (was.passed or now.passed) or not now.present:
        return [], []
    ran = [name for name in (*was.passed, *was.failures) if "::" in name]
    present, skipped = {*map(_whole, (*now.passed, *now.skipped, *now.failures))}, {*now.skipped}
    gone = [name for name in dict.fromkeys(map(_whole, ran)) if not _is_among(name, present)]
    places = {_place(name).removesuffix(NOT_LOADED) for name in present}
    unloaded = (name.removesuffix(NOT_LOADED) for name in was.failures if name.endswith(NOT_LOADED))
    gone += (file for file in unloaded if "::" not in file and file not in places)
    return [name for name in ran if name in skipped], gone


class _Suite:
    """A check whose runner names each test."""

    def __init__(
        self, touched: Touched, was: CheckResult, now: CheckResult, flaky: Collection[str]
    ) -> None:
        self._touched, self._was, self._now, self._flaky = touched, was, now, flaky
        known, failed = {*was.passed, *was.failures, *was.skipped}, {*was.failures}
        self._new = [name for name in (*now.passed, *now.failures) if name not in known]
        self._mended = [name for name in now.passed if _is_among(name, failed)]
        self._edited, self._near = _reached(touched, {*known, *self._new, *now.skipped})
        self.has_tried = False

    def doubts(self) -> Steps[list[Doubt]]:
        skipped, gone = lost_tests(self._was, self._now)
        failing = yield from self._failing_as_they_were()
        named = {*map(_whole, failing)}
        gone = yield from self._without_successor([name for name in gone if name not in named])
        return [
            *(Doubt(name, f"{name} fails as it was before the task.") for name in failing),
            *(Doubt(name, f"{name} is skipped now.") for name in skipped),
            *(Doubt(name, f"{name} is gone, and no new test takes its place.") for name in gone),
        ]

    def proof(self) -> Steps[tuple[list[str], bool]]:
        """With whether it is a test of the user's own. The likeliest tests are tried first."""
        touched, passed = self._touched, self._now.passed
        # A file that changes no test by name may hold data for any.
        is_quick = not all(touched.tests.values()) and self._now.seconds < _QUICK_SUITE_SECONDS
        users = set() if touched.support else {*self._mended} - self._near
        own = {*self._mended, *self._new, *self._edited}
        tried = {*self._flaky}
        for group in (users, own, {*passed} if is_quick else self._near):
            if names := [name for name in passed if name in group and name not in tried]:
                self.has_tried = True
                if found := (yield from self._that_need_the_change(names)):
                    return found, group is users
                tried.update(names)
        return [], False

    def _that_need_the_change(self, names: list[str]) -> Steps[list[str]]:
        """They must pass by themselves too, and fail twice, or it may be order or luck."""
        alone = yield self._run("candidate", names)
        timeout = _HANG_SECONDS + self._now.seconds + (4 * alone.seconds if alone else 0)
        names = [*filter({*alone.passed}.__contains__, names)] if alone else []
        for variant in _WITHOUT_THE_CHANGE:
            if not names or not (result := (yield self._run(variant, names, timeout))):
                continue
            if found := _failing(names, result, variant)[:_MOST_PROOFS]:
                again = yield self._run(variant, found, timeout)
                return _failing(found, again, variant) if again else []
            settled = {*result.passed, *result.skipped}
            names = [name for name in names if name not in settled]
        return []

    def _failing_as_they_were(self) -> Steps[list[str]]:
        # One that failed before and passes now must do so as it was, too.
        names = [*(self._was.passed if self._touched.code else ()), *self._mended]
        names = [name for name in names if self._touched.support or name in self._near]
        names = [name for name in names if name not in self._flaky]
        for _ in range(2):
            if not names or not (result := (yield self._run("old tests", names))):
                return []
            failed = {*result.failures}
            names = [name for name in names if _is_among(name, failed)]
        return names

    def _without_successor(self, gone: list[str]) -> Steps[list[str]]:
        """A successor is new, and either has its name or passes on the code as it was."""
        namesakes = {*map(_last, self._new)} & {*map(_last, gone)}
        gone = [name for name in gone if _last(name) not in namesakes]
        new = [name for name in self._new if _last(name) not in namesakes]
        successors = {name for name in new if name in self._now.failures or not self._touched.code}
        for variant in _WITHOUT_THE_CHANGE[:2]:
            rest = [name for name in new if name not in successors]
            if len(successors) < len(gone) <= len(new) and (
                result := (yield self._run(variant, rest))
            ):
                successors |= {*result.passed} & {*rest}
        return gone if len(successors) < len(gone) else []

    def _run(self, variant: Variant, names: Sequence[str], timeout: float | None = None) -> Run:
        return Run(variant, self._now.check, Selection(tests=tuple(names)), timeout)


def _reached(touched: Touched, names: Collection[str]) -> tuple[set[str], set[str]]:
    """The tests that were edited, and with them those that an edit beside them can affect."""
    at: dict[str, list[str]] = {}
    for name in names:
        at.setdefault(_as_place(_place(name)), []).append(name)
    edited, near, strays = set[str](), set[str](), set[str]()
    for file, titles in touched.tests.items():
        own = at.get(_as_place(file), [])
        edited.update(name for name in own if not _parts(name).isdisjoint(titles))
        # A title that is not reported there is made at run time, or inherited elsewhere.
        strays |= (unseen := {*titles}.difference(*map(_parts, own)))
        near.update(own if unseen or file in touched.around else ())
    edited.update(name for name in names if strays and strays & _parts(name))
    return edited, edited | near


def _failing(names: list[str], result: CheckResult, variant: Variant) -> list[str]:
    failed = {*result.failures} - {*result.unresolved * (variant == "old code")}
    found = [name for name in names if name in failed]
    if result.status == "timed_out" and not (found or result.unresolved):
        # Some runners do not say which test hangs.
        left = [name for name in names if name not in result.passed]
        return left if len(left) <= _MOST_PROOFS else []
    return found


def _doubts_of_whole(touched: Touched, was: CheckResult, now: CheckResult) -> Steps[list[Doubt]]:
    """Where the runner does not name the tests that pass."""
    doubts = [
        Doubt(file, f"{file} is gone.")
        for file in touched.gone
        if len(touched.tests) == len(touched.gone)
    ]
    may_be_bent = bool(touched.edits_earlier or touched.around or touched.support)
    worse = [now] * (touched.code and may_be_bent and was.present)
    for _ in range(2):
        result = (yield Run("old tests", now.check)) if worse else None
        worse = brought_in([was], [result]) if result else []
    names = [name for each in worse for name in each.failures or [f"`{now.check.command}`"]]
    return doubts + [Doubt(name, f"{name} fails with the tests as they were.") for name in names]


def _proof_of_whole(now: CheckResult) -> Steps[list[str]]:
    for variant in _WITHOUT_THE_CHANGE:
        run = Run(variant, now.check, None, _HANG_SECONDS + 5 * now.seconds)
        if not (result := (yield run)):
            continue
        if not brought_in([now], [result]):
            break
        if _shown(now, result, variant):
            return _shown(now, again, variant) if (again := (yield run)) else []
    return []


def _shown(now: CheckResult, result: CheckResult, variant: Variant) -> list[str]:
    """The new failures, or the command if it names none."""
    missing = result.unresolved if variant == "old code" else ()
    return [
        name
        for worse in brought_in([now], [result])
        for name in worse.failures or [now.check.command] * (not missing)
        if not name.endswith(NOT_LOADED) and name not in missing
    ]


def _is_among(name: str, names: Collection[str]) -> bool:
    return name in names or _place(name) + NOT_LOADED in names


def _place(name: str) -> str:
    return name.partition("::")[0]


def _as_place(file: str) -> str:
    """Go names its tests by their folder, and Rust by a target that holds many files."""
    if file.endswith(".go"):
        return file.rpartition("/")[0] or "."
    return ".rs" if file.endswith(".rs") else file


def _whole(name: str) -> str:
    return re.sub(r"(?s)(::\w+)\[.*\]$", r"\1", name)


def _parts(name: str) -> set[str]:
    parts = _whole(name).split("::")[1:]
    return {*parts, *(part.partition("/")[0] for part in parts)}


def _last(name: str) -> str:
    return _whole(name).rpartition("::")[2]

"""The checks of one tree over a night: which they are, and how they stood before the task."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.checks.detection.toolchain import detect
from ralph_supervisor.checks.failures import brought_in
from ralph_supervisor.checks.model import Check, CheckResult

RunCheck = Callable[[Check], Awaitable[CheckResult]]


def wanted_checks(root: Path, command: str) -> list[Check]:
    return [Check("tests", command)] if command else list(detect(root).checks)


class Checker:
    def __init__(
        self, root: Path, command: str, run_check: RunCheck, left_out: Callable[[Check], None]
    ) -> None:
        self.results: tuple[CheckResult, ...] = ()
        self.baseline: tuple[CheckResult, ...] = ()
        self.ignored: tuple[Check, ...] = ()
        self._root, self._command, self._run_check = root, command, run_check
        self._left_out, self._on_probation = left_out, set[Check]()

    @property
    def failing(self) -> list[CheckResult]:
        return [result for result in self.results if result.failing]

    @property
    def brought_in(self) -> list[CheckResult]:
        return brought_in(self.baseline, self.results)

    @property
    def emptied(self) -> list[Check]:
        """Those that had something to check before the task, and now have nothing."""
        alive = {result.check for result in self.results if result.present}
        before = (result.check for result in self.baseline if result.present)
        return [check for check in before if check not in alive]

    @property
    def passing(self) -> bool | None:
        """None when there are no checks yet."""
        if not any(result.present for result in self.results):
            return None
        return not self.failing

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(result.check.command for result in self.results)

    def wanted(self) -> list[Check]:
        """Detection only ever adds, but a check that has never run gives way to a better guess."""
        found = [c for c in wanted_checks(self._root, self._command) if c not in self.ignored]
        if self._command:
            return found
        kept = [r.check for r in self.results if r.check.detected and r.present]
        return list(dict.fromkeys(kept + found))

    async def run(self, confirm: bool = True) -> None:
        """With `confirm`, a new failure is run once more before it counts."""
        results = []
        for check in self.wanted():
            result = await self._run(check)
            if (
                confirm
                and brought_in(self.baseline, [result])
                and brought_in(self.results, [result])
            ):
                result = await self._run(check)
            results.append(result)
        self.results = tuple(results)
        self._end_probation(results)

    async def prove(self, command: str) -> CheckResult:
        """Run a task's own `verify` command. One that finds nothing to test proves nothing."""
        for _ in range(2):
            result = _insisting(await self._run_check(Check("verify", command)))
            if not result.failing:
                break
        return result

    def settle(self) -> None:
        """The next task answers for what changes from here."""
        self.baseline = self.results

    def leave_out_old_failures(self) -> None:
        """A typecheck or lint that fails before any work is not the night's to fix.

        Of one that is not installed at the start, that is decided when it first runs.
        """
        self._on_probation = {r.check for r in self.baseline if r.check.kind != "tests"}
        self._end_probation(self.baseline)

    def _end_probation(self, results: Iterable[CheckResult]) -> None:
        ran = [r for r in results if r.check in self._on_probation and r.present]
        self._on_probation -= {result.check for result in ran}
        old = [result.check for result in ran if result.failing]
        self.ignored += tuple(old)
        self.results = tuple(result for result in self.results if result.check not in old)
        self.baseline = tuple(result for result in self.baseline if result.check not in old)
        for check in old:
            self._left_out(check)

    async def _run(self, check: Check) -> CheckResult:
        result = await self._run_check(check)
        has_run = any(r.check == check and r.present for r in self.results)
        return _insisting(result) if has_run and not result.empty else result


def _insisting(result: CheckResult) -> CheckResult:
    if result.present:
        return result
    excerpt = f"{result.excerpt}\nThis command could not run, or found no tests.".strip()
    return replace(result, status="failed", excerpt=excerpt)

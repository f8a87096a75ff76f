"""A tree in which one agent works: the project itself, or a worktree of it."""

from asyncio import to_thread
from dataclasses import dataclass, field
from pathlib import Path

from ralph_supervisor.checks.model import CheckResult
from ralph_supervisor.rails.session import Session
from ralph_supervisor.run.sites.checker import Checker
from ralph_supervisor.run.sites.papers import Papers
from ralph_supervisor.store.records import Bookmark, TaskRecord
from ralph_supervisor.workspace.model import Snapshot
from ralph_supervisor.workspace.tree import Workspace


@dataclass(eq=False)
class Site:
    number: int  # the agent's, from 1
    workspace: Workspace
    papers: Papers
    checker: Checker
    snapshot: Snapshot
    session: Session | None = None
    record: TaskRecord | None = None  # the task in hand, until it is accepted or parked
    remarks: list[str] = field(default_factory=list)  # for the next prompt, whatever its task
    stale: bool = False  # the user has had time to edit since the snapshot
    checked: str | None = None  # the state of the tree that the checks' results are about
    on_trust: bool = False  # they are a lane's, or a call since may have changed ignored files

    @property
    def root(self) -> Path:
        return self.workspace.root

    async def look(self) -> None:
        self.snapshot, self.stale = await to_thread(self.workspace.snapshot), False

    async def check(self, confirm: bool = True) -> None:
        await self.run_checks(confirm)
        await self.look_after_checks()

    async def run_checks(self, confirm: bool = True) -> None:
        await self.checker.run(confirm)
        self.checked, self.on_trust = self.snapshot.state, False

    async def look_after_checks(self) -> None:
        """What the checks themselves wrote does not call for another run of them."""
        was_checked = self.checked == self.snapshot.state
        self.snapshot = await to_thread(self.workspace.snapshot_after_checks, self.snapshot)
        self.checked = self.snapshot.state if was_checked else None

    async def failures_of(self, record: TaskRecord, proofs: list[str]) -> list[CheckResult]:
        """After the checks have run: what the task brought in, or else its own failing proofs."""
        record.checks, failures = self.checker.results, self.checker.brought_in
        if not failures:
            results = [await self.checker.prove(proof) for proof in proofs]
            record.checks += tuple(results)
            failures = [result for result in results if result.failing]
        await self.look_after_checks()
        return failures

    async def catch_up(self) -> None:
        """Take in what the user changed while no call was running. It is no task's fault."""
        if self.stale:
            await self.look()
        if self.snapshot.state != self.checked:
            owes_a_fix = self.record and self.checker.brought_in
            await self.check()
            if not owes_a_fix:
                self.checker.settle()

    async def commit_plan(self, message: str) -> None:
        await self.look()
        if snapshot := await to_thread(self.workspace.commit, [], message):
            self.snapshot = snapshot

    def release(self) -> None:
        self.record = None
        self.checker.settle()

    def bookmark(self) -> Bookmark:
        return Bookmark(
            worktree=None if self.root == self.workspace.project.root else str(self.root),
            snapshot=self.snapshot,
            results=self.checker.results,
            baseline=self.checker.baseline,
            ignored=self.checker.ignored,
            generated=frozenset(self.workspace.generated),
            task=self.record.key if self.record else None,
        )

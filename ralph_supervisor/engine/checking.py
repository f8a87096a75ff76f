"""Running commands in a checkout: the checks, WORKTREE_SETUP and git's hooks."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from math import inf
from pathlib import Path
from secrets import token_hex

from msgspec.structs import replace

from ralph_supervisor.checks.detection.toolchain import wanted_checks
from ralph_supervisor.checks.runner import run_check
from ralph_supervisor.core.checks import Check, CheckResult, Selection
from ralph_supervisor.core.effects import RunChecks
from ralph_supervisor.core.events import Checked, Interrupted
from ralph_supervisor.core.work import Change, Snapshot
from ralph_supervisor.engine.disk_room import require_room
from ralph_supervisor.engine.log import RunLog
from ralph_supervisor.engine.setup import Setup
from ralph_supervisor.engine.workspace import Workspace
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.checkout import Checkout
from ralph_supervisor.text import one_line


class Checker:
    def __init__(self, setup: Setup, workspace: Workspace, log: RunLog) -> None:
        self._setup, self._workspace, self._log = setup, workspace, log
        workspace.set_up = self._set_up

    async def check(self, action: RunChecks, interrupt: asyncio.Event) -> Checked | Interrupted:
        snapshot = Snapshot(action.heads, action.change.tree)
        checkout = await self._workspace.checkout(action.agent, snapshot, interrupt)
        if action.undo_since:
            await self._workspace.put_back_ignored(checkout, action.undo_since)
        await asyncio.to_thread(checkout.hold, snapshot)
        checks = (
            self.suite(checkout.root, action.checks, action.left_out)
            if action.whole
            else action.checks
        )
        only = action.again.only if action.again else None
        results = [await self.run(check, checkout, interrupt, only=only) for check in checks]
        tree = await asyncio.to_thread(
            checkout.after_checks, action.heads, action.change, bool(action.job)
        )
        return Interrupted() if interrupt.is_set() else Checked(tree, tuple(results))

    def suite(
        self, root: Path, known: Sequence[Check] = (), left_out: Sequence[Check] = ()
    ) -> list[Check]:
        found = wanted_checks(root, self._setup.settings.check_command)
        # One that is found in other words, as after a new package, is the same check.
        taken = Counter((check.kind, check.folder) for check in known)
        every = [*known]
        for check in sorted(found, key=lambda new: all(new.command != k.command for k in known)):
            taken[check.kind, check.folder] -= 1
            every += [check] * (taken[check.kind, check.folder] < 0)
        return [check for check in every if check not in left_out]

    async def run(
        self,
        check: Check,
        checkout: Checkout | None,
        interrupt: asyncio.Event,
        commits: bool = False,
        only: Selection | None = None,
        timeout: float | None = None,
    ) -> CheckResult:
        """Without a checkout, in the user's folder."""
        project, sandbox, workspace = self._setup.project, self._setup.sandbox, self._workspace
        root = checkout.root if checkout else project.root
        # The agent must be able to read the output, but a start that is refused leaves no trace.
        logs = project.logs_dir if self._log.is_open else project.state_dir / "logs"
        root.mkdir(parents=True, exist_ok=True)
        result = await run_check(
            replace(check, command=workspace.for_checkout(check.command, checkout))
            if checkout
            else check,
            root,
            timeout=min(timeout or inf, self._setup.settings.check_timeout_minutes * 60),
            only=only,
            stop=interrupt,
            log=logs / f"check_{datetime.now().astimezone():%Y-%m-%d_%H-%M-%S}_{token_hex(3)}.log",
            mask=self._setup.loaded.mask,
            confine=partial(sandbox.confine, commits=commits) if sandbox else None,
            variables=workspace.variables(checkout) if checkout else None,
        )
        if sandbox:
            sandbox.tidy(root)
        require_room(root, project.git_dir)
        return replace(result, check=check)

    async def _set_up(
        self, checkout: Checkout, snapshot: Snapshot, interrupt: asyncio.Event
    ) -> None:
        await asyncio.to_thread(checkout.hold, snapshot)
        await self.start_sandbox(checkout)
        if command := self._setup.settings.worktree_setup:
            result = await self.run(Check("verify", command), checkout, interrupt)
            if result.failing and not interrupt.is_set():
                raise RalphError(
                    f"WORKTREE_SETUP failed: {one_line(result.excerpt[-300:])} Fix it."
                )
            unchanged = Change(snapshot.tree, snapshot.tree)
            await asyncio.to_thread(checkout.after_checks, snapshot.heads, unchanged, False)

    async def start_sandbox(self, checkout: Checkout) -> None:
        if (sandbox := self._setup.sandbox) and not self._log.is_open:
            kinds = checkout.trees.kinds
            own = [checkout.top / path for path in (*kinds.plans, *kinds.fixed, *kinds.notes)]
            await asyncio.to_thread(sandbox.start, checkout.root, own)

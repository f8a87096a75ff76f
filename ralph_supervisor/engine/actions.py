"""Which part of the engine carries out each action."""

import asyncio
from collections.abc import Callable

from ralph_supervisor.core import effects
from ralph_supervisor.core.events import Event, Result
from ralph_supervisor.engine.calling import Caller
from ralph_supervisor.engine.checking import Checker
from ralph_supervisor.engine.committing import Committer
from ralph_supervisor.engine.delivering import Deliverer
from ralph_supervisor.engine.proving import prove
from ralph_supervisor.engine.reporter import Reporter
from ralph_supervisor.engine.setup import Setup
from ralph_supervisor.engine.workspace import Workspace
from ralph_supervisor.git.merging import in_a_row


class Actions:
    def __init__(
        self,
        setup: Setup,
        workspace: Workspace,
        reporter: Reporter,
        feed: Callable[[Event], object],
        last_alive: float = 0.0,
    ) -> None:
        self.workspace, self.checker = workspace, Checker(setup, workspace, reporter.log)
        self._caller = Caller(setup, workspace, reporter, feed, last_alive)
        self._committer = Committer(setup, workspace, self.checker)
        self._deliverer = Deliverer(setup, workspace, reporter.quota)

    async def perform(self, action: effects.Action, interrupt: asyncio.Event) -> Result:
        match action:
            case effects.Look():
                return await asyncio.to_thread(self._deliverer.look, action)
            case effects.Merge():
                return await asyncio.to_thread(
                    in_a_row, self.workspace.trees, action.onto, action.changes
                )
            case effects.StartWork():
                return await self._caller.work(action, interrupt)
            case effects.StartReview():
                return await self._caller.review(action, interrupt)
            case effects.RunChecks():
                return await self.checker.check(action, interrupt)
            case effects.Prove():
                return await prove(action, self.workspace, self.checker, interrupt)
            case effects.Commit():
                return await self._committer.commit(action, interrupt)
            case effects.Park():
                return await self._committer.park(action, interrupt)
            case effects.Deliver():
                return await asyncio.to_thread(self._deliverer.deliver, action)
        raise TypeError(action)

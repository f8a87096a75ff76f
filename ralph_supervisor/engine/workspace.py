"""A run's checkouts, each made when its agent first needs it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path

from ralph_supervisor.agents.surroundings import carry_notes
from ralph_supervisor.core.work import Snapshot
from ralph_supervisor.engine.environment import Environment
from ralph_supervisor.engine.log import RunLog
from ralph_supervisor.git import copying, storage
from ralph_supervisor.git.checkout import Checkout
from ralph_supervisor.git.folder import Folder
from ralph_supervisor.git.in_place import InPlace
from ralph_supervisor.git.trees import Trees
from ralph_supervisor.project import Project
from ralph_supervisor.text import counted

_QUIET_SECONDS, _PROGRESS_SECONDS = 1, 10


class Workspace:
    set_up: Callable[[Checkout, Snapshot, asyncio.Event], Awaitable[None]]

    def __init__(
        self, project: Project, trees: Trees, places: dict[str, str], folder: str, log: RunLog
    ) -> None:
        """Without a `folder` for checkouts, the work is done in place."""
        self.project, self.trees, self.places, self.folder = project, trees, places, folder
        self.copies = storage.new_copies(project)
        self.users = Folder(trees, trees.top, project.state_dir / "indexes")
        self.rule: copying.Rule = copying.everything
        self._log, self._environment = log, Environment(trees.top, project.root)
        self._installed: list[Checkout] = []  # where tasks that changed a manifest were checked
        self._taken: dict[int, int] = {}  # how many of those each agent's checkout has had
        self._ready: dict[int, Checkout] = {}

    def as_left(self, agent: int) -> Checkout:
        """With whatever files it has."""
        if self.folder:
            top = storage.top_of(Path(self.folder), agent, self.trees.top.name)
            return Checkout(self.trees, top, Path(self.folder, f"{agent}-state"), self.places)
        return InPlace(self.trees, self.project.state_dir / "indexes", self.places, self.copies)

    def in_place(self) -> InPlace:
        """The user's folder, as last scanned."""
        checkout = InPlace(self.trees, self.project.state_dir / "indexes", self.places, self.copies)
        checkout.folder, checkout.held = self.users, self.users.tree
        return checkout

    async def checkout(self, agent: int, snapshot: Snapshot, interrupt: asyncio.Event) -> Checkout:
        """One that was deleted by hand is made again."""
        if (ready := self._ready.get(agent)) and ready.private.exists() and ready.top.exists():
            return await self._with_dependencies(agent, ready)
        if not self.folder:
            return self._ready.setdefault(agent, self.in_place())
        storage.make(self.project, Path(self.folder))
        checkout = self.as_left(agent)
        progress = asyncio.create_task(self._show_progress(checkout, agent))
        try:
            await asyncio.to_thread(checkout.copy, self.users, snapshot.tree, self.rule)
        finally:
            progress.cancel()
        carry_notes(self.trees.top, checkout.top)
        await self.set_up(checkout, snapshot, interrupt)
        checkout.ready_at, self._ready[agent] = time.time(), checkout
        return await self._with_dependencies(agent, checkout)

    def share_dependencies(self, agent: int) -> None:
        """The other checkouts get that one's before their next use."""
        self._installed.append(self._ready[agent])

    async def _with_dependencies(self, agent: int, checkout: Checkout) -> Checkout:
        news = self._installed[self._taken.get(agent, 0) :]
        self._taken[agent] = len(self._installed)
        if others := [each for each in dict.fromkeys(news) if each is not checkout]:
            for other in others:
                await asyncio.to_thread(checkout.take_dependencies, other)
            checkout.ready_at = time.time()
        return checkout

    async def put_back_ignored(self, checkout: Checkout, since: datetime) -> None:
        """Those that have changed in the checkout since then, from the user's folder."""
        if self.folder:
            rule = copying.changed_since(max(since.timestamp(), checkout.ready_at))
            await asyncio.to_thread(checkout.copy, self.users, checkout.folder.tree, rule)

    def variables(self, checkout: Checkout) -> dict[str, str]:
        return self._environment.of_copy(checkout.top) if self.folder else {}

    def for_checkout(self, text: str, checkout: Checkout) -> str:
        """With paths into the checkout for those into the user's folder, apart from the logs."""
        logs = str(self.project.logs_dir)
        return logs.join(
            copying.moved(each, self.trees.top, checkout.top) for each in text.split(logs)
        )

    def parked_files(self, job: int) -> Path:
        """For those of a parked task's files that git must not hold."""
        return self.copies / f"parked-{job}"

    def copies_kept(self) -> str:
        return str(self.copies) if self.copies.exists() else ""

    async def _show_progress(self, checkout: Checkout, agent: int) -> None:
        await asyncio.sleep(_QUIET_SECONDS)
        while True:
            copier = checkout.copier
            found = (
                f": {counted(copier.files, 'file')}, {copying.size(copier.bytes)}"
                if copier and copier.files
                else ""
            )
            self._log.log(
                "info", "checkout.copying", f"Copying your folder for the agent{found} ...", agent
            )
            await asyncio.sleep(_PROGRESS_SECONDS)

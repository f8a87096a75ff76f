"""Telling of a run: the log, the files that mirror the store, watchers and notifications."""

import asyncio
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from ralph_supervisor.control.protocol import Changed
from ralph_supervisor.core.effects import CallSettled, Level, Log, Notify, ShareQuota
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.records import Waiting
from ralph_supervisor.core.state import State
from ralph_supervisor.engine.log import RunLog, print_line, prune_logs
from ralph_supervisor.engine.notifier import Notifier
from ralph_supervisor.project import Project
from ralph_supervisor.store.accounts import QuotaFile
from ralph_supervisor.store.database import Store
from ralph_supervisor.text import duration
from ralph_supervisor.views.files import ViewFiles
from ralph_supervisor.views.status import headline, morning

_VIEW_DELAY = 0.1  # the views are written while the agent starts, not before
_PRUNE_EVERY = 10
_LEVELS: dict[str, Level] = {"completed": "success", "stopped": "warning", "halted": "error"}


class Reporter:
    def __init__(
        self,
        project: Project,
        store: Store,
        log: RunLog,
        notifier: Notifier,
        quota: QuotaFile,
        ready: Callable[[], None],
    ) -> None:
        """`ready` is called, perhaps often, once the run is under way."""
        self.log, self.quota, self.ready = log, quota, ready
        self._project, self._store, self._notifier = project, store, notifier
        self._views = ViewFiles(project)
        self._plan: Path | None = None  # the cost log stays put if a task moves it
        self._due: asyncio.TimerHandle | None = None

    def tell(self, effect: object, state: State) -> None:
        match effect:
            case Log(level, name, message, agent):
                self.log.log(level, name, message, agent)
                if name in ("run.waiting", "run.paused"):
                    self.ready()
            case ShareQuota(quota):
                self.quota.write(quota)
            case CallSettled(record, session):
                self._plan = self._plan or self._project.root / state.run.plan_file
                self._views.call_ended(state.run, record, self._plan)
                if session:
                    self._views.keep_session(session)
                if record.id % _PRUNE_EVERY == 0:
                    asyncio.get_running_loop().run_in_executor(
                        None, prune_logs, self._project.logs_dir
                    )
            case Notify():
                self._notify()

    def changed(self) -> None:
        if self.log.is_open and self._due is None:
            self._due = asyncio.get_running_loop().call_later(_VIEW_DELAY, self.show)

    def show(self) -> None:
        if self._due:
            self._due.cancel()
        self._due = None
        self._views.refresh(self._store)
        self.log.publish(Changed())

    def waiting(self, state: State, now: datetime) -> float:
        """Returns the seconds after which there is something new to show."""
        if isinstance(phase := state.run.phase, Waiting):
            self.log.countdown(f"{duration((phase.until - now).total_seconds())} to wait")
        return 1 if sys.stdout.isatty() else 5

    def ended(self, end: End) -> None:
        self.log.log(_LEVELS[end.status], f"run.{end.status}", f"{end.message} [{end.reason}]")
        self.show()
        self._notify()
        prune_logs(self._project.logs_dir)
        print_line(f"\n{morning(self._project, self._store)}")

    def _notify(self) -> None:
        if self._notifier.is_on:
            self._notifier.send(*headline(self._project, self._store))

"""The run's state in memory, and its way into the store and the views."""

import asyncio
from collections.abc import Callable, Iterable

from ralph_supervisor.plans.model import Mark, Plan, Task
from ralph_supervisor.plans.queries import summarize, with_descendants
from ralph_supervisor.run.clock import Clock
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.store.database import Store
from ralph_supervisor.store.records import CallRecord, Kind, Memory, Parked, Run, TaskRecord

_VIEW_DELAY = 0.05  # the views are written while the agent starts, not before


class Ledger:
    def __init__(self, store: Store, run: Run, memory: Memory, clock: Clock) -> None:
        self.store, self.run, self.memory = store, run, memory
        self.on_save: Callable[[], None] = lambda: None
        self.proofs = store.proofs()
        self.parked = {record.key for record in store.tasks(run.id, "parked")}
        self.seen = {call.work for call in store.calls(run.id)}  # trees, by digest
        self._clock = clock
        self._tasks: dict[str, TaskRecord] = {}  # changed and not yet saved
        self._calls: list[CallRecord] = []
        self._plan: Plan | None = None
        self._prompt: str | None = None
        self._announcement: asyncio.TimerHandle | None = None

    def record(self, key: str, title: str, kind: Kind = "task") -> TaskRecord:
        known = self._tasks.get(key) or self.store.task(self.run.id, key)
        record = known or TaskRecord(key=key, title=title, kind=kind)
        record.title = title
        return record

    def proofs_of(self, plan: Plan, key: str) -> list[str]:
        """The `verify` commands of a task and of the ticked boxes under it."""
        family = with_descendants(plan, [key])
        return self.proofs_for(t for t in family if t.key == key or t.mark == Mark.DONE)

    def proofs_for(self, tasks: Iterable[Task]) -> list[str]:
        return list(dict.fromkeys(self.proofs[t.key] for t in tasks if t.key in self.proofs))

    def note(self, change: TaskRecord | CallRecord) -> None:
        """Have the next save include it, in one transaction with the run's totals."""
        if isinstance(change, CallRecord):
            if not any(change is call for call in self._calls):
                self._calls.append(change)
            return
        self._tasks[change.key] = change
        if isinstance(change.state, Parked):
            self.parked.add(change.key)
        else:
            self.parked.discard(change.key)

    def save(self, home: Site | None = None) -> None:
        """`home` is given only when no call there is waiting to be judged."""
        self.run.updated = self._clock.now()
        if home:
            self._mark_place(home)
        self.store.save_run(self.run)
        self.store.save_memory(self.memory)
        for record in self._tasks.values():
            self.store.save_task(self.run.id, record)
        for call in self._calls:
            self.store.save_call(self.run.id, call)
        self.store.commit()
        self._tasks, self._calls = {}, []
        if home:
            self._plan, self._prompt = home.papers.plan, home.papers.prompt
        if self._announcement is None:
            self._announcement = asyncio.get_running_loop().call_later(_VIEW_DELAY, self.announce)

    def announce(self) -> None:
        if self._announcement:
            self._announcement.cancel()
            self._announcement = None
            self.on_save()

    def _mark_place(self, home: Site) -> None:
        self.memory.bookmark, self.memory.session = home.bookmark(), home.session
        self.run.checks, self.run.branch = home.checker.results, home.snapshot.branch
        if home.papers.plan != self._plan:
            self.run.tasks = summarize(home.papers.plan)
            self.store.save_plan(home.papers.plan)
        if home.papers.prompt != self._prompt:
            self.store.save_prompt(home.papers.prompt)

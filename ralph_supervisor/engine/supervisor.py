"""The loop: step, save, and start what the step asks for. It decides nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from ralph_supervisor.core.effects import (
    Action,
    Alarm,
    Commit,
    Effects,
    Interrupt,
    Look,
    Merge,
    Prove,
    RunChecks,
)
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.events import Checked, Event, Looked, Merged, Rang, Result
from ralph_supervisor.core.state import State
from ralph_supervisor.core.step import step
from ralph_supervisor.engine.clock import Clock
from ralph_supervisor.engine.reporter import Reporter
from ralph_supervisor.store import saved_state
from ralph_supervisor.store.database import Store

Perform = Callable[[Any, asyncio.Event], Awaitable[Result]]  # the event interrupts the action


class Supervisor:
    perform: Perform

    def __init__(self, state: State, store: Store, reporter: Reporter, clock: Clock) -> None:
        self.state, self._store, self._reporter, self._clock = state, store, reporter, clock
        self._saved, self._unsaved = state, list[Event]()
        self._tasks: set[asyncio.Task[None]] = set()
        self._interrupts: dict[int, asyncio.Event] = {}  # by agent
        self._alarm = asyncio.Event()  # set to call it off
        self._news = asyncio.Event()
        self._failure: Exception | None = None

    def feed(self, event: Event) -> Effects:
        """Never raises: `until_idle` does. After a failure, the next start picks up the pieces."""
        self._news.set()
        if self._failure:
            return []
        try:
            event = replace(event, at=self._clock.now())
            state, effects = step(self.state, event)
            self._unsaved.append(event)
            if not _can_be_repeated(event, effects):
                saved_state.save(self._store, self._saved, self._unsaved, state)
                self._saved, self._unsaved = state, []
            self.state = state
            for effect in effects:
                self._carry_out(effect)
            self._reporter.changed()
        except Exception as error:
            self._failure = error
            return []
        return effects

    async def until_idle(self) -> None:
        """Until the run has ended; or, before it has started, until no action is left."""
        try:
            while not self._failure and (self.state.busy or self._is_running()):
                self._news.clear()
                await self._news.wait()
        finally:
            for event in (self._alarm, *self._interrupts.values()):
                event.set()
            await asyncio.gather(*self._tasks)
        if failure := self._failure:
            self._failure = None
            self._store.rollback()
            raise failure

    def _is_running(self) -> bool:
        return self.state.started and not isinstance(self.state.run.phase, End)

    def _carry_out(self, effect: object) -> None:
        match effect:
            case Action():
                interrupt = self._interrupts[effect.agent] = asyncio.Event()
                self._begin(self._act(effect, interrupt))
            case Interrupt(agent):
                self._interrupts[agent].set()
            case Alarm(at):
                self._alarm.set()
                self._alarm = asyncio.Event()
                self._begin(self._ring(at, self._alarm))
            case _:
                self._reporter.tell(effect, self.state)

    def _begin(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _act(self, action: Action, interrupt: asyncio.Event) -> None:
        try:
            self.feed(replace(await self.perform(action, interrupt), agent=action.agent))
        except Exception as error:
            self._failure = self._failure or error
            self._news.set()

    async def _ring(self, at: datetime, called_off: asyncio.Event) -> None:
        """In short naps, since timers stand still while a laptop sleeps."""
        began = self._clock.now()
        while not called_off.is_set() and began <= (now := self._clock.now()) < at:
            longest = self._reporter.waiting(self.state, now)
            await self._clock.nap(min(longest, (at - now).total_seconds()), called_off)
        if not called_off.is_set():
            self.feed(Rang())


def _can_be_repeated(event: Event, effects: Effects) -> bool:
    """Such a step is saved with the next one, as a save has to wait for the disk."""
    harmless = all(
        isinstance(effect, Look | Merge | RunChecks | Prove | Commit) for effect in effects
    )
    return bool(effects) and harmless and isinstance(event, Looked | Merged | Checked)

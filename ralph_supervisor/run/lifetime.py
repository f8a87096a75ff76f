"""A run from end to end: take the project, start, supervise, and leave everything tidy."""

import asyncio
import os
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

from ralph_supervisor.control.protocol import Changed
from ralph_supervisor.control.server import serve
from ralph_supervisor.processes.awake import keep_awake
from ralph_supervisor.processes.guardian import end_marked, guarded
from ralph_supervisor.project import Project
from ralph_supervisor.rails.ending import End
from ralph_supervisor.run.books.disk_room import reserve_room
from ralph_supervisor.run.finish import finish, put_away, until_end
from ralph_supervisor.run.loop import supervise
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.lanes import open_lanes
from ralph_supervisor.run.start.assembly import Wishes, assemble
from ralph_supervisor.run.start.begin import begin, vet
from ralph_supervisor.run.start.home import open_home
from ralph_supervisor.run.start.opening import say_opening
from ralph_supervisor.run.start.recovery import secure_interrupted
from ralph_supervisor.run.steering.orders import heed_signals, obey
from ralph_supervisor.run.steering.state import Aborted
from ralph_supervisor.store.database import has_store, open_store
from ralph_supervisor.store.lock import HEARTBEAT_SECONDS, holding, last_alive
from ralph_supervisor.store.records import Run


async def run_night(project: Project, wishes: Wishes) -> End:
    """Raises RalphError when the start is refused."""
    alive = last_alive(project)
    async with AsyncExitStack() as stack:
        heartbeat = stack.enter_context(holding(project))
        stack.callback(asyncio.create_task(_beat(heartbeat)).cancel)
        previous = _take_over(project, alive)
        night = stack.enter_context(assemble(project, wishes, previous))
        stack.enter_context(guarded(_mark(project), heartbeat, project.root))
        stack.push_async_callback(put_away, night)
        heed_signals(night)
        server = serve(project, partial(obey, night))
        night.journal.publish = await stack.enter_async_context(server)
        night.ledger.on_save = partial(_show, night)
        try:
            night.home = await open_home(night, previous)
            await vet(night)
            await open_lanes(night)
        except Aborted:
            return night.steering.final_word
        reserve_room(project)
        return await finish(night, await until_end(night, _work(night)))


async def _work(night: Night) -> End:
    with keep_awake() as awake:
        await begin(night)
        say_opening(night, awake)
        night.ledger.announce()
        return await supervise(night)


def _take_over(project: Project, alive: float | None) -> Run | None:
    """The last run, of which nothing is left running."""
    if not has_store(project.state_dir):
        return None
    with open_store(project.state_dir) as store:
        previous = store.run()
        if previous and not isinstance(previous.phase, End):
            end_marked(_mark(project))
        secure_interrupted(project, store, alive)
        return previous


def _show(night: Night) -> None:
    night.views.refresh(night.ledger.store)
    night.journal.publish(Changed())


def _mark(project: Project) -> str:
    return str(project.state_dir)


async def _beat(heartbeat: Path) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        with suppress(OSError):
            os.utime(heartbeat)

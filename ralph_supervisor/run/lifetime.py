"""A run from end to end: take the project, start, supervise, and leave everything tidy."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.agents.events import Account
from ralph_supervisor.control.protocol import Changed
from ralph_supervisor.control.server import serve
from ralph_supervisor.project import Project
from ralph_supervisor.rails.ending import End, Reason
from ralph_supervisor.run.clock import Clock
from ralph_supervisor.run.finish import finish, put_away, reserve_room, until_end
from ralph_supervisor.run.journal import Journal
from ralph_supervisor.run.lanes import open_lanes
from ralph_supervisor.run.ledger import Ledger
from ralph_supervisor.run.loop import supervise
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.notify import Notifier
from ralph_supervisor.run.orders import heed_signals, obey
from ralph_supervisor.run.start.begin import begin, vet
from ralph_supervisor.run.start.home import open_home
from ralph_supervisor.run.start.opening import say_opening
from ralph_supervisor.run.start.recovery import close_books, secure_interrupted
from ralph_supervisor.run.start.setup import Setup, caps_for, read_setup
from ralph_supervisor.run.steering import Aborted, Steering
from ralph_supervisor.store.accounts import QuotaFile
from ralph_supervisor.store.database import Store, has_store, open_store
from ralph_supervisor.store.lock import HEARTBEAT_SECONDS, holding, last_alive
from ralph_supervisor.store.records import Run, Running
from ralph_supervisor.views.files import ViewFiles
from ralph_supervisor.workspace.awake import keep_awake
from ralph_supervisor.workspace.guardian import end_marked, guarded


async def run_night(
    project: Project,
    flags: Mapping[str, str],
    resume: bool,
    ready: Callable[[], None],
    clock: Clock,
) -> End:
    """Raises RalphError when the start is refused. `ready` is called once the run is going."""
    alive = last_alive(project)
    async with AsyncExitStack() as stack:
        heartbeat = stack.enter_context(holding(project))
        stack.callback(asyncio.create_task(_beat(heartbeat)).cancel)
        previous = _take_over(project, alive)
        if resume and previous:
            flags = {**previous.flags, **flags}
        resumed = resume and previous is not None and not _completed(previous)
        setup = read_setup(project, flags)
        account = setup.agent.account()
        store = stack.enter_context(open_store(project.state_dir, setup.loaded.mask))
        if previous and not isinstance(previous.phase, End):
            close_books(project, store, previous, setup.agent)
        run = _run(project, setup, account, clock, flags, previous, resumed)
        night = _night(project, setup, account, clock, store, run)
        stack.enter_context(closing(night.notifier))
        stack.enter_context(guarded(_mark(project), heartbeat))
        stack.push_async_callback(put_away, night)
        heed_signals(night)
        try:
            night.home = await open_home(night, setup.layout, previous)
            await vet(night, resumed)
        except Aborted:
            return night.steering.end or End(Reason.STOPPED, "Stopped.")

        async def work() -> End:
            await begin(night, store.plan(), resumed)
            say_opening(night, setup.layout, account, stack.enter_context(keep_awake()))
            if setup.loaded.settings.parallel > 1:
                await open_lanes(night)
            night.ledger.announce()
            ready()
            return await supervise(night)

        reserve_room(project)
        night.journal.publish = await stack.enter_async_context(
            serve(project, partial(obey, night))
        )
        night.ledger.on_save = partial(_show, night)
        return await finish(night, await until_end(night, work()))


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


def _completed(run: Run) -> bool:
    return isinstance(run.phase, End) and run.phase.exit_code == 0


def _run(
    project: Project,
    setup: Setup,
    account: Account,
    clock: Clock,
    flags: Mapping[str, str],
    previous: Run | None,
    resumed: bool,
) -> Run:
    settings, now = setup.loaded.settings, clock.now()
    caps = caps_for(settings, setup.agent, account, now)
    run = Run(started=now, updated=now, agent="", payer="", plan_file="", caps=caps)
    if previous and resumed:
        run = replace(previous, phase=Running(), assignments={}, caps=caps)
        met = isinstance(previous.phase, End) and previous.phase.reason == Reason.DEADLINE
        if flags.get("until", "") == previous.flags.get("until") and not met:
            run.caps = replace(caps, deadline=previous.caps.deadline)
    run.flags, run.agent, run.model = dict(flags), setup.agent.name, settings.model
    run.payer, run.sandbox = account.payer, "native" if settings.sandbox else "none"
    run.plan_file = os.path.relpath(setup.layout.plan, project.root)
    run.worktree, run.start = settings.worktree, previous.start if previous else None
    return run


def _night(
    project: Project, setup: Setup, account: Account, clock: Clock, store: Store, run: Run
) -> Night:
    settings, mask = setup.loaded.settings, setup.loaded.mask
    night = Night(
        project=project,
        settings=settings,
        mask=mask,
        agent=setup.agent,
        sandbox=setup.sandbox,
        quota=QuotaFile(account.key),
        clock=clock,
        journal=Journal(project, settings, mask, clock),
        ledger=Ledger(store, run, store.memory(), clock),
        views=ViewFiles(project),
        notifier=Notifier(settings),
        steering=Steering(),
    )
    for warning in setup.loaded.warnings:
        night.log("warning", "settings.unsupported", warning)
    return night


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

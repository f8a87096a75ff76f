"""A run from end to end: take the project, start, supervise, and leave everything tidy."""

import asyncio
import errno
import os
import sqlite3
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path

from msgspec import Struct

from ralph_supervisor.agents.events import Account
from ralph_supervisor.control.server import serve
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.events import Broke
from ralph_supervisor.core.work import Work
from ralph_supervisor.engine.clock import Clock
from ralph_supervisor.engine.disk_room import free_room, is_full, reserve_room
from ralph_supervisor.engine.log import RunLog, prune_logs
from ralph_supervisor.engine.notifier import Notifier
from ralph_supervisor.engine.opening import opening
from ralph_supervisor.engine.reporter import Reporter
from ralph_supervisor.engine.setup import open_repository, read_setup, rules_for
from ralph_supervisor.engine.start import Interrupted, Start, next_run
from ralph_supervisor.engine.steering import Steering
from ralph_supervisor.engine.supervisor import Supervisor
from ralph_supervisor.engine.upgrade import upgrade
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import write_text
from ralph_supervisor.git import copying, storage
from ralph_supervisor.git.command import NOT_INHERITED
from ralph_supervisor.git.kinds import Kinds
from ralph_supervisor.processes.awake import keep_awake
from ralph_supervisor.processes.guardian import end_marked, guarded
from ralph_supervisor.project import Project
from ralph_supervisor.store import saved_state
from ralph_supervisor.store.accounts import QuotaFile
from ralph_supervisor.store.database import has_store, open_store
from ralph_supervisor.store.lock import HEARTBEAT_SECONDS, holding, last_alive
from ralph_supervisor.store.registry import register
from ralph_supervisor.text import one_line

_TROUBLE = (RalphError, OSError, sqlite3.Error)
_THREADS = 80  # more than there can be agents, so that none waits for another's copy


class Options(Struct, frozen=True):
    """Of whoever starts the run."""

    flags: Mapping[str, str]
    resume: bool = False
    ready: Callable[[], None] = lambda: None  # is called, perhaps often, once it is under way
    clock: Clock = Clock()
    only_deliver: bool = False


async def run_project(project: Project, options: Options) -> End:
    """Raises RalphError when the start is refused."""
    alive, clock = last_alive(project) or 0.0, options.clock
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    for name in NOT_INHERITED:  # the agent's git would follow them out of its checkout
        os.environ.pop(name, None)
    async with AsyncExitStack() as stack:
        heartbeat = stack.enter_context(holding(project))
        stack.callback(asyncio.create_task(_beat(heartbeat)).cancel)
        last_flags = _take_over(project, alive)
        setup = read_setup(project, {**(last_flags if options.resume else {}), **options.flags})
        settings, mask, repository = setup.settings, setup.loaded.mask, open_repository(project)
        account = Account("unknown", "") if options.only_deliver else setup.agent.account()
        store = stack.enter_context(open_store(project.state_dir, mask))
        kinds = Kinds(repository.top, project.root, setup.layout)
        state = saved_state.load(store, rules_for(setup, kinds, options.only_deliver), clock.now())
        log, notifier = (
            RunLog(project, settings, mask, clock),
            stack.enter_context(closing(Notifier(settings))),
        )
        for warning in setup.loaded.warnings:
            log.log("warning", "settings.unsupported", warning)
        reporter = Reporter(project, store, log, notifier, QuotaFile(account.key), options.ready)
        supervisor = Supervisor(state, store, reporter, clock)
        steering = Steering(supervisor, log, mask)
        stack.enter_context(guarded(str(project.state_dir), heartbeat, project.root))
        stack.callback(lambda: _tidy(project, supervisor.state.work))
        steering.heed_signals()
        log.publish = await stack.enter_async_context(serve(project, steering.obey))

        start = Start(setup, supervisor, reporter, repository, kinds, steering.interrupt_start)
        try:
            await start.finish_last_run(alive)
            run = next_run(
                setup, account, supervisor.state, options.resume, options.flags, clock.now()
            )
            started = await start.prepare(run, account)
        except Interrupted:
            return steering.early_end
        except RalphError as error:
            raise RalphError(mask(str(error)), error.exit_code) from error

        reserve_room(project)
        register(project)
        with keep_awake() as awake:
            log.is_open = True
            for name, line in (
                () if options.only_deliver else opening(setup, started, account, awake)
            ):
                log.log("info", name, line)
            supervisor.feed(started)
            return await _supervise(project, supervisor, reporter)


async def _supervise(project: Project, supervisor: Supervisor, reporter: Reporter) -> End:
    try:
        reporter.show()
        await supervisor.until_idle()
    except Exception as error:  # the morning's status must say what happened, whatever it was
        why = _explain(project, supervisor.state.work, reporter.log, error)
        free_room(project)
        if not (supervisor.state.started and project.state_dir.exists()):
            raise RalphError(why) from error
        supervisor.feed(Broke(why))
    free_room(project)
    if not isinstance(end := supervisor.state.run.phase, End):
        raise RalphError(f"The end of the run could not be saved. {why}")
    reporter.ended(end)
    return end


def _take_over(project: Project, alive: float) -> dict[str, str]:
    """The last run's flags. Nothing of it is left running, and a plan that it deleted is back."""
    if not has_store(project.state_dir):
        return {}
    with open_store(project.state_dir) as store:
        if (last := store.run()) and not isinstance(last.phase, End):
            end_marked(str(project.state_dir))
        upgrade(project, store, alive)
        if not last:
            return {}
        plan, text, work = project.root / last.plan_file, store.plan_text(), store.work()
        if text and work.in_place and work.jobs and not plan.exists():
            write_text(plan, text)
        return last.flags


def _tidy(project: Project, work: Work) -> None:
    """Ralph's own objects hold the user's untracked files, so they stay only while work does."""
    in_hand = bool(work.jobs or work.notes or work.backlog.accepted or work.other_backlogs)
    with suppress(OSError):
        prune_logs(project.state_dir / "logs", kept=10)
        if work.folder:
            storage.mark_work(Path(work.folder), bool(work.jobs))
        if not in_hand:
            copying.remove(project.objects_dir)


def _explain(project: Project, work: Work, log: RunLog, error: Exception) -> str:
    text, full = (
        one_line(str(error), 500),
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT),
    )
    if not project.state_dir.exists():
        return f"{project.root}: was moved or deleted. Run `ralph --resume` where it is now."
    if work.folder and is_full(Path(work.folder)):
        return f"The disk is full, at {work.folder}. Free some space; no work is lost."
    if full or is_full(project.root, project.git_dir):
        return "The disk is full. Free some space; no work is lost."
    if isinstance(error, _TROUBLE):
        return text if isinstance(error, RalphError) else f"Ralph cannot go on: {text}."
    return f"Ralph met a fault of its own ({error!r:.200}). See {log.keep_traceback()}."


async def _beat(heartbeat: Path) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        with suppress(OSError):
            os.utime(heartbeat)

"""Ending a run, however it ends: say why, save, and remove what it set up."""

import errno
import sqlite3
from asyncio import to_thread
from collections.abc import Awaitable
from contextlib import suppress

from ralph_supervisor.errors import RalphError
from ralph_supervisor.rails.breaker import Closed
from ralph_supervisor.rails.ending import End, Reason
from ralph_supervisor.run.books.disk_room import free_room, is_full
from ralph_supervisor.run.books.journal import Level, print_line
from ralph_supervisor.run.books.log_files import prune_logs
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.lanes import clear_worktrees
from ralph_supervisor.run.steering.state import Aborted
from ralph_supervisor.text import one_line
from ralph_supervisor.views.status import morning
from ralph_supervisor.workspace.parallel import worktrees

_LEVELS: dict[str, Level] = {"completed": "success", "stopped": "warning", "halted": "error"}
_TROUBLE = (RalphError, OSError, sqlite3.Error)


async def until_end(night: Night, work: Awaitable[End]) -> End:
    try:
        return await work
    except Aborted:
        return night.steering.final_word
    except Exception as error:  # the morning's status must say what happened, whatever it was
        night.ledger.store.rollback()
        return End(Reason.ERROR, _explain(night, error))


async def finish(night: Night, end: End) -> End:
    free_room(night.project)
    run, home = night.run, night.home
    if end.exit_code == 0:
        night.memory.breaker = Closed()
    with suppress(*_TROUBLE):
        if home.record and home.record.spans and not night.memory.in_flight:
            # The last commit may still hold a tick that was refused.
            await home.commit_plan(one_line(f"Not done yet: {home.record.title}"))
        await put_away(night)
    run.phase, run.assignments = end, {}
    # Not night.log: the end is the status's answer, not one of the run's recent problems.
    night.journal.log(_LEVELS[end.status], f"run.{end.status}", f"{end.message} [{end.reason}]")
    try:
        night.save()
    except _TROUBLE as error:
        raise RalphError(
            f"The end of the run could not be saved. {_explain(night, error)}"
        ) from error
    night.ledger.announce()
    night.notify()
    prune_logs(night.project.logs_dir)
    print_line(f"\n{morning(night.project, night.ledger.store)}")
    return end


async def put_away(night: Night) -> None:
    """Remove the worktrees, but for one whose last call the next start has to judge."""
    prune_logs(night.project.state_dir / "logs", kept=10)
    if night.settings.parallel > 1 or night.settings.worktree:
        while night.lanes:
            if sentence := await to_thread(worktrees.remove, night.lanes.pop().workspace):
                night.notice("worktree.removed", sentence)
        if not night.memory.in_flight:
            await clear_worktrees(night)


def _explain(night: Night, error: Exception) -> str:
    text = one_line(str(error), 500)
    if is_full(night.project) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space; no work is lost."
    if isinstance(error, _TROUBLE):
        return text if isinstance(error, RalphError) else f"Ralph cannot go on: {text}."
    return f"Ralph met a fault of its own ({error!r:.200}). See {night.journal.keep_traceback()}."

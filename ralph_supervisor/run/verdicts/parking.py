"""Parking a task, and undoing what it broke."""

from asyncio import to_thread

from ralph_supervisor.plans.model import Mark
from ralph_supervisor.rails.claim import Claim
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.verdicts.accepting import accept, commit
from ralph_supervisor.store.records import Parked, TaskRecord
from ralph_supervisor.text import listed, one_line
from ralph_supervisor.workspace.model import SetAside

SKIPPED = "skipped with `ralph skip`"


async def park(
    night: Night, site: Site, record: TaskRecord, reason: str, claimed: bool = False
) -> None:
    """Partial work stays unless it brought in a failure, or was never landed."""
    workspace, aside = site.workspace, None
    conflicted = await to_thread(workspace.conflicted, record.spans)
    broke = bool(conflicted or site.checker.brought_in or site.checker.emptied)
    if (broke or site is not night.home) and await to_thread(workspace.worked, record.spans):
        record.commits += await to_thread(workspace.commits, record.spans)
        aside = await to_thread(workspace.set_aside, record.title, record.spans)
    if aside and site is night.home and not await _undoing_helps(site):
        await _put_back(night, site, record, aside)
        aside = None
        if claimed and record.kind == "task" and reason != SKIPPED:
            site.papers.mark([record.key, *record.steps], Mark.DONE)
            await accept(night, site, record, reviewed=False)
            return
    if site is night.home:
        await _commit_what_stays(night, site, record, undone=aside is not None)
    enter_parked(night, record, Parked(one_line(reason, 600), aside), site)
    site.session, night.run.claim = None, Claim()  # what it said of this work no longer holds
    site.release()


def enter_parked(night: Night, record: TaskRecord, state: Parked, site: Site | None = None) -> None:
    record.state = state
    night.steering.skips.discard(record.key)
    night.ledger.note(record)
    message = f"Parked: {record.title} ({state.reason})."
    if aside := state.set_aside:
        message += f" Its changes to {listed(aside.paths)} are undone, and kept on {aside.branch}."
    night.log("warning", "task.parked", message, site)


async def _undoing_helps(site: Site) -> bool:
    site.checker.results = site.checker.baseline  # a check that came with the work went with it
    await site.look()
    await site.check()
    return not site.checker.brought_in


async def _put_back(night: Night, site: Site, record: TaskRecord, aside: SetAside) -> None:
    await to_thread(site.workspace.put_back, aside, one_line(f"Put back: {record.title}"))
    await site.look()
    await site.check(confirm=False)
    night.reread(site)
    record.checks = site.checker.results
    why = "The checks fail without its changes too, so the fault is in the environment"
    record.flags.append(f"{why}. The work was put back, unverified.")
    night.notice("task.put_back", f"{record.title}: {why}. The work was put back.", site)


async def _commit_what_stays(night: Night, site: Site, record: TaskRecord, undone: bool) -> None:
    """Left uncommitted, it would end up in the next task's commit."""
    message = one_line(f"Park: {record.title}")
    if not undone:
        await commit(site, record, message)
        return
    night.reread(site)
    site.papers.mark(record.steps, Mark.OPEN)
    await site.commit_plan(message)

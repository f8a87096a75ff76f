"""--parallel: bringing a lane's work home, one task at a time, when the merged tree passes."""

from asyncio import to_thread

from ralph_supervisor.plans.model import Mark, Plan, Task
from ralph_supervisor.plans.queries import with_descendants
from ralph_supervisor.rails.verdict import Accept, Reject, Verdict, within_limits
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.turn.prompt import failures
from ralph_supervisor.run.verdicts.accepting import accept, subject
from ralph_supervisor.store.records import TaskRecord
from ralph_supervisor.text import listed
from ralph_supervisor.workspace.parallel import worktrees


async def share_plan_edits(night: Night, lane: Site, before: Plan) -> None:
    """New tasks and notes reach the home plan at once; marks wait until the work lands."""
    async with night.home_lock:
        night.reread(night.home)
        papers = night.home.papers
        papers.replace(papers.file.with_edits(papers.plan, before, lane.papers.plan))


async def land(night: Night, lane: Site, record: TaskRecord, reviewed: bool) -> Verdict:
    done = [t for t in with_descendants(lane.papers.plan, [record.key]) if t.mark == Mark.DONE]
    async with night.landing:
        if problem := await _merge(night, lane, record, done):
            record.feedback = problem
            return within_limits(record.tally, Reject())
        await _bring_home(night, lane, record, [task.key for task in done], reviewed)
    return Accept()


async def _bring_home(
    night: Night, lane: Site, record: TaskRecord, done: list[str], reviewed: bool
) -> None:
    home = night.home
    async with night.home_lock:
        night.reread(home)
        night.memory.landing = done  # the ticks go in the same commit, and so are written first
        night.save()
        home.papers.mark(done, Mark.DONE)
        landed = await to_thread(
            worktrees.land, lane.workspace, record.spans[0], home.workspace, subject(home, record)
        )
        record.spans, home.snapshot = [landed], landed.after
        night.memory.landing = []
        home.checker.results = lane.checker.results
        home.checked, home.on_trust = landed.after.state, True
        home.checker.settle()
        await accept(night, lane, record, reviewed)


async def _merge(night: Night, lane: Site, record: TaskRecord, done: list[Task]) -> str | None:
    """Put the task on top of what has landed meanwhile. Returns what is wrong with it there."""
    home = night.home
    async with night.home_lock:
        home.stale = True
        await night.catch_up()
        rebased = await to_thread(worktrees.rebase, lane.workspace, record.spans, home.workspace)
        lane.papers.plan, lane.checker.baseline = home.papers.plan, home.checker.results
    record.spans, lane.snapshot = [rebased.span], rebased.span.after
    if rebased.conflicts:
        return (
            f"Other work landed first, with conflicts in {listed(rebased.conflicts)}.\n"
            f"Those files now hold that work; `git show {rebased.attempt}` shows yours. "
            "Make your change again on top of it, and tick the task."
        )
    if not rebased.moved:
        return None
    await lane.run_checks()
    if failing := await lane.failures_of(record, night.ledger.proofs_for(done)):
        return (
            "Other work landed first, and together with this task it fails the checks.\n"
            f"The files now hold both. Fix the cause, and tick the task.\n\n{failures(failing)}"
        )
    return None

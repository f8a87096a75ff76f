"""Following the user's folder: starting from it, taking in its news, and delivering to it."""

from msgspec.structs import replace

from ralph_supervisor.core import checking, events, limits
from ralph_supervisor.core.checks import Report
from ralph_supervisor.core.effects import (
    Deliver,
    Effects,
    Log,
    Look,
    StartReview,
    StartWork,
    notice,
)
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.rails.breaker import Closed
from ralph_supervisor.core.records import Working
from ralph_supervisor.core.state import State
from ralph_supervisor.core.verdict import Tally
from ralph_supervisor.core.work import (
    Calling,
    Checking,
    Committing,
    Parking,
    Reviewing,
    Unreviewed,
)
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Edits, Plan, Task
from ralph_supervisor.plans.queries import find
from ralph_supervisor.text import counted


def restarted(state: State, event: events.Restarted) -> Effects:
    """Ask again for what the last run had asked for and not seen the end of."""
    backlog, effects = state.work.backlog, Effects()
    for job in state.jobs:
        stage = job.stage
        if isinstance(stage, Committing | Unreviewed):
            state.put(job, stage=Checking(stage.attempt))
        elif isinstance(stage, Calling):
            effects.append(
                StartWork(
                    agent=job.agent,
                    job=job.id,
                    record=state.calls[stage.call],
                    heads=backlog.tip.heads,
                    change=job.change,
                    recover=True,
                    session=state.memory.sessions.get(job.agent),
                )
            )
        elif isinstance(stage, Reviewing) and stage.call:
            effects.append(
                StartReview(
                    agent=job.agent,
                    job=job.id,
                    record=state.calls[stage.call],
                    heads=backlog.tip.heads,
                    change=job.change,
                    recover=True,
                    task=stage.attempt.to_review[0],
                )
            )
    if backlog.accepted:
        effects.append(Deliver(backlog, state.plan, event.delivers))
    return effects


def started(state: State, event: events.Started) -> Effects:
    work, old_plan = state.work, state.plan
    if (
        state.rules.only_deliver
        and isinstance(end := state.run.phase, End)
        and end.status == "stopped"
    ):
        state.stop = end  # a delivery does not change why the run ended
    if event.run.id != state.run.id:
        _begin_records(state)
    state.run, state.started = replace(event.run, updated=event.at), True
    if (work.folder, work.in_place) != (event.folder, state.rules.in_place):
        state.memory.sessions = {}  # they remember another folder
    work.folder, work.in_place = event.folder, state.rules.in_place
    work.last_checkpoint = max(work.last_checkpoint, event.last_checkpoint)
    effects = _change_backlog(state, event)
    state.users_plan, state.prompt = event.plan, event.prompt
    _follow(state, event.moved)
    _obey_plan(state, old_plan)
    findings = [notice("run.finding", finding) for finding in event.findings]
    return [*effects, *findings, *_take_baseline(state, event.baseline)]


def _begin_records(state: State) -> None:
    """The tasks in hand keep what is known of them, and have all their chances again."""
    fresh = {"attempts": 0, "cost_usd": 0.0, "seconds": 0.0, "refused": (), "refusals": ()}
    in_hand = {job.task.key for job in state.jobs}
    state.records = {
        key: replace(old, tally=Tally(asked=old.tally.asked), **fresh)
        for key, old in state.records.items()
        if key in in_hand
    }
    state.seen = frozenset()
    reopened = tuple(key for key in state.work.edits.unticks if key in in_hand)
    state.work.edits = replace(state.work.edits, unticks=reopened)  # the last look finds the rest
    if isinstance(state.memory.breaker, Closed):
        state.memory.breaker = Closed()


def _change_backlog(state: State, event: events.Started) -> Effects:
    work, new, effects = state.work, event.backlog, Effects()
    if not work.backlog.is_for(new.places, new.plan_file):
        for job in state.jobs:
            if isinstance(job.stage, Checking | Reviewing):
                effects += limits.close(state, job.stage.attempt.call, "parked", job.agent)
            elsewhere = Parking("this run is on another branch or plan", holds=False)
            state.put(job, stage=elsewhere, edits=Edits(), again=False)
        work.notes, work.edits = None, Edits()
    work.other_backlogs = tuple(
        other
        for other in (*work.other_backlogs, work.backlog)
        if other.accepted and not other.is_for(new.places, new.plan_file)
    )
    work.backlog = new
    return effects


def _take_baseline(state: State, report: Report) -> Effects:
    effects = checking.tolerate(state, report.results)
    state.baseline = Report(report.tree, tuple(checking.counted(state, r) for r in report.results))
    state.reports = {report.tree: state.baseline}
    return effects


def look(state: State) -> Effects | None:
    """In place, what is in the folder during an action is not the user's."""
    if state.looked or state.at_once or (state.rules.in_place and state.busy):
        return None
    return [Look(state.work.backlog)]


def looked(state: State, _: Look, event: events.Looked) -> Effects:
    problems, effects = list(event.unreadable), Effects()
    cleared = bool(state.obstacle and not event.obstacle)
    state.looked, state.obstacle, state.run.quota = True, event.obstacle, event.quota
    state.delivery_due |= cleared and bool(state.work.backlog.accepted)
    if event.prompt is not None:
        state.prompt = event.prompt
    if event.moved:
        _follow(state, event.moved)
        effects.append(Log("info", "branch.followed", "Taking in your new commits."))
    if event.plan is not None and event.plan != state.users_plan.text:
        try:
            state.users_plan = state.format.parse(event.plan, state.plan)
        except RalphError as error:
            problems.append(str(error))
        else:
            _obey_plan(state, state.plan)
    for problem in problems:
        if (text := f"Going on with what was last read. {problem}") not in state.run.notices:
            effects.append(notice("file.unreadable", text))
    return effects


def _follow(state: State, moved: events.Moved) -> None:
    """Undelivered work is checked and committed again, on top of the user's commits."""
    work, backlog = state.work, state.work.backlog
    kept, again = backlog.accepted[: moved.kept], backlog.accepted[moved.kept :]
    work.backlog = replace(backlog, delivered=moved.delivered, tip=moved.tip, accepted=kept)
    if state.lacking and moved.delivered != backlog.delivered:
        state.lacking = replace(state.lacking, tree=moved.delivered.tree)
    in_hand, work.jobs = work.jobs, {}
    for each in again:
        attempt = replace(each.attempt, hook_runs=0, hooks_passed=False)
        state.put(each.job, stage=Checking(attempt), again=True)
        state.note(each.job.task, each.job.kind, state=Working(), commits=())
    work.jobs |= in_hand
    state.delivery_due = bool(kept)
    state.update_plan()


def _obey_plan(state: State, before: Plan) -> None:
    """A job whose task the user has rewritten takes on the new words."""
    state.update_plan()
    for job in state.jobs:
        old, task = find(before, job.task.key) or job.task, find(state.plan, job.task.key)
        if task and _asks(task) != _asks(old):
            state.put(job, task=task, reworded=True, proved=None)


def _asks(task: Task) -> object:
    return task.title, task.criteria, task.verify, task.detail.replace("[x]", "[ ]").split()


def deliver(state: State) -> Effects | None:
    if not state.delivery_due:
        return None
    state.delivery_due = False
    asked = state.rules.only_deliver or not state.run.worktree
    return [Deliver(state.work.backlog, state.plan, asked)]


def delivered(state: State, action: Deliver, event: events.Delivered) -> Effects:
    run, backlog = state.run, action.backlog
    run.plan_file = backlog.edits.moved_to or run.plan_file
    if backlog.edits.moved_to and "plan_file" in run.flags:
        run.flags = run.flags | {"plan_file": run.plan_file}
    state.users_plan = state.format.with_edits(state.users_plan, backlog.edits)
    state.work.backlog = replace(
        backlog,
        plan_file=run.plan_file,
        delivered=replace(backlog.tip, tree=event.tree),
        accepted=(),
        ignored=tuple(sorted(backlog.all_ignored)),
        branches={},
    )
    run.copies, run.undelivered, state.delivery_obstacle = event.copies or run.copies, None, ""
    state.lacking = event.lacking
    if not backlog.branches:
        return []
    return [
        Log("success", "work.delivered", f"Delivered {counted(len(backlog.accepted), 'task')}.")
    ]


def not_delivered(state: State, action: Deliver, event: events.NotDelivered) -> Effects:
    backlog = state.work.backlog = replace(action.backlog, branches=event.branches)
    state.lacking = event.lacking
    is_news, state.delivery_obstacle = event.obstacle != state.delivery_obstacle, event.obstacle
    if not (event.obstacle and is_news and state.started):
        return []
    where = f" The work is on {backlog.branch}." if backlog.branch else ""
    return [Log("warning", "work.undelivered", f"Not delivered yet: {event.obstacle}.{where}")]

"""From a candidate to a verdict: on top of the tip, through the checks, and on to a commit.

Jobs that are ready together are checked as one tree, and one by one if that fails.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ralph_supervisor.core import accepting, events, feedback
from ralph_supervisor.core.accepting import send_back
from ralph_supervisor.core.checks import (
    Check,
    CheckResult,
    Report,
    as_counted,
    brought_in,
    emptied,
    fingerprint,
    still_to_run,
)
from ralph_supervisor.core.effects import Effects, Log, Merge, RunChecks
from ralph_supervisor.core.following import leaving_out
from ralph_supervisor.core.rails import breaker
from ralph_supervisor.core.state import State
from ralph_supervisor.core.verdict import (
    Accept,
    Doubt,
    Facts,
    Park,
    Reject,
    Verdict,
    decide,
    reject,
    within_limits,
)
from ralph_supervisor.core.work import Attempt, Change, Checking, Job, Ready, Reviewing
from ralph_supervisor.plans.queries import with_descendants


def judge_next(state: State) -> Effects | None:
    """One suite runs at a time, as two may not be able to."""
    if any(isinstance(action, RunChecks) for action in state.busy.values()):
        return None
    if not (batch := _batch(state)) or not (agent := state.free_agent(batch[-1].agent)):
        return None
    tip = state.work.backlog.tip.tree
    if _in_a_row(batch, tip) != batch:
        return [Merge(tip, {job.id: job.change for job in batch})]
    last, change = batch[-1], Change(tip, batch[-1].change.tree)
    if (report := state.reports.get(change.tree)) is None:
        return [run_checks(state, agent, last.id, change)]
    if state.baseline.tree != tip and (report.failing or emptied(state.baseline, report)):
        return [run_checks(state, agent, 0, Change(tip, tip))]
    commands = [command for job in batch for command in _verify_commands(state, job)]
    if checks := still_to_run(report, state.baseline, commands):
        return [run_checks(state, agent, last.id, change, checks)]
    failures = brought_in(state.baseline.results, report.results)
    failures = failures or [each for each in report.of_commands(commands) if each.failing]
    if len(batch) > 1 and (failures or emptied(state.baseline, report)):
        for job in batch:
            state.put(job, stage=replace(_stage(job), alone=True))
        return []
    for job in batch:
        if failures or not _stage(job).attempt.approved:
            return _judge(state, job, report, failures)
    return accepting.commit(state, batch, agent)


def _stage(job: Job) -> Checking:
    assert isinstance(job.stage, Checking)
    return job.stage


def _batch(state: State) -> list[Job]:
    """The next job to judge, and those that can be checked together with it."""
    queue = []
    for job in state.jobs:
        if isinstance(job.stage, Checking):
            queue.append(job)
        elif job.again:
            break  # those after it may build on it
    if not queue or not _can_join(state, queue[0]):
        return queue[:1]
    batch = [job for job in queue if _can_join(state, job)]
    row = _in_a_row(batch, state.work.backlog.tip.tree)
    while row and row[-1].change.tree not in state.reports:
        row.pop()
    return row or batch  # what has been checked does not wait for latecomers


def _can_join(state: State, job: Job) -> bool:
    """Only if nothing but the checks stands between it and its commit."""
    stage = _stage(job)
    attempt = stage.attempt
    plain = attempt.claimed and attempt.worked and not (attempt.weakened or attempt.conflicted)
    return not stage.alone and (attempt.approved or (plain and not state.rules.review))


def _in_a_row(jobs: Sequence[Job], tree: str) -> list[Job]:
    """As many of the first as each start where the one before ends."""
    row = []
    for job in jobs:
        if job.change.base != tree:
            break
        row.append(job)
        tree = job.change.tree
    return row


def _verify_commands(state: State, job: Job) -> list[str]:
    """Of the task, its ticked steps and any other task that it claims."""
    attempt = _stage(job).attempt
    ticked = {key for key, _ in (job.edits + attempt.ticks).ticks} if attempt.claimed else set()
    tasks = (task for task in with_descendants(state.plan, ticked) if task.key in ticked)
    return list(dict.fromkeys(task.verify for task in tasks if task.verify))


def run_checks(
    state: State, agent: int, job: int, change: Change, checks: tuple[Check, ...] = ()
) -> RunChecks:
    """Without `checks`, the whole suite. A check that has once run stays in it."""
    since, state.undo_since = state.undo_since, None
    return RunChecks(
        agent=agent,
        job=job,
        heads=state.work.backlog.tip.heads,
        change=change,
        checks=checks or tuple(each.check for each in state.baseline.results if each.present),
        whole=not checks,
        left_out=state.left_out,
        undo_since=since,
    )


def checked(state: State, action: RunChecks, event: events.Checked) -> Effects:
    run, baseline, tree = state.run, state.baseline, action.change.tree
    seconds = sum(result.seconds for result in event.results)
    run.time_spent = replace(run.time_spent, checks=run.time_spent.checks + seconds)
    # Of a typecheck or lint that was not installed at the start, its first run decides.
    new = {old.check for old in baseline.results if not old.present and old.check.kind != "tests"}
    left_out = tuple(each.check for each in event.results if each.failing and each.check in new)
    state.left_out += left_out
    results = [as_counted(each, baseline) for each in event.results if each.check not in left_out]
    report = Report() if action.whole else state.reports.get(tree, Report())
    job = state.work.jobs.get(action.job)
    if job and job.change.tree == tree:  # only a job's commit can take in what they refreshed
        tree = state.put(job, change=Change(job.change.base, event.tree)).change.tree
    report = replace(report.with_results(results), tree=tree)
    backlog = state.work.backlog
    in_use = {backlog.tip.tree, *(job.change.tree for job in state.jobs)}
    in_use |= {state.lacking.tree} if state.lacking else set()
    state.reports = {key: each for key, each in state.reports.items() if key in in_use}
    state.reports |= {tree: report}
    if not action.job and tree == backlog.tip.tree:
        state.baseline = report
    return [leaving_out(check.command) for check in left_out]


def update_ready(state: State) -> Effects | None:
    """A job's next call starts from all that has been accepted meanwhile."""
    tip = state.work.backlog.tip.tree
    for job in state.jobs:
        if isinstance(job.stage, Ready) and job.change.base != tip:
            return [Merge(tip, {job.id: job.change})]
    return None


def merged(state: State, action: Merge, event: events.Merged) -> Effects:
    effects = Effects()
    for job in (state.work.jobs[number] for number in action.changes.keys() - event.changes.keys()):
        state.put(job, stage=replace(_stage(job), alone=True))
    for number, change in event.changes.items():
        job = state.put(state.work.jobs[number], change=change)
        if conflict := event.conflicts.get(number):
            effects += on_conflict(state, job, conflict)
    return effects


def on_conflict(state: State, job: Job, conflict: events.Conflict) -> Effects:
    tally = state.record(job.task).tally
    tally = replace(tally, calls=tally.calls + isinstance(job.stage, Checking))
    state.note(job.task, job.kind, tally=tally, feedback=feedback.on_conflict(conflict))
    return send_back(state, state.put(job, lost_part=True), within_limits(tally, Reject()))


def _judge(state: State, job: Job, report: Report, failures: list[CheckResult]) -> Effects:
    stage, record = _stage(job), state.record(job.task, job.kind)
    attempt = stage.attempt
    unmet = {result.check.command for result in failures} - {job.task.verify}
    if any(task.verify in unmet for task in attempt.others):
        return _without_others(state, job, unmet, failures)
    gone = [
        f"`{check.command}` no longer checks anything." for check in emptied(state.baseline, report)
    ]
    attempt = replace(attempt, weakened=tuple(dict.fromkeys([*attempt.weakened, *gone])))
    if attempt.approved:
        tally, verdict = reject(record.tally)
    else:
        tally, verdict = decide(record.tally, _facts(state, job, attempt, report, failures))
    broke_suite = bool(failures) and failures[0].check.kind != "verify"
    if isinstance(verdict, Park) and broke_suite and attempt.claimed and not stage.second_look:
        # Before it is given up, see whether the checks now fail without it too.
        state.put(job, stage=replace(stage, alone=True, second_look=True))
        state.baseline, state.undo_since = replace(state.baseline, tree=""), job.since
        return []
    checks = (*report.results, *report.of_commands(_verify_commands(state, job)))
    told = feedback.on_verdict(verdict, attempt, failures)
    state.note(job.task, job.kind, tally=tally, feedback=told, checks=checks)
    if job.kind == "closing" and not attempt.approved:
        is_idle = isinstance(verdict, Accept) and not attempt.worked
        state.run.closing_calls_left = 0 if is_idle else state.run.closing_calls_left - 1
    effects, verdict = _move_breaker(state, job, verdict, failures)
    if not isinstance(verdict, Accept):
        return effects + send_back(state, job, verdict)
    flags = feedback.flags(job.kind, attempt, stage.second_look)
    state.note(job.task, job.kind, flags=tuple(dict.fromkeys([*record.flags, *flags])))
    attempt = replace(attempt, approved=True)
    needs_review = state.rules.review and job.kind == "task"
    state.put(job, stage=Reviewing(attempt) if needs_review else replace(stage, attempt=attempt))
    return effects


def _without_others(
    state: State, job: Job, unmet: set[str], failures: list[CheckResult]
) -> Effects:
    """The tasks that it claimed besides its own get their own calls."""
    stage = _stage(job)
    others = {task.key for task in stage.attempt.others}
    for task in stage.attempt.others:
        told = feedback.failures(failures) if task.verify in unmet else ""
        state.note(task, feedback=told, excused=True)
    own = tuple(tick for tick in stage.attempt.ticks.ticks if tick[0] not in others)
    attempt = replace(stage.attempt, others=(), ticks=replace(stage.attempt.ticks, ticks=own))
    state.put(job, stage=replace(stage, attempt=attempt))
    return []


def _facts(
    state: State, job: Job, attempt: Attempt, report: Report, failures: list[CheckResult]
) -> Facts:
    record = state.record(job.task)
    failure, signal = bool(failures or attempt.conflicted), attempt.claim.exit_signal
    doubts: list[Doubt] = []
    match job.kind:
        case "task":
            claimed = attempt.claimed
            if not attempt.worked and not record.excused:
                doubts.append("no_change")
        case "repair":
            failure = failure or bool(report.failing)
            fewer = _count(report.results) < _count(record.checks or state.baseline.results)
            claimed = not failure or ((signal or attempt.claim.task_done) and not fewer)
        case "prompt":
            claimed = (signal or (attempt.worked and not failure)) and not attempt.blocked
        case "closing":
            claimed = not attempt.blocked or not attempt.worked
    if attempt.weakened:
        doubts.append("weakened")
    return Facts(
        claimed=claimed,
        failure=failure,
        doubts=tuple(doubts),
        step_ticked=attempt.new_steps,
        blocked=(attempt.claim.words or "it gave no reason") if attempt.blocked else None,
        cut_short=attempt.cut_short,
    )


def _count(results: Sequence[CheckResult]) -> int:
    return sum(len(result.failures) or 1 for result in results if result.failing)


def _move_breaker(
    state: State, job: Job, verdict: Verdict, failures: list[CheckResult]
) -> tuple[Effects, Verdict]:
    """A breaker that is not closed after the call parks the task, unless that is accepted."""
    attempt, before = _stage(job).attempt, state.memory.breaker
    if attempt.cut_short or attempt.approved or job.kind == "closing":
        return [], verdict
    accepted = isinstance(verdict, Accept)
    error = "\n".join(f"{each.check.command}\n{each.excerpt}" for each in failures) or attempt.error
    call = breaker.Call(
        progress=attempt.progress or (accepted and job.kind == "task"),
        error=fingerprint(error) if error and not accepted else "",
        output_size=attempt.output_size,
    )
    after = state.memory.breaker = breaker.after_call(before, call, state.now, state.rules.breaker)
    was_closed, effects = isinstance(before, breaker.Closed), Effects()
    if isinstance(after, breaker.Closed):
        closed = Log("success", "breaker.closed", "The circuit breaker is OK again.", job.agent)
        return [] if was_closed else [closed], verdict
    reason = "its one call while the circuit breaker was testing did not go well"
    if was_closed:
        reason, opened = after.reason, f"The circuit breaker tripped: {after.reason}."
        effects.append(Log("warning", "breaker.opened", opened, job.agent))
    return effects, verdict if isinstance(verdict, Accept | Park) else Park(reason)

"""From a candidate to a verdict: on top of the tip, through the checks, and on to a commit.

Jobs that are ready together are checked as one tree, and in halves if that fails.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ralph_supervisor.core import accepting, checking, events, feedback, review, second_looks
from ralph_supervisor.core.accepting import send_back
from ralph_supervisor.core.checks import (
    CheckResult,
    Report,
    brought_in,
    emptied,
    fingerprint,
)
from ralph_supervisor.core.effects import Effects, Log, Merge, Prove, RunChecks
from ralph_supervisor.core.proof import lost_tests
from ralph_supervisor.core.rails import breaker
from ralph_supervisor.core.state import State
from ralph_supervisor.core.verdict import (
    Accept,
    CarryOn,
    Facts,
    Park,
    Question,
    Reject,
    Topic,
    Verdict,
    decide,
    reject,
    within_limits,
)
from ralph_supervisor.core.work import Attempt, Change, Checking, Job, Ready, Reviewing, Unreviewed
from ralph_supervisor.plans.queries import with_descendants


def judge_next(state: State) -> Effects | None:
    """One suite runs at a time, as two may not be able to."""
    if any(isinstance(action, RunChecks | Prove) for action in state.busy.values()):
        return None
    if not (batch := _batch(state)) or not (agent := _checkout_for(state, batch)):
        return None
    tip, baseline = state.work.backlog.tip.tree, state.baseline
    if _in_a_row(batch, tip) != batch:
        return [Merge(tip, {job.id: job.change for job in batch})]
    change = Change(tip, batch[-1].change.tree)
    if (report := state.reports.get(change.tree)) is None:
        return [checking.whole_suite(state, agent, change, batch)]
    if baseline.tree != tip and (report.failing or not all(_attempt(j).approved for j in batch)):
        return [checking.whole_suite(state, agent, Change(tip, tip))]
    commands = [command for job in batch for command in _verify_commands(state, job)]
    if action := _more_checks(state, agent, batch[-1].id, change, report, commands):
        return [action]
    failures = brought_in(baseline.results, report.results)
    failures = failures or [each for each in report.of_commands(commands) if each.failing]
    if len(batch) > 1 and (failures or _checks_less(baseline, report)):
        for job in batch:
            state.put(job, stage=replace(_stage(job), among=len(batch) // 2))
        return []
    if failures and (action := _look_without(state, agent, batch[0], report)):
        return [action]
    for job in batch:
        if not failures and _awaits_proof(state, job, report):
            return [_prove(state, agent, job, report)]
        if failures or not _attempt(job).approved:
            return _judge(state, job, report, failures)
        if _attempt(job).to_review:
            state.put(job, stage=Reviewing(_attempt(job)))
            return []
    return accepting.commit(state, batch, agent)


def _checkout_for(state: State, batch: list[Job]) -> int | None:
    at_home = [job for job in batch if not state.has_freed_its_agent(job)]
    return state.free_agent(at_home[-1].agent) if at_home else state.rules.agents + 1


def _more_checks(
    state: State, agent: int, job: int, change: Change, report: Report, commands: list[str]
) -> RunChecks | None:
    """Old failures and new ones are confirmed. Verify commands wait for the suite to pass."""
    if change and (
        old := checking.unconfirmed(state, second_looks.excusing(state.baseline, report))
    ):
        action = checking.some_checks(state, agent, 0, Change(change.base, change.base), old)
        if _stage(last := state.work.jobs[job]).looks != 1:
            return action
        # They have just failed without it too, which its changes to ignored files may explain.
        state.put(last, stage=replace(_stage(last), looks=2))
        return replace(action, undo_since=last.since)
    if failures := brought_in(state.baseline.results, report.results):
        again = second_looks.unsure(report, failures, state.flaky)
        return checking.some_checks(state, agent, job, change, again) if again else None
    wanted = checking.unverified(report, commands, state.flaky)
    return checking.some_checks(state, agent, job, change, wanted) if wanted else None


def _look_without(state: State, agent: int, job: Job, report: Report) -> RunChecks | None:
    """Before a task is blamed, see whether those tests now fail without it too."""
    stage, again = _stage(job), second_looks.passed_before(state.baseline, report)
    if stage.looks or not (again and stage.attempt.claimed):
        return None
    state.put(job, stage=replace(stage, among=1, looks=1))
    return checking.some_checks(state, agent, 0, Change(job.change.base, job.change.base), again)


def _checks_less(baseline: Report, report: Report) -> bool:
    earlier = {result.check: result for result in baseline.results}
    pairs = ((earlier[now.check], now) for now in report.results if now.check in earlier)
    return bool(emptied(baseline, report)) or any(any(lost_tests(*pair)) for pair in pairs)


def _awaits_proof(state: State, job: Job, report: Report) -> bool:
    attempt = _attempt(job)
    is_claimed = attempt.claimed or job.kind != "task"
    is_tested = any(
        r.present and r.check.kind in ("tests", "verify")
        for r in (*report.results, *report.verified)
    )
    is_sound = attempt.worked and not attempt.conflicted and not attempt.approved
    return attempt.findings is None and is_claimed and is_tested and is_sound


def _prove(state: State, agent: int, job: Job, report: Report) -> Prove:
    return Prove(
        agent=agent,
        job=job.id,
        heads=state.work.backlog.tip.heads,
        change=job.change,
        before=state.baseline.results,
        after=(*report.of_commands(_verify_commands(state, job, others=False)), *report.results),
        flaky=state.flaky,
        wants_proof=job.kind != "closing",
    )


def proved(state: State, action: Prove, event: events.Proved) -> Effects:
    job, spent = state.work.jobs[action.job], state.run.time_spent
    state.run.time_spent = replace(spent, checks=spent.checks + event.seconds)
    stage = replace(_stage(job), attempt=replace(_attempt(job), findings=event.findings))
    state.put(job, stage=stage, proved=(job.change, event.findings))
    return []


def _attempt(job: Job) -> Attempt:
    return _stage(job).attempt


def _stage(job: Job) -> Checking:
    assert isinstance(job.stage, Checking)
    return job.stage


def _batch(state: State) -> list[Job]:
    """The next job to judge, and those that can be checked together with it."""
    queue = []
    for job in state.jobs:
        if isinstance(job.stage, Checking):
            queue.append(job)
        elif job.again and not isinstance(job.stage, Unreviewed):
            break  # those after it may build on it
    if not queue or not _can_join(state, queue[0]):
        return queue[:1]
    batch = [job for job in queue if _can_join(state, job)][: _stage(queue[0]).among]
    row = _in_a_row(batch, state.work.backlog.tip.tree)
    while row and row[-1].change.tree not in state.reports:
        row.pop()
    return row or batch  # what has been checked does not wait for latecomers


def _can_join(state: State, job: Job) -> bool:
    """Only if nothing but the checks stands between it and its commit."""
    stage = _stage(job)
    attempt = stage.attempt
    plain = attempt.claimed and attempt.worked and not (attempt.weakened or attempt.conflicted)
    return stage.among > 1 and (attempt.approved or (plain and state.rules.review != "all"))


def _in_a_row(jobs: Sequence[Job], tree: str) -> list[Job]:
    """As many of the first as each start where the one before ends."""
    row = []
    for job in jobs:
        if job.change.base != tree:
            break
        row.append(job)
        tree = job.change.tree
    return row


def _verify_commands(state: State, job: Job, others: bool = True) -> list[str]:
    """Of the task, its ticked steps and any other task that it claims."""
    attempt = _stage(job).attempt
    ticked = {key for key, _ in (job.edits + attempt.ticks).ticks} if attempt.claimed else set()
    ticked -= set() if others else {task.key for task in attempt.others}
    tasks = (task for task in with_descendants(state.plan, ticked) if task.key in ticked)
    return list(dict.fromkeys(task.verify for task in tasks if task.verify))


def update_ready(state: State) -> Effects | None:
    """A job's next call starts from all that has been accepted meanwhile."""
    tip = state.work.backlog.tip.tree
    for job in state.jobs:
        if isinstance(job.stage, Ready) and job.change.base != tip and not state.is_waiting(job):
            return [Merge(tip, {job.id: job.change})]
    return None


def merged(state: State, action: Merge, event: events.Merged) -> Effects:
    effects = Effects()
    for job in (state.work.jobs[number] for number in action.changes.keys() - event.changes.keys()):
        state.put(job, stage=replace(_stage(job), among=1))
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
    if undone := [task for task in attempt.others if task.verify in unmet]:
        for task in undone:
            state.note(task, feedback=feedback.failures(failures))
        state.put(
            job, stage=replace(stage, attempt=accepting.without_others(state, attempt, undone))
        )
        return []
    gone = [
        f"`{check.command}` no longer checks anything." for check in emptied(state.baseline, report)
    ]
    attempt = replace(attempt, weakened=tuple(dict.fromkeys([*attempt.weakened, *gone])))
    if attempt.approved:
        tally, verdict = reject(record.tally)
    else:
        tally, verdict = decide(record.tally, _facts(state, job, attempt, report, failures))
    checks = tuple(
        r.brief for r in (*report.results, *report.of_commands(_verify_commands(state, job)))
    )
    told = feedback.on_verdict(verdict, attempt, failures, put_back=stage.looks == 2)
    state.note(job.task, job.kind, tally=tally, feedback=told, checks=checks)
    goes_on = isinstance(verdict, Accept) or (isinstance(verdict, CarryOn) and attempt.progress)
    has_stalled = not (goes_on or attempt.cut_short or attempt.approved)
    if has_stalled and job.is_early and not isinstance(verdict, Question):
        state.note(job.task, job.kind, tally=record.tally)
        return accepting.try_later(state, job)
    if job.kind == "closing" and not attempt.approved:
        is_idle = isinstance(verdict, Accept) and not attempt.worked
        state.run.closing_calls_left = 0 if is_idle else state.run.closing_calls_left - 1
    effects, verdict = _move_breaker(state, job, verdict, failures)
    if not isinstance(verdict, Accept):
        state.note(job.task, job.kind, tally=replace(tally, rung=tally.rung + has_stalled))
        return effects + send_back(state, job, verdict)
    flags = feedback.flags(job, attempt, is_environment=stage.looks == 2)
    attempt = replace(
        attempt, approved=True, flags=flags, to_review=review.subjects(state, job, attempt)
    )
    state.put(job, stage=replace(stage, attempt=attempt))
    return effects


def _facts(
    state: State, job: Job, attempt: Attempt, report: Report, failures: list[CheckResult]
) -> Facts:
    record = state.record(job.task)
    failure, signal = bool(failures or attempt.conflicted), attempt.claim.exit_signal
    doubts: list[Topic] = []
    match job.kind:
        case "task":
            claimed = attempt.claimed
            if attempt.is_bare:
                doubts.append("no_change")
        case "repair":
            failure = failure or bool(report.failing)
            fewer = _count(report.results) < _count(record.checks or state.baseline.results)
            claimed = not failure or ((signal or attempt.claim.task_done) and not fewer)
            claimed &= not (attempt.blocked and attempt.worked)
        case "prompt":
            claimed = (signal or (attempt.worked and not failure)) and not attempt.blocked
        case "closing":
            claimed = not attempt.blocked or not attempt.worked
    if feedback.unexplained(attempt.doubts, job.test_changes):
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

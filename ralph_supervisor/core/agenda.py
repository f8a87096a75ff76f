"""What there is to do next, how long to wait for it, and when the run is over."""

from datetime import timedelta

from ralph_supervisor.core import checking, events, feedback, limits
from ralph_supervisor.core.accepting import enter_parked, send_back
from ralph_supervisor.core.checks import brought_in
from ralph_supervisor.core.effects import (
    Alarm,
    Call,
    Effects,
    Log,
    Notify,
    Prove,
    RunChecks,
    notice,
)
from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.prompt import EXTRAS
from ralph_supervisor.core.rails import breaker, exit_gate
from ralph_supervisor.core.rails.permit import Wait
from ralph_supervisor.core.records import Kind, Parked, Paused, Waiting, Working
from ralph_supervisor.core.state import State
from ralph_supervisor.core.verdict import BLOCKED, Park, Reject, reject
from ralph_supervisor.core.work import Change, Checking, Job, Parking, Ready, Reviewing, Unreviewed
from ralph_supervisor.plans.model import Edits, Mark, Task
from ralph_supervisor.plans.queries import assignable, find, is_owed, unread_notice
from ralph_supervisor.text import counted, duration, listed

_SKIPPED = "skipped with `ralph skip`"
_FINISHED = End(Reason.PLAN_COMPLETE, "The plan is finished.")
_WORTH_WAITING = timedelta(minutes=2)  # for a call that a finished plan can do without
_LONG_WAIT = timedelta(minutes=15)  # worth a notification
_LOOK_AGAIN = timedelta(seconds=2)

Wanted = tuple[Task, Kind]


def let_go(state: State) -> Effects | None:
    """Of what the user has skipped, ticked, removed or rewritten."""
    at_work = {a.job for a in state.busy.values() if isinstance(a, Call | RunChecks | Prove)}
    for job in state.jobs:
        if job.id in at_work or not isinstance(
            job.stage, Ready | Checking | Reviewing | Unreviewed
        ):
            continue
        if job.task.key in state.skips:
            return send_back(state, job, Park(_SKIPPED))
        if job.kind != "task" or (job.again and not isinstance(job.stage, Ready)):
            continue
        task = find(state.plan, job.task.key)
        if not (task and is_owed(task) and task.mark == Mark.OPEN):
            effects = send_back(state, job, Park(""))
            state.put(job, stage=Parking("it is no longer open in your plan", holds=False))
            return effects
        if job.reworded and not isinstance(job.stage, Ready):
            state.note(job.task, feedback=feedback.REWORDED, excused=True)
            return send_back(state, job, Reject())
    for key in sorted(state.skips - {job.task.key for job in state.jobs}):
        state.skips -= {key}
        if (task := find(state.plan, key)) and is_owed(task):
            return enter_parked(state, task, "task", Parked(_SKIPPED))
    return None


def last_look(state: State) -> Effects | None:
    """With no task left, the checks and each verify command must hold of the result itself."""
    if state.busy or state.work.jobs or state.run.tasks.open_required:
        return None
    tip = state.work.backlog.tip.tree
    if (report := state.reports.get(tip)) is None or report.is_partial:
        return [checking.whole_suite(state, 1, Change(tip, tip))]
    state.baseline = report
    done = [task for task in state.plan.tasks if task.mark == Mark.DONE and task.verify]
    commands = list(dict.fromkeys(task.verify for task in done))
    if wanted := checking.unconfirmed(state, report.failing) or checking.unverified(
        report, commands, state.flaky
    ):
        return [checking.some_checks(state, 1, 0, Change(tip, tip), wanted)]
    failing = {each.check.command: each for each in report.of_commands(commands) if each.failing}
    if broken := [task for task in done if task.verify in failing]:
        told = {task: feedback.on_reopening(failing[task.verify]) for task in broken}
        return [effect for task in broken for effect in _reopen(state, task, told[task])]
    if state.lacking:
        theirs = Change(state.lacking.tree, state.lacking.tree)
        if (report := state.reports.get(theirs.tree)) is None:
            return [checking.whole_suite(state, 1, theirs)]
        if wanted := checking.unverified(report, commands, state.flaky):
            return [checking.some_checks(state, 1, 0, theirs, wanted)]
    return None


def _reopen(state: State, task: Task, told: str) -> Effects:
    tally, verdict = reject(state.record(task).tally)
    state.note(task, state=Working(), tally=tally, feedback=told)
    state.work.edits += Edits(unticks=(task.key,))
    state.update_plan()
    effects: Effects = [
        notice("task.reopened", f"Reopened: {task.name}. Its verify command fails now.")
    ]
    if isinstance(verdict, Park):
        effects += enter_parked(state, task, "task", Parked(verdict.reason))
    return effects


def go_on(state: State) -> Effects | None:
    """Being finished comes before any wait and any cap."""
    in_review = any(isinstance(job.stage, Reviewing) for job in state.jobs)
    wanted, hold = _wanted(state), limits.clearance(state)
    if in_review and isinstance(hold, End):  # reviews go on past --max-iterations
        wanted, hold = None, limits.clearance(state, review=True)
    if isinstance(wanted, End):
        return _end(state, wanted)
    if not hold:
        agent = state.free_agent(0)
        return _assign(state, *wanted, agent) if wanted and agent else None
    if state.busy:
        is_awaited = wanted or any(isinstance(j.stage, Ready | Reviewing) for j in state.jobs)
        return _alarm(state, hold) if is_awaited and isinstance(hold, Wait) else None
    brief = isinstance(hold, Wait) and hold.until - state.now <= _WORTH_WAITING
    if wanted and wanted[1] == "closing" and not brief:
        return _end(state, _FINISHED)
    return _end(state, hold) if isinstance(hold, End) else _wait(state, hold)


def _wanted(state: State) -> Wanted | End | None:
    """None while the jobs in hand are all that can be done."""
    jobs = [job for job in state.jobs if not isinstance(job.stage, Unreviewed)]
    held = [*state.parked, *(job.task.key for job in state.unreviewed)]
    is_open = isinstance(state.memory.breaker, breaker.Open)
    at_work = sum(not state.is_waiting(job) for job in jobs)
    has_room = at_work < state.rules.agents and len(jobs) < 2 * state.rules.agents
    has_room &= not any(job.again for job in jobs)
    if has_room and not is_open:
        task = assignable(state.plan, held, {job.task.key for job in jobs})
        if task and all(job.kind == "task" for job in jobs):
            return task, "task"
    if state.busy or (jobs and not is_open) or any(isinstance(j.stage, Reviewing) for j in jobs):
        return None
    return _stuck(state) if jobs or state.run.tasks.open_required else _finishing(state)


def _finishing(state: State) -> Wanted | End:
    run, checks_pass = state.run, state.baseline.passing
    if state.plan.unread and run.tasks.total:
        return End(
            Reason.TASKS_PARKED, f"The plan may not be finished. {unread_notice(state.plan)}"
        )
    if exit_gate.opens(run.claim, 0, checks_pass):
        return End(Reason.PROJECT_COMPLETE, "The plan is finished, and the agent agrees.")
    only_checks_left = run.claim.exit_signal and checks_pass is False
    if (run.from_prompt or not run.tasks.total) and not only_checks_left:
        return _extra(state, "prompt") or _stuck(state)
    if checks_pass is False:
        commands = listed([f"`{result.check.command}`" for result in state.baseline.failing])
        failing = End(Reason.CHECKS_FAILING, f"Every task is ticked, but {commands} still fails.")
        return _extra(state, "repair") or failing
    if exit_gate.wants_closing_call(run.claim, run.loop_count, run.closing_calls_left):
        return _extra(state, "closing") or _FINISHED
    return _FINISHED


def _extra(state: State, kind: Kind) -> Wanted | None:
    is_open = isinstance(state.memory.breaker, breaker.Open)
    return None if is_open or EXTRAS[kind].key in state.parked else (EXTRAS[kind], kind)


def _stuck(state: State) -> End:
    if waiting := state.unreviewed:
        unreviewed = (
            f"{counted(len(waiting), 'task')} could not be reviewed, and will be at the next start."
        )
        hold = limits.clearance(state, review=True)
        return hold if isinstance(hold, End) else End(Reason.TASKS_PARKED, unreviewed)
    tripped, states = state.memory.breaker, (record.state for record in state.records.values())
    only_blocked = all(
        each.reason.startswith(BLOCKED) for each in states if isinstance(each, Parked)
    )
    untried = assignable(state.plan, state.parked)
    if not isinstance(tripped, breaker.Closed) and (untried or not only_blocked):
        return End(Reason.CIRCUIT_OPEN, f"The circuit breaker has tripped: {tripped.reason}.")
    left = counted(state.run.tasks.open_required or 1, "task")
    return End(Reason.TASKS_PARKED, f"All that is left ({left}) is parked or blocked.")


def _assign(state: State, task: Task, kind: Kind, agent: int) -> Effects:
    work, tip = state.work, state.work.backlog.tip.tree
    work.last_job += 1
    change, work.notes = work.notes or Change(tip, tip), None
    state.put(
        Job(id=work.last_job, task=task, kind=kind, since=state.now, change=change, agent=agent)
    )
    state.note(task, kind, state=Working())
    return []


def wait_for_the_folder(state: State) -> Effects | None:
    """In place, there is nowhere else to work."""
    if state.stop or state.rules.only_deliver:
        return None if state.busy else _end(state, state.stop or _FINISHED)
    if state.alarm or state.busy:
        return None
    soon, phase = state.now + _LOOK_AGAIN, state.run.phase
    state.run.phase, state.alarm = Waiting(soon, state.obstacle), soon
    is_news = not isinstance(phase, Waiting) or phase.reason != state.obstacle
    return [Alarm(soon), *[Log("warning", "run.waiting", f"Waiting: {state.obstacle}.")] * is_news]


def _wait(state: State, hold: Wait | Paused) -> Effects | None:
    phase = Waiting(hold.until, hold.reason) if isinstance(hold, Wait) else hold
    if phase == state.run.phase:
        return _alarm(state, hold) if isinstance(hold, Wait) else None
    state.run.phase = phase
    if isinstance(hold, Paused):
        return [Log("info", "run.paused", "Paused. Carry on with `ralph resume`.")]
    left = hold.until - state.now
    until = f"{hold.until.astimezone():%H:%M:%S} ({duration(left.total_seconds())})"
    effects: Effects = [Log("info", "run.waiting", f"Waiting until {until}: {hold.reason}.")]
    if left >= _LONG_WAIT and hold.until != state.announced_wait:
        state.announced_wait = hold.until
        effects.append(Notify())
    return effects


def _alarm(state: State, hold: Wait) -> Effects | None:
    if state.alarm == hold.look_again:
        return None
    state.alarm = hold.look_again
    return [Alarm(hold.look_again)]


def rang(state: State, _: events.Rang) -> Effects:
    state.alarm, state.looked = None, False
    return []


def end_at_once(state: State) -> Effects | None:
    return _close(state, state.stop) if state.stop and state.at_once and not state.busy else None


def broke(state: State, event: events.Broke) -> Effects:
    state.busy = {}
    return _close(state, End(Reason.ERROR, event.message))


def _end(state: State, end: End) -> Effects:
    """After one more try at delivery, which may bring news of the user's commits."""
    run, backlog = state.run, state.work.backlog
    if backlog.accepted and not state.tried_last_delivery:
        state.delivery_due = state.tried_last_delivery = True
        return []
    tripped = state.memory.breaker
    if end.reason == Reason.CIRCUIT_OPEN and not isinstance(tripped, breaker.Closed):
        state.memory.breaker = breaker.left_open(tripped, state.now, state.rules.breaker)
    elif end.exit_code == 0 or end.reason == Reason.TASKS_PARKED:
        state.memory.breaker = breaker.Closed()
    if end.exit_code not in (0, 3):
        return _close(state, end)
    if backlog.accepted and (state.rules.only_deliver or not run.worktree):
        work = counted(len(backlog.accepted), "accepted task")
        end = End(Reason.UNDELIVERED, f"Ralph could not deliver {work}: {state.delivery_obstacle}.")
    elif state.lacking and not run.tasks.open_required:
        theirs = state.reports.get(state.lacking.tree, state.baseline)
        ours = (*state.baseline.results, *state.baseline.verified)
        if brought_in(ours, (*theirs.results, *theirs.verified)):
            lacking = f"The checks pass only with edits that you lack. {state.lacking.words}"
            end = End(Reason.UNDELIVERED, lacking)
    return _close(state, end)


def _close(state: State, end: End) -> Effects:
    state.run.phase = end
    return []

"""The three ways out of a verdict: back to the agent, into a commit, or onto a parked branch."""

from msgspec.structs import replace

from ralph_supervisor.core import effects as asks
from ralph_supervisor.core import events, feedback, limits
from ralph_supervisor.core.checks import Report
from ralph_supervisor.core.claim import Claim
from ralph_supervisor.core.effects import Effects, Log, Notify, notice
from ralph_supervisor.core.orders import retry_refused
from ralph_supervisor.core.records import Accepted, Caveats, Evidence, Kind, Parked
from ralph_supervisor.core.state import State, without
from ralph_supervisor.core.verdict import CarryOn, Park, Question, Reject, Tally, Verdict, reject
from ralph_supervisor.core.work import (
    AcceptedJob,
    Attempt,
    Change,
    Checking,
    Committing,
    Job,
    Parking,
    Ready,
    Reviewing,
    Snapshot,
    Unreviewed,
)
from ralph_supervisor.plans.model import Edits, Mark, Task
from ralph_supervisor.plans.queries import descendants, with_descendants
from ralph_supervisor.text import listed, one_line

_VERDICTS: dict[type, str] = {Reject: "rejected", Question: "questioned", Park: "parked"}
_MOST_HOOK_RUNS = 2  # a formatter that fails because it has changed a file passes the next time
_MOST_NAMED = 200


def send_back(state: State, job: Job, verdict: Verdict) -> Effects:
    effects, title = Effects(), job.task.name
    if isinstance(job.stage, Checking | Reviewing | Unreviewed | Committing):
        name = _VERDICTS.get(type(verdict), "unfinished")
        effects += limits.close(state, job.stage.attempt.call, name, job.agent)
    if isinstance(verdict, Park):
        state.put(job, stage=Parking(verdict.reason))
        return effects
    state.put(job, stage=Ready())
    if job.kind != "task" and not job.change and job.edits == Edits():
        state.remove(job)  # whether it is still needed is decided afresh
    if isinstance(verdict, CarryOn):
        return [*effects, Log("info", "task.unfinished", f"Not done yet: {title}", job.agent)]
    why = state.record(job.task).feedback.partition("\n")[0]
    return [*effects, Log("warning", "task.sent_back", f"Sent back: {title}. {why}", job.agent)]


def try_later(state: State, job: Job) -> Effects:
    """It may need what the tasks before it have yet to make, so this try does not count."""
    assert isinstance(job.stage, Checking)
    state.put(job, stage=Ready(waits=True))
    told = "\n\n".join([feedback.TOO_EARLY, state.record(job.task).feedback])
    state.note(job.task, feedback=told)
    later = Log(
        "info", "task.deferred", f"Trying again after the earlier tasks: {job.task.name}", job.agent
    )
    return [*limits.close(state, job.stage.attempt.call, "unfinished", job.agent), later]


def commit(state: State, batch: list[Job], agent: int) -> Effects:
    drafts, carried = [], state.work.edits
    for job in batch:
        assert isinstance(job.stage, Checking)
        attempt, edits = job.stage.attempt, carried + job.edits + job.stage.attempt.ticks
        if not job.checkpoint and (job.change or edits != Edits()):
            state.work.last_checkpoint += 1
            job = replace(job, checkpoint=state.work.last_checkpoint)
        state.put(job, stage=Committing(attempt))
        message, hooks = _message(job, attempt), not attempt.hooks_passed
        drafts.append(
            asks.Draft(
                job.id,
                job.change,
                job.task.name,
                message,
                edits,
                hooks,
                job.checkpoint,
                job.untracked,
            )
        )
        carried = Edits()
    backlog, plan = state.work.backlog, state.plan
    return [asks.Commit(agent=agent, backlog=backlog, drafts=tuple(drafts), plan=plan)]


def _message(job: Job, attempt: Attempt) -> str:
    task = job.task
    title = one_line(f"feat: {task.id} - {task.title}" if task.id else task.title)
    return attempt.claim.commit_message or "\n\n".join(job.messages) or title


def hooks_objected(state: State, action: asks.Commit, event: events.HooksObjected) -> Effects:
    """What they rewrote is checked again. What they refuse as it is goes back to the agent."""
    for draft in action.drafts:
        job = state.work.jobs[draft.job]
        assert isinstance(job.stage, Committing)
        state.put(job, stage=Checking(job.stage.attempt))
    job = state.work.jobs[event.job]
    assert isinstance(job.stage, Checking)
    attempt, rewrote = job.stage.attempt, event.tree != job.change.tree
    job = state.put(job, change=Change(job.change.base, event.tree))
    if not event.refusal or (rewrote and attempt.hook_runs + 1 < _MOST_HOOK_RUNS):
        claim = replace(attempt.claim, commit_message=event.message)
        attempt = replace(attempt, claim=claim, hook_runs=attempt.hook_runs + 1)
        state.put(job, stage=Checking(replace(attempt, hooks_passed=not event.refusal), among=1))
        return []
    record = state.record(job.task)
    tally, verdict = reject(record.tally)
    told, checks = feedback.on_hooks(event.refusal), (*record.checks, event.refusal)
    state.note(
        job.task, job.kind, tally=replace(tally, rung=tally.rung + 1), feedback=told, checks=checks
    )
    return send_back(state, job, verdict)


def committed(state: State, action: asks.Commit, event: events.Committed) -> Effects:
    """The one way to being accepted."""
    work, effects = state.work, Effects()
    tree = action.drafts[-1].change.tree
    report = state.baseline = state.reports[tree]
    accepted = list(work.backlog.accepted)
    for draft, made in zip(action.drafts, event.commits, strict=True):
        job = work.jobs[draft.job]
        assert isinstance(job.stage, Committing)
        attempt = job.stage.attempt
        state.remove(job)
        if job.checkpoint:
            job = replace(job, edits=work.edits + job.edits, reworded=False)
            accepted.append(AcceptedJob(job, attempt, made.heads, made.ignored))
            work.edits = Edits()
        effects += _accept(state, job, attempt, report, made.names)
    tip = Snapshot(event.commits[-1].heads, tree)
    work.backlog = replace(work.backlog, tip=tip, accepted=tuple(accepted))
    state.run.caveats = _with_caveats(state.run.caveats, event.caveats)
    state.delivery_due = bool(accepted)
    if state.run.refusals:
        limits.list_refusals(state)
    state.update_plan()
    for each in accepted[-len(action.drafts) :]:
        for step in descendants(state.plan, each.job.task.key):
            if step.mark == Mark.OPEN:
                state.note(step, excused=True)
    return effects


def _accept(
    state: State, job: Job, attempt: Attempt, report: Report, commits: tuple[str, ...]
) -> Effects:
    effects = limits.close(state, attempt.call, "accepted", job.agent)
    worker, memory = state.record(job.task, job.kind), state.memory
    verified = (each for each in worker.checks if each.check.kind == "verify")
    checks, found = (*(result.brief for result in report.results), *verified), attempt.found
    for task, kind in (
        (job.task, job.kind),
        *((other, "task") for other in attempt.outermost_others),
    ):
        old, is_own = state.record(task, kind), task is job.task
        level = _evidence(report, attempt) if is_own else "reviewed"
        why = found.why_none or ("It changes no code." if level != "unverified" else "No test ran.")
        flags = (
            *old.flags,
            *attempt.flags * is_own,
            *feedback.browser_flags(task, worker.used_browser),
        )
        record = state.note(
            task,
            kind,
            state=Accepted(level, job.checkpoint),
            tally=Tally() if kind == "prompt" else old.tally,  # each step is a task of its own
            feedback="",
            flags=tuple(dict.fromkeys(flags)),
            proof=found.proof * is_own,
            why_unproven=why * (not found.proof)
            if is_own
            else "It was done in another task's call.",
            commits=(*old.commits, *commits)[-_MOST_NAMED:],
            files=worker.files,
            checks=checks,
        )
        state.skips -= {task.key}
        memory.complaints = without(memory.complaints, task.key)
        memory.parked = without(memory.parked, task.key)
        if job.checkpoint:
            message = " ".join([f"Accepted ({level}): {record.title}.", *record.flags])
            effects.append(Log("success", "task.accepted", message, job.agent))
    return effects


def _evidence(report: Report, attempt: Attempt) -> Evidence:
    """A linter alone is not a test."""
    tests = (r for r in (*report.results, *report.verified) if r.check.kind in ("tests", "verify"))
    if attempt.reviewed or attempt.found.proof:
        return "reviewed" if attempt.reviewed else "proven"
    ran = any(r.status == "passed" or r.passed for r in tests)
    return "checked" if ran else "unverified"


def without_others(state: State, attempt: Attempt, tasks: list[Task]) -> Attempt:
    """Tasks that it claimed besides its own get their own calls."""
    family = {task.key for task in with_descendants(state.plan, [task.key for task in tasks])}
    for task in tasks:
        state.note(task, excused=True)
    ticks = tuple(tick for tick in attempt.ticks.ticks if tick[0] not in family)
    others = tuple(task for task in attempt.others if task.key not in family)
    return replace(attempt, others=others, ticks=replace(attempt.ticks, ticks=ticks))


def _with_caveats(known: Caveats, new: Caveats) -> Caveats:
    return known | {
        kind: tuple(dict.fromkeys(known.get(kind, ()) + paths))[:_MOST_NAMED]
        for kind, paths in new.items()
    }


def park(state: State) -> Effects | None:
    under_way = {action.job for action in state.busy.values() if isinstance(action, asks.Park)}
    for job in state.jobs:
        waits = isinstance(job.stage, Parking) and job.id not in under_way
        if waits and (agent := state.free_agent(job.agent)):
            title, tip = job.task.name, state.work.backlog.tip
            return [
                asks.Park(
                    agent=agent,
                    job=job.id,
                    title=title,
                    change=job.change,
                    since=job.since,
                    tip=tip,
                )
            ]
    return None


def parked(state: State, action: asks.Park, event: events.WorkParked) -> Effects:
    work, memory, job = state.work, state.memory, state.work.jobs[action.job]
    assert isinstance(job.stage, Parking)
    state.remove(job)
    state.run.copies = event.copies or state.run.copies
    memory.sessions = without(memory.sessions, job.agent)
    state.run.claim = Claim()  # what it said of this work no longer holds
    if job.stage.holds:
        work.notes, work.edits = event.notes or work.notes, work.edits + Edits(job.edits.additions)
    state.update_plan()
    where = ""
    if saved := event.saved:
        memory.parked = memory.parked | {job.task.key: saved}
        where = f" Its changes to {listed(saved.paths)} are on {saved.branch}."
    if not job.stage.holds:
        dropped = f"Dropped: {job.task.name} ({job.stage.reason}).{where}"
        return [notice("task.dropped", dropped, job.agent)] if saved else []
    result = Parked(one_line(job.stage.reason, 600), saved)
    effects = enter_parked(state, job.task, job.kind, result, where)
    for rule in state.run.allowed[job.rules_known :]:  # they came too late for its last call
        retry_refused(state, rule)
    return effects


def enter_parked(state: State, task: Task, kind: Kind, parked: Parked, where: str = "") -> Effects:
    state.note(task, kind, state=parked)
    state.skips -= {task.key}
    return [
        Log("warning", "task.parked", f"Parked: {task.name} ({parked.reason}).{where}"),
        Notify(),
    ]

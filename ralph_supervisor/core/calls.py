"""A job's call: what it is told, and what it brought."""

from datetime import datetime
from hashlib import sha256

from msgspec.structs import replace

from ralph_supervisor.core import events, feedback, limits, prompt, review
from ralph_supervisor.core.claim import Claim, read_claim
from ralph_supervisor.core.effects import Call, Effects, Log, StartReview, StartWork, notice
from ralph_supervisor.core.judging import on_conflict
from ralph_supervisor.core.outcome import Failed, Outcome, SessionLost, TimedOut
from ralph_supervisor.core.proposals import Proposal, read_proposal
from ralph_supervisor.core.rails.breaker import Open
from ralph_supervisor.core.rails.quota import is_on_overage
from ralph_supervisor.core.rails.session import Session, reason_to_leave
from ralph_supervisor.core.records import Accepted, Parked
from ralph_supervisor.core.state import State, without
from ralph_supervisor.core.verdict import MAX_OTHER_TICKS
from ralph_supervisor.core.work import Attempt, Calling, Candidate, Checking, Job, Ready
from ralph_supervisor.plans.model import Edits, Mark, Plan, Task
from ralph_supervisor.plans.queries import descendants, is_owed

_MOST_MESSAGES = 20


def start(state: State) -> Effects | None:
    job = next(
        (job for job in state.jobs if isinstance(job.stage, Ready) and not state.is_waiting(job)),
        None,
    )
    if not job or job.change.base != state.work.backlog.tip.tree:
        return None
    if isinstance(state.memory.breaker, Open) or limits.clearance(state):
        return None
    if not (agent := state.free_agent(job.agent)) or not limits.has_money(state):
        return None
    rung, rules = state.record(job.task).tally.rung, state.rules
    model, effort = (each[min(rung, len(each) - 1)] for each in (rules.models, rules.efforts))
    if any(other.agent == agent and state.has_freed_its_agent(other) for other in state.jobs):
        # The session knows of files that are not accepted yet.
        state.memory.sessions = without(state.memory.sessions, agent)
    effects = _leave_old_session(state, agent, model)
    budget, plan = limits.share(state), _plan_for(state, job)
    record = limits.book(state, job, agent)
    job = state.put(
        job,
        stage=Calling(record.id),
        agent=agent,
        reworded=False,
        is_early=job.kind == "task" and not job.again and state.is_early(job),
        rules_known=len(state.run.allowed),
    )
    brief = _brief(state, job, plan)
    call = StartWork(
        agent=agent,
        job=job.id,
        record=record,
        heads=state.work.backlog.tip.heads,
        change=job.change,
        budget=budget,
        model=model,
        effort=effort,
        prompt=prompt.compose(brief),
        plan=plan.text,
        plan_file=_moved_plan(state, job) or state.run.plan_file,
        session=state.memory.sessions.get(agent),
        allow=tuple(state.run.allowed),
        commands=tuple(
            filter(None, [*(r.check.command for r in state.baseline.results), job.task.verify])
        ),
        heard=tuple(state.memory.messages),
        prompt_digest=_digest(state.prompt),
    )
    attempt = attempt_of(state, job)[0]
    again = f" (attempt {attempt})" if attempt > 1 else ""
    started = Log("loop", "call.started", f"Call {record.loop}: {job.task.name}{again}", agent)
    return [*effects, started, call]


def attempt_of(state: State, job: Job) -> tuple[int, datetime]:
    """Which one it is on, and since when."""
    stage, attempts = job.stage, state.record(job.task).attempts
    if isinstance(stage, Calling):
        return attempts + 1, state.calls[stage.call].started
    earlier = state.run.assignments.get(job.agent)
    return attempts, earlier.since if earlier else state.now


def _plan_for(state: State, job: Job) -> Plan:
    return state.format.with_edits(state.plan, job.edits)


def _moved_plan(state: State, job: Job) -> str:
    return (state.work.backlog.edits + job.edits).moved_to


def _leave_old_session(state: State, agent: int, model: str) -> Effects:
    session, rules = state.memory.sessions.get(agent), state.rules.session
    lasts_long = state.run.payer == "subscription" and not is_on_overage(state.run.quota, state.now)
    if not (why := session and reason_to_leave(session, state.now, rules, model, lasts_long)):
        return []
    state.memory.sessions = without(state.memory.sessions, agent)
    return [
        Log("info", "session.left", f"Starting a fresh session: {why}.", agent)
    ] * rules.carry_on


def _brief(state: State, job: Job, plan: Plan) -> prompt.Brief:
    memory, record, task = state.memory, state.record(job.task), job.task
    session = memory.sessions.get(job.agent)
    has_prompt = session and session.prompt_digest == _digest(state.prompt)
    own = {task.key, *(step.key for step in descendants(plan, task.key))}
    complaint = memory.complaints.get(task.key)
    plan_file = _moved_plan(state, job) or state.rules.plan_copy or state.run.plan_file
    return prompt.Brief(
        task=task,
        is_last=job.kind == "task" and own.issuperset(t.key for t in plan.tasks if is_owed(t)),
        plan_file=plan_file if plan.text else "",
        notes_file=state.rules.notes_name,
        checks=[result.check.command for result in state.baseline.results if result.present],
        instructions="" if has_prompt else state.prompt,
        memo=None if session else _memo(state, job),
        from_user=[*state.run.standing_rules, *memory.messages, *filter(None, [complaint])],
        feedback=[
            *state.remarks.get(job.agent, ()),
            feedback.on_earlier_try(memory.parked.get(task.key)),
            record.feedback,
            feedback.on_old_failures(state.baseline.failing, job.kind),
        ],
    )


def _memo(state: State, job: Job) -> prompt.Memo:
    records, own = state.records.values(), state.record(job.task)
    return prompt.Memo(
        done=state.run.tasks.done,
        total=state.run.tasks.total,
        last_done=[r.title for r in records if r.kind == "task" and isinstance(r.state, Accepted)],
        parked=[(r.title, r.state.reason) for r in records if isinstance(r.state, Parked)],
        last_words=own.last_words,
        left_behind=[file.path for file in own.files] if job.change else [],
    )


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def ended(state: State, call: Call, event: events.CallEnded) -> Effects:
    job = state.work.jobs[call.job]
    effects = limits.settle(state, job, call, event)
    if isinstance(call, StartReview):
        return effects + review.ended(state, job, call, event)
    assert isinstance(call, StartWork)
    _follow_session(state, call, event.outcome)
    if state.calls[call.record.id].loop:
        state.note(job.task, job.kind, attempts=state.record(job.task).attempts + 1)
        state.memory.messages = [each for each in state.memory.messages if each not in call.heard]
        state.remarks = without(state.remarks, call.agent)
    if event.remarks:
        state.remarks = state.remarks | {call.agent: event.remarks}
    effects += [notice("checkout.mended", remark, call.agent) for remark in event.remarks]
    candidate, outcome = event.candidate, event.outcome
    untouched = not candidate or (candidate.change == job.change and not event.plan)
    if not candidate or (untouched and outcome.was_cut_short and not outcome.output_size):
        state.put(job, stage=Ready())
        return effects + limits.close(state, call.record.id, "", call.agent)
    job = _take_in(state, job, call, event, candidate)
    return effects + (on_conflict(state, job, event.conflict) if event.conflict else [])


def _take_in(
    state: State, job: Job, call: StartWork, event: events.CallEnded, candidate: Candidate
) -> Job:
    outcome, record = event.outcome, state.record(job.task)
    declined = Claim(blocked=True, words=outcome.declined)
    claim = state.run.claim = declined if outcome.declined else read_claim(outcome.final_message)
    plan = _plan_for(state, job)
    proposal = (
        read_proposal(state.format, plan, job.task, *event.plan) if event.plan else Proposal()
    )
    claimed = job.kind == "task" and (proposal.ticked or claim.task_done)
    # Ticks of steps stand once made, unless they come with a claim that is refused.
    rest = [
        t
        for t in descendants(plan, job.task.key)
        if t.mark == Mark.OPEN and claim.task_done and t.required
    ]
    steps = _ticks(proposal.steps + rest)
    others = _take_others(state, proposal.others, claimed and bool(candidate.digest))
    changed = candidate.change != job.change
    progress = changed and bool(candidate.digest) and candidate.digest not in state.seen
    worked = bool(candidate.digest) and (changed or not job.lost_part)
    attempt = Attempt(
        call=call.record.id,
        claim=claim,
        claimed=claimed,
        blocked=claim.blocked or proposal.blocked,
        others=others,
        ticks=_ticks([job.task, *others]) + steps if claimed else Edits(),
        new_steps=bool(proposal.steps),
        worked=worked,
        is_bare=job.kind == "task"
        and not record.excused
        and (candidate.only_comments or not worked),
        progress=progress,
        conflicted=candidate.conflicted,
        weakened=candidate.weakened,
        installs=candidate.installs,
        findings=job.proved[1] if job.proved and job.proved[0] == candidate.change else None,
        error=_error(outcome, progress),
        output_size=outcome.output_size,
        cut_short=outcome.was_cut_short,
    )
    state.seen |= {candidate.digest}
    state.calls = state.calls | {
        attempt.call: replace(state.calls[attempt.call], work=candidate.digest)
    }
    state.note(
        job.task,
        job.kind,
        last_words=claim.words or record.last_words,
        used_browser=record.used_browser or outcome.used_browser,
        files=candidate.files,
    )
    _forget_report(state, candidate.change.tree)
    edits = Edits(proposal.additions, moved_to=event.moved_to) + (Edits() if claimed else steps)
    return state.put(
        job,
        stage=Checking(attempt),
        change=candidate.change,
        edits=job.edits + edits,
        messages=tuple(dict.fromkeys(job.messages + event.messages))[-_MOST_MESSAGES:],
        untracked=tuple(dict.fromkeys(job.untracked + event.untracked)),
        test_changes=claim.test_changes or job.test_changes,
        lost_part=job.lost_part and not changed,
    )


def _ticks(tasks: list[Task]) -> Edits:
    return Edits(ticks=tuple((task.key, task.title) for task in tasks))


def _take_others(state: State, ticked: list[Task], sound: bool) -> tuple[Task, ...]:
    """Of the tasks that it ticked besides its own, those that can share its commit."""
    held = {*state.parked, *state.memory.complaints, *(job.task.key for job in state.jobs)}
    free = [task for task in ticked if task.key not in held]
    outermost = [task for task in free if task.parent not in {each.key for each in free}]
    if sound and len(outermost) <= MAX_OTHER_TICKS and state.rules.review != "none":
        return tuple(free)
    for task in outermost:
        state.note(task, excused=True)
    return ()


def _forget_report(state: State, tree: str) -> None:
    """What git ignores, such as an installed dependency, can mend a check or bring one to life."""
    report = state.reports.get(tree)
    if report and report.passing and not state.rules.in_place:
        state.reports = state.reports | {tree: replace(report, verified=(), failed={})}
    else:
        state.reports = without(state.reports, tree)


def _error(outcome: Outcome, progress: bool) -> str:
    if isinstance(outcome.ending, Failed):
        return outcome.ending.error
    return "timed out" if isinstance(outcome.ending, TimedOut) and not progress else ""


def _follow_session(state: State, call: StartWork, outcome: Outcome) -> None:
    old, memory = call.session, state.memory
    broken = isinstance(outcome.ending, Failed) and not outcome.output_size
    if broken or isinstance(outcome.ending, SessionLost):
        memory.sessions = without(memory.sessions, call.agent)
    elif outcome.session and outcome.output_size:
        session = Session(
            id=outcome.session,
            agent=state.run.agent,
            started=old.started if old else call.record.started,
            last_used=state.now,
            context_tokens=outcome.context_tokens,
            cost_usd=outcome.cost_usd + (old.cost_usd if old else 0),
            prompt_digest=call.prompt_digest,
            model=call.model,
        )
        memory.sessions = memory.sessions | {call.agent: session}

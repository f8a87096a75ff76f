"""What every call has in common: the caps that it needs and uses, and news of the service."""

import re
import shlex

from msgspec.structs import replace

from ralph_supervisor.core import events
from ralph_supervisor.core import outcome as endings
from ralph_supervisor.core.effects import Call, CallSettled, Effects, Log, ShareQuota, notice
from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.outcome import Outcome
from ralph_supervisor.core.rails import quota
from ralph_supervisor.core.rails.backoff import Cause, after_failure
from ralph_supervisor.core.rails.permit import Usage, Wait, permit
from ralph_supervisor.core.rails.rate_limit import HOUR, Start
from ralph_supervisor.core.records import Accepted, CallRecord, Paused, Running
from ralph_supervisor.core.state import State
from ralph_supervisor.core.work import Job
from ralph_supervisor.text import duration

_MOST_REFUSALS = 50
_NEEDS_THE_AGENT = End(Reason.STOPPED, "The rest needs the agent.")


def clearance(state: State, review: bool = False) -> Wait | Paused | End | None:
    """None lets a call start now."""
    run = state.run
    if state.stop or state.rules.only_deliver:
        return state.stop or _NEEDS_THE_AGENT
    usage = Usage(
        calls=0 if review else run.loop_count,
        cost_usd=run.cost_usd,
        starts=[Start(call.started, call.tokens) for call in state.calls.values()],
        hold=quota.hold(run.quota, state.now, run.tasks.open_required, state.rules.quota),
        backoff=state.backoff,
        reached_service=run.reached_service,
        try_now=state.try_now,
    )
    answer = permit(usage, run.caps, state.now)
    return Paused() if state.paused and not isinstance(answer, End) else answer


def share(state: State) -> float | None:
    """Of the money that is neither spent nor reserved, an equal part for each idle agent."""
    if not (cap := state.run.caps.cost_usd):
        return None
    running = [action for action in state.busy.values() if isinstance(action, Call)]
    free = cap - state.run.cost_usd - sum(call.budget or 0 for call in running)
    wanted = min(state.rules.agents, max(state.run.tasks.open_required, len(state.work.jobs)))
    return free / max(1, wanted - len(running))


def has_money(state: State) -> bool:
    """False while running calls have reserved all that is left."""
    return (budget := share(state)) is None or budget > 0


def book(state: State, job: Job, agent: int, review: bool = False) -> CallRecord:
    run, now, number = state.run, state.now, max(state.calls, default=0) + 1
    run.loop_count, run.reviews = run.loop_count + (not review), run.reviews + review
    run.phase, state.try_now, state.tried_last_delivery = Running(), False, False
    state.quota_before = state.quota_before | {agent: run.quota}
    record = CallRecord(
        id=number,
        run=run.id,
        started=now,
        task=job.task.key,
        title=job.task.name,
        review=review,
        stream=f"{state.rules.logs}/claude_output_{now:%Y-%m-%d_%H-%M-%S}_{number:06x}.log",
        loop=run.loop_count or 1,
    )
    in_hand = {each.task.key for each in state.jobs}
    state.calls = {
        number: call
        for number, call in (state.calls | {number: record}).items()
        if now - call.started < HOUR or call.task in in_hand
    }
    state.note(job.task, job.kind, agent=agent if state.rules.agents > 1 else 0)
    return record


def settle(state: State, job: Job, call: Call, event: events.CallEnded) -> Effects:
    """Count what a call used, and heed how it ended."""
    run, outcome, record = state.run, event.outcome, state.record(job.task)
    # A call that Ralph ended may have been paid for without a word to show for it.
    was_ended = isinstance(outcome.ending, endings.Interrupted)
    free = outcome.was_cut_short and not outcome.output_size and not was_ended
    run.loop_count -= free and not call.record.review
    run.reviews -= free and call.record.review
    run.cost_usd += outcome.cost_usd
    run.time_spent = replace(run.time_spent, agent=run.time_spent.agent + event.seconds)
    booked = replace(
        call.record,
        loop=0 if free else call.record.loop,
        ending=re.sub(r"(?<=.)([A-Z])", r"_\1", type(outcome.ending).__name__).lower(),
        seconds=event.seconds,
        cost_usd=outcome.cost_usd,
        tokens=outcome.tokens,
        cache_read_tokens=outcome.cache_read_tokens,
        cache_written_tokens=outcome.cache_written_tokens,
        turns=outcome.turns,
    )
    state.calls = state.calls | {booked.id: booked}
    rules = (refusal.rule for refusal in outcome.refusals if refusal.rule)
    state.note(
        job.task,
        job.kind,
        cost_usd=record.cost_usd + outcome.cost_usd,
        seconds=record.seconds + event.seconds,
        refused=tuple(dict.fromkeys([*record.refused, *rules])),
    )
    effects = _refusals(state, job, outcome, call.agent) + _payer(state, outcome)
    return effects if call.recover else _heed(state, call, event) + effects


def close(state: State, number: int, verdict: str, agent: int) -> Effects:
    """A call's record is complete once its verdict is known."""
    if (record := state.calls.get(number)) is None or record.verdict:
        return []
    record = replace(record, verdict=verdict)
    state.calls = state.calls | {number: record}
    return [CallSettled(record, state.memory.sessions.get(agent))]


def quota_read(state: State, event: events.QuotaRead) -> Effects:
    return _learn(state, event.reading)


def _learn(state: State, reading: quota.Reading) -> Effects:
    known = quota.with_reading(state.run.quota, reading, state.rules.quota.model)
    return _share_quota(state, known)


def _share_quota(state: State, known: quota.Quota) -> Effects:
    last_call = max(call.started for call in state.calls.values())
    state.run.quota = replace(known, last_call=last_call) if known.windows else known
    return [ShareQuota(state.run.quota)]


def _heed(state: State, call: Call, event: events.CallEnded) -> Effects:
    run, outcome, ending = state.run, event.outcome, event.outcome.ending

    def warning(name: str, message: str, cause: Cause | None = None) -> Effects:
        if cause:
            state.backoff = after_failure(state.backoff, message, cause, state.now)
        return [Log("warning", name, message, call.agent), *_share_quota(state, run.quota)]

    if outcome.output_size:
        run.reached_service, state.backoff = True, None
    match ending:
        case endings.Finished():
            state.backoff = None
            return _share_quota(
                state, quota.after_success(run.quota, state.quota_before[call.agent])
            )
        case endings.LimitHit(error, window, resets_at):
            run.reached_service = True
            if not resets_at or resets_at <= state.now:
                return warning("quota.spent", error, "limit")
            spent = quota.Window(window, 1, resets_at, closed=True)
            return _learn(state, quota.Reading((spent,))) + warning("quota.spent", error)
        case endings.Outage(error, answered):
            run.reached_service |= answered
            return warning("service.failing", error, "outage")
        case endings.NeedsPerson(error):
            state.stop = state.stop or End(Reason.AGENT_UNAVAILABLE, error)
        case endings.Failed(error) if outcome.was_cut_short:
            return warning("call.failed", error, "cli")
        case endings.Failed(error) | endings.SessionLost(error):
            return warning("call.failed", f"The call failed: {error}")
        case endings.TimedOut():
            return warning("call.timed_out", f"Ended the call after {duration(event.seconds)}.")
    return []


def _payer(state: State, outcome: Outcome) -> Effects:
    run = state.run
    if not outcome.paid_by_key or run.payer != "subscription":
        return []
    run.payer = "api_key"
    run.caps = replace(run.caps, cost_usd=run.caps.cost_usd or state.rules.cap_for_a_key)
    return [notice("run.key_pays", "NO SUBSCRIPTION QUOTA COVERS THESE CALLS: THEY MAY BE BILLED.")]


def list_refusals(state: State) -> None:
    """Those that have stood in the way of a task."""
    open_ones = (each for each in state.records.values() if not isinstance(each.state, Accepted))
    known = {each.rule or each.action: each for record in open_ones for each in record.refusals}
    state.run.refusals = list(known.values())[:_MOST_REFUSALS]


def _refusals(state: State, job: Job, outcome: Outcome, agent: int) -> Effects:
    known = {
        each.rule or each.action: each
        for each in (*outcome.refusals, *state.record(job.task).refusals)
    }
    state.note(job.task, job.kind, refusals=tuple(known.values())[:_MOST_REFUSALS])
    list_refusals(state)
    effects = Effects()
    for refusal in outcome.refusals[:3]:
        fix = f" To permit it: ralph allow {shlex.quote(refusal.rule)}" if refusal.rule else ""
        effects.append(Log("warning", "tool.refused", f"Refused: {refusal.action}.{fix}", agent))
    return effects

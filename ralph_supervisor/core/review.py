"""A fresh, read-only call, for what running the tests cannot settle."""

from typing import Any

import msgspec
from msgspec.structs import replace

from ralph_supervisor.core import events, feedback, limits
from ralph_supervisor.core.accepting import send_back, without_others
from ralph_supervisor.core.effects import Effects, Log, StartReview, notice
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.outcome import Finished, Outcome
from ralph_supervisor.core.state import State
from ralph_supervisor.core.verdict import REVIEW_ROUNDS, Park, Reject, within_limits
from ralph_supervisor.core.work import Attempt, Checking, Job, Reviewing, Unreviewed
from ralph_supervisor.plans.model import Task
from ralph_supervisor.text import one_line

_TRIES = 2
_MOST_PARTS = 8  # of a long diff, each of which takes a call
_MOST_OBJECTIONS = 10


class Finding(msgspec.Struct):
    criterion: str
    met: bool
    reason: str


class Opinion(msgspec.Struct):
    criteria: list[Finding]
    objections: list[str]


def _object(**properties: Any) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


_TEXT = {"type": "string"}
_FINDING = _object(criterion=_TEXT, met={"type": "boolean"}, reason=_TEXT)
SCHEMA = _object(
    criteria={"type": "array", "items": _FINDING}, objections={"type": "array", "items": _TEXT}
)


def subjects(state: State, job: Job, attempt: Attempt) -> tuple[Task, ...]:
    """One proof covers one task, so the others that it claims are always among them."""
    lacks_own_proof = job.task.criteria and not attempt.found.is_users
    wanted = state.rules.review == "all" or attempt.is_in_doubt or lacks_own_proof
    own = (job.task,) * bool(wanted and job.kind == "task")
    return () if state.rules.review == "none" else (*own, *attempt.outermost_others)


def start(state: State) -> Effects | None:
    for job in state.jobs:
        if not isinstance(stage := job.stage, Reviewing) or stage.call:
            continue
        task, hold = stage.attempt.to_review[0], limits.clearance(state, review=True)
        if state.rules.review == "none":
            return _next(state, job, approved=False)
        if isinstance(hold, End):
            return _no_verdict(state, job, hold.message)
        if hold or not (agent := state.free_agent(job.agent)) or not limits.has_money(state):
            return None
        budget, record = limits.share(state), limits.book(state, job, agent, review=True)
        state.put(job, stage=replace(stage, call=record.id), agent=agent)
        return [
            Log("loop", "review.started", f"Reviewing: {task.name}", agent),
            StartReview(
                agent=agent,
                job=job.id,
                record=record,
                heads=state.work.backlog.tip.heads,
                change=job.change,
                budget=budget,
                task=task,
                evidence=feedback.for_the_reviewer(job, stage.attempt, task),
                part=stage.part,
            ),
        ]
    return None


def ended(state: State, job: Job, call: StartReview, event: events.CallEnded) -> Effects:
    stage = job.stage
    assert isinstance(stage, Reviewing)
    effects = limits.close(state, call.record.id, "", call.agent)
    objections = _objections(event.outcome, call.task)
    if objections is None:
        if (tries := stage.tries + (not event.outcome.was_cut_short)) < _TRIES:
            state.put(job, stage=replace(stage, call=0, tries=tries))
            return effects
        return effects + _no_verdict(state, job, "The reviewer gave no verdict.")
    if objections:
        return effects + _objected(state, job, objections)
    if event.parts > _MOST_PARTS:
        return effects + _next(state, job, False, "Not reviewed: its diff is too long.")
    if stage.part + 1 < event.parts:
        state.put(job, stage=Reviewing(stage.attempt, part=stage.part + 1))
        return effects
    return effects + _next(state, job, approved=True)


def _objected(state: State, job: Job, objections: list[str]) -> Effects:
    assert isinstance(job.stage, Reviewing)
    attempt, tally = job.stage.attempt, state.record(job.task).tally
    points = "".join(f"\n- {text}" for text in objections)
    told = f"A reviewer objects to the work.{points}\nPut that right, then call it done again."
    state.note(attempt.to_review[0], feedback=told)
    if attempt.to_review[0].key != job.task.key:
        return _next(state, job, approved=False)
    tally = state.note(
        job.task, tally=replace(tally, objections=tally.objections + 1, rung=tally.rung + 1)
    ).tally
    if tally.objections < REVIEW_ROUNDS:
        return send_back(state, job, within_limits(tally, Reject()))
    if attempt.is_in_doubt:
        return send_back(state, job, Park(f"the reviewer objected twice: {objections[0]}"))
    return _next(state, job, False, *(f"The reviewer objects: {each}" for each in objections))


def _no_verdict(state: State, job: Job, why: str) -> Effects:
    assert isinstance(job.stage, Reviewing)
    attempt = job.stage.attempt
    if attempt.to_review[0].key != job.task.key or not attempt.is_in_doubt:
        return _next(state, job, False, f"Not reviewed. {why}")
    state.put(job, stage=Unreviewed(attempt))
    state.note(job.task, feedback=f"It waits for a review. {why}")
    held = f"Not delivered without a review: {job.task.name}. {why} The next start tries again."
    return [notice("review.missing", held)]


def _next(state: State, job: Job, approved: bool, *flags: str) -> Effects:
    """Another task that is not approved gets a call of its own."""
    assert isinstance(job.stage, Reviewing)
    attempt = job.stage.attempt
    task, attempt = attempt.to_review[0], replace(attempt, to_review=attempt.to_review[1:])
    if task.key == job.task.key:
        attempt = replace(attempt, reviewed=approved, flags=attempt.flags + flags)
    elif not approved:
        attempt = without_others(state, attempt, [task])
    state.put(job, stage=Reviewing(attempt) if attempt.to_review else Checking(attempt))
    return []


def _objections(outcome: Outcome, task: Task) -> list[str] | None:
    """None if there is no verdict."""
    try:
        opinion = msgspec.convert(outcome.answer, Opinion)
    except msgspec.ValidationError:
        return None
    unmet = [f"{found.criterion}: {found.reason}" for found in opinion.criteria if not found.met]
    texts = dict.fromkeys(opinion.objections + unmet)
    objections = [one_line(text, 600) for text in texts if text.strip()]
    is_whole = objections or len(opinion.criteria) >= max(1, len(task.criteria))
    is_verdict = is_whole and isinstance(outcome.ending, Finished)
    return objections[:_MOST_OBJECTIONS] if is_verdict else None

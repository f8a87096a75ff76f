"""--review: a fresh, read-only call that looks for what the checks cannot see."""

from typing import Any

import msgspec
from msgspec.structs import replace

from ralph_supervisor.core import limits
from ralph_supervisor.core.accepting import send_back
from ralph_supervisor.core.effects import Effects, Log, StartReview
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.outcome import Finished, Outcome
from ralph_supervisor.core.state import State
from ralph_supervisor.core.verdict import REVIEW_ROUNDS, Reject, within_limits
from ralph_supervisor.core.work import Checking, Job, Reviewing
from ralph_supervisor.plans.model import Task
from ralph_supervisor.text import one_line

_TRIES = 2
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


def start(state: State) -> Effects | None:
    for job in state.jobs:
        if not isinstance(stage := job.stage, Reviewing) or stage.call:
            continue
        if isinstance(hold := limits.clearance(state), End):
            return _finish(state, job, False, f"Not reviewed: {hold.message}")
        if hold or not (agent := state.free_agent(job.agent)) or not limits.has_money(state):
            return None
        budget, record = limits.share(state), limits.book(state, job, agent, review=True)
        state.put(job, stage=replace(stage, call=record.id), agent=agent)
        return [
            Log("loop", "review.started", f"Call {record.loop}: review of {job.task.name}", agent),
            StartReview(
                agent=agent,
                job=job.id,
                record=record,
                heads=state.work.backlog.tip.heads,
                change=job.change,
                budget=budget,
                task=job.task,
            ),
        ]
    return None


def ended(state: State, job: Job, call: StartReview, outcome: Outcome) -> Effects:
    stage = job.stage
    assert isinstance(stage, Reviewing)
    effects = limits.close(state, call.record.id, "", call.agent)
    objections = _objections(outcome, job.task)
    if objections is None:
        tries = stage.tries + (not outcome.was_cut_short)
        if tries < _TRIES:
            state.put(job, stage=Reviewing(stage.attempt, tries=tries))
            return effects
        return effects + _finish(state, job, False, "Not reviewed: the reviewer gave no verdict.")
    if not objections:
        return effects + _finish(state, job, True)
    tally = state.record(job.task).tally
    tally = replace(tally, objections=tally.objections + 1)
    points = "".join(f"\n- {text}" for text in objections)
    told = f"A reviewer objects to the work.{points}\nPut that right, then call it done again."
    state.note(job.task, tally=tally, feedback=told)
    if tally.objections < REVIEW_ROUNDS:
        return effects + send_back(state, job, within_limits(tally, Reject()))
    return effects + _finish(state, job, False, *(f"The reviewer objects: {o}" for o in objections))


def _finish(state: State, job: Job, approved: bool, *flags: str) -> Effects:
    assert isinstance(job.stage, Reviewing)
    state.note(job.task, flags=state.record(job.task).flags + flags)
    state.put(job, stage=Checking(replace(job.stage.attempt, reviewed=approved)))
    return []


def _objections(outcome: Outcome, task: Task) -> list[str] | None:
    """None if there is no verdict."""
    try:
        opinion = msgspec.convert(outcome.answer, Opinion)
    except msgspec.ValidationError:
        return None
    unmet = [f"{found.criterion}: {found.reason}" for found in opinion.criteria if not found.met]
    objections = [one_line(text, 600) for text in unmet + opinion.objections if text.strip()]
    is_whole = objections or len(opinion.criteria) >= max(1, len(task.criteria))
    return (
        objections[:_MOST_OBJECTIONS] if is_whole and isinstance(outcome.ending, Finished) else None
    )

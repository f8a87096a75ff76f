"""--review: a fresh, read-only call that looks for what the checks cannot see."""

from asyncio import to_thread
from typing import Any

import msgspec
from msgspec.structs import replace

from ralph_supervisor.agents.events import Finished, Request
from ralph_supervisor.plans.model import Task
from ralph_supervisor.plans.queries import find
from ralph_supervisor.rails.verdict import REVIEW_ROUNDS, Accept, Reject, Verdict, within_limits
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.turn.calling import book, budget, place, was_cut_short
from ralph_supervisor.run.turn.prompt import compose_review, rules
from ralph_supervisor.run.turn.waiting import admission
from ralph_supervisor.store.records import TaskRecord
from ralph_supervisor.text import one_line

_TRIES = 2
_MOST_DIFF = 80_000
_MOST_OBJECTIONS = 10


class Finding(msgspec.Struct):
    criterion: str
    met: bool
    reason: str


class Answer(msgspec.Struct):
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


async def review(
    night: Night, site: Site, record: TaskRecord, worker: TaskRecord
) -> tuple[Verdict, bool]:
    """The verdict on `record`, whose work is `worker`'s, and whether the reviewer approved it."""
    task = find(site.papers.plan, record.key)
    if not night.settings.review or task is None:
        return Accept(), False
    diff = await to_thread(site.workspace.diff, worker.spans, _MOST_DIFF)
    answer = await _ask(night, site, record, task, compose_review(task, diff))
    if site.stale:
        night.reread(site)
    if isinstance(answer, str):
        record.flags.append(f"Not reviewed: {answer}")
        return Accept(), False
    unmet = [f"{found.criterion}: {found.reason}" for found in answer.criteria if not found.met]
    objections = [one_line(text, 600) for text in unmet + answer.objections if text.strip()]
    if not objections:
        return Accept(), True
    record.tally = replace(record.tally, objections=record.tally.objections + 1)
    if record.tally.objections >= REVIEW_ROUNDS:
        record.flags += [f"The reviewer objects: {text}" for text in objections[:_MOST_OBJECTIONS]]
        return Accept(), False
    points = "".join(f"\n- {text}" for text in objections[:_MOST_OBJECTIONS])
    record.feedback = (
        f"A reviewer objects to the work.{points}\nPut that right, then tick it again."
    )
    return within_limits(record.tally, Reject()), False


async def _ask(
    night: Night, site: Site, record: TaskRecord, task: Task, prompt: str
) -> Answer | str:
    """The reviewer's answer, or why there is none."""
    tries = 0
    while tries < _TRIES and record.key not in night.steering.skips:
        if end := await admission(night):
            return end.message
        request = Request(
            prompt=prompt,
            rules=rules("reviewer"),
            root=site.root,
            model=night.settings.review_model or night.settings.model,
            budget_usd=budget(night),
            schema=SCHEMA,
        )
        booking = book(night, record, review=True)
        night.save()
        night.log("loop", "review.started", f"Call {booking.loop}: review of {record.title}", site)
        outcome = await place(night, site, record, booking, request)
        night.views.call_ended(night.run, booking, night.layout.plan)
        night.steering.check()
        tries += not was_cut_short(outcome)
        if isinstance(outcome.ending, Finished) and (answer := _parsed(outcome.answer, task)):
            return answer
    return "the reviewer gave no verdict."


def _parsed(value: object, task: Task) -> Answer | None:
    try:
        answer = msgspec.convert(value, Answer)
    except msgspec.ValidationError:
        return None
    objects = answer.objections or not all(finding.met for finding in answer.criteria)
    return answer if objects or len(answer.criteria) >= max(1, len(task.criteria)) else None

"""A task's turn, once the loop has waited and assigned it: call, gather the evidence, judge."""

import os
import time

from msgspec.structs import replace

from ralph_supervisor.agents.events import Outcome, Request
from ralph_supervisor.run.books.disk_room import require_room
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.steering.orders import retry_refused
from ralph_supervisor.run.turn.briefing import follow_session, request_for
from ralph_supervisor.run.turn.calling import book, place
from ralph_supervisor.run.turn.evidence import gather
from ralph_supervisor.run.turn.judging import judge
from ralph_supervisor.run.turn.waiting import clearance
from ralph_supervisor.store.records import (
    Assignment,
    CallRecord,
    InFlight,
    Parked,
    TaskRecord,
)


async def take_turn(night: Night, site: Site, record: TaskRecord) -> None:
    night.steering.check()
    if clearance(night) or record.key in night.steering.skips:
        return  # while its worktree was made ready, the last slot went or an order came
    request = request_for(night, site, record)
    booking, outcome = await _call(night, site, record, request)
    night.steering.check()
    require_room(night.project)
    await conclude(night, site, record, booking, outcome)
    for rule in night.run.allowed[len(request.allow) :]:  # too late for this call
        retry_refused(night, rule)


async def conclude(
    night: Night,
    site: Site,
    record: TaskRecord,
    booking: CallRecord,
    outcome: Outcome,
    left: InFlight | None = None,
) -> None:
    """Judge the call, save, and tell. `left` is given for one that an earlier run left."""
    if evidence := await gather(night, site, record, outcome, left):
        booking.verdict = await judge(night, site, record, outcome, evidence)
    booking.work = site.snapshot.state
    night.run.assignments.pop(site.number, None)
    if site is night.home:
        night.memory.in_flight = None
    night.ledger.note(booking)
    night.ledger.note(record)
    night.save()
    night.views.call_ended(night.run, booking, night.layout.plan)
    if isinstance(record.state, Parked):
        night.notify()


async def _call(
    night: Night, site: Site, record: TaskRecord, request: Request
) -> tuple[CallRecord, Outcome]:
    memory, booking = night.memory, book(night, record)
    heard = list(memory.messages)
    _announce(night, site, record, booking)
    try:
        outcome = await place(night, site, record, booking, request)
    finally:
        if site is night.home and memory.in_flight:
            memory.in_flight = replace(memory.in_flight, ended=time.time())
    follow_session(night, site, outcome, booking.started)
    if booking.loop:
        record.attempts += 1
        site.remarks.clear()
        memory.messages = [message for message in memory.messages if message not in heard]
    night.ledger.note(record)
    return booking, outcome


def _announce(night: Night, site: Site, record: TaskRecord, booking: CallRecord) -> None:
    attempt, now = record.attempts + 1, night.clock.now()
    night.run.assignments[site.number] = Assignment(record.key, record.title, attempt, now)
    record.agent = 0 if site is night.home else site.number
    night.ledger.note(record)
    if site is night.home:
        prompt = site.papers.layout.prompt
        night.memory.in_flight = InFlight(
            booking.id, os.path.relpath(prompt, site.root) if prompt else None
        )
        night.journal.begin_live_log()
    night.ledger.save(night.home)
    again = f" (attempt {attempt})" if attempt > 1 else ""
    night.log("loop", "call.started", f"Call {night.run.loop_count}: {record.title}{again}", site)

"""One turn: call the agent on a task, gather the evidence, and act on the verdict."""

import os
import time

from msgspec.structs import replace

from ralph_supervisor.agents.events import Failed, Outcome, TimedOut
from ralph_supervisor.checks.failures import fingerprint
from ralph_supervisor.plans.model import Mark
from ralph_supervisor.rails import breaker
from ralph_supervisor.rails.verdict import Accept, CarryOn, Park, Question, Reject, Verdict, decide
from ralph_supervisor.run.books.disk_room import require_room
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.turn.briefing import follow_session, request_for
from ralph_supervisor.run.turn.calling import book, place, was_cut_short
from ralph_supervisor.run.turn.evidence import Evidence, facts_of, gather
from ralph_supervisor.run.turn.waiting import clearance
from ralph_supervisor.run.verdicts import feedback
from ralph_supervisor.run.verdicts.accepting import accept, judge_other_ticks
from ralph_supervisor.run.verdicts.landing import land, share_plan_edits
from ralph_supervisor.run.verdicts.parking import SKIPPED, park
from ralph_supervisor.run.verdicts.review import review
from ralph_supervisor.store.records import (
    Accepted,
    Assignment,
    CallRecord,
    InFlight,
    Parked,
    TaskRecord,
    Working,
)


async def take_turn(night: Night, site: Site, record: TaskRecord) -> None:
    night.steering.check()
    if clearance(night):
        return  # another agent took the last slot while this one's worktree was made ready
    request, heard = request_for(night, site, record), len(night.memory.messages)
    booking = book(night, record)
    _announce(night, site, record, booking)
    outcome = await place(night, site, record, booking, request)
    if site is night.home and night.memory.in_flight:
        night.memory.in_flight = replace(night.memory.in_flight, ended=time.time())
    follow_session(night, site, outcome)
    if booking.loop:
        record.attempts += 1
        site.remarks.clear()
        del night.memory.messages[:heard]
    night.ledger.note(record)
    night.steering.check()
    require_room(night.project)
    await conclude(night, site, record, booking, outcome)


async def conclude(
    night: Night,
    site: Site,
    record: TaskRecord,
    booking: CallRecord,
    outcome: Outcome,
    ended: float | None = None,
) -> None:
    """Judge the call, save, and tell. `ended` is given for one that an earlier run left."""
    booking.verdict = await _judge(night, site, record, outcome, ended)
    booking.work = site.snapshot.state
    night.run.assignments.pop(site.number, None)
    if site is night.home:
        night.memory.in_flight = None
    night.ledger.note(booking)
    night.ledger.note(record)
    night.save()
    night.views.call_ended(night.run, booking, night.plan_file)
    if isinstance(record.state, Parked):
        night.notify()


async def _judge(
    night: Night, site: Site, record: TaskRecord, outcome: Outcome, ended: float | None
) -> str:
    """The tree is judged the same way however the call ended."""
    evidence = await gather(night, site, record, outcome, ended)
    if evidence is None:
        return ""
    if site is not night.home:
        await share_plan_edits(night, site, evidence.plan_before)
    record.tally, verdict = decide(record.tally, facts_of(site, record, evidence))
    record.feedback = feedback.on(verdict, evidence)
    if isinstance(verdict, Accept):
        verdict = await _deliver(night, site, record, evidence)
    if not isinstance(verdict, Accept):
        _send_back(night, site, record, evidence, verdict)
    others = await judge_other_ticks(night, site, record, evidence, verdict)
    _count_closing_call(night, record, evidence, verdict)
    progress = (
        evidence.new_tree or others or (isinstance(verdict, Accept) and record.kind == "task")
    )
    trip = _move_breaker(night, site, record, outcome, evidence, progress)
    reason = verdict.reason if isinstance(verdict, Park) else trip
    if record.key in night.steering.skips:
        reason = SKIPPED
    if reason and site.record:
        await park(night, site, record, reason, claimed=evidence.ticked)
    night.ledger.seen.add(site.snapshot.state)
    return _name(record, verdict)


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


async def _deliver(night: Night, site: Site, record: TaskRecord, evidence: Evidence) -> Verdict:
    """The checks have let the task through; the reviewer and the merge may still send it back."""
    verdict, reviewed = await review(night, site, record, record)
    if not isinstance(verdict, Accept):
        return verdict
    record.flags += feedback.flags(record, evidence)
    if site is not night.home:
        return await land(night, site, record, reviewed)
    await accept(night, site, record, reviewed)
    return verdict


def _send_back(
    night: Night, site: Site, record: TaskRecord, evidence: Evidence, verdict: Verdict
) -> None:
    if isinstance(verdict, CarryOn) and not evidence.ticked:
        night.log("info", "task.unfinished", f"Not done yet: {record.title}", site)
        return
    night.reread(site)
    if evidence.ticked:
        site.papers.mark([record.key, *evidence.steps], Mark.OPEN)
    if not isinstance(verdict, Park):
        why = record.feedback.partition("\n")[0]
        night.log("warning", "task.sent_back", f"Sent back: {record.title}. {why}", site)


def _count_closing_call(
    night: Night, record: TaskRecord, evidence: Evidence, verdict: Verdict
) -> None:
    if record.kind == "closing":
        changed_nothing = isinstance(verdict, Accept) and not evidence.worked
        night.run.closing_calls_left = 0 if changed_nothing else night.run.closing_calls_left - 1


def _move_breaker(
    night: Night, site: Site, record: TaskRecord, outcome: Outcome, found: Evidence, progress: bool
) -> str | None:
    """Returns why the task must be parked, if the breaker is not closed after this call."""
    if was_cut_short(outcome) or record.kind == "closing":
        return None
    error = "" if site.record is None else _error(outcome, found, progress)
    call = breaker.Call(progress, error and fingerprint(error), outcome.output_size)
    before = night.memory.breaker
    after = night.memory.breaker = breaker.after_call(
        before, call, night.clock.now(), night.breaker_rules
    )
    if isinstance(after, breaker.Closed):
        if not isinstance(before, breaker.Closed):
            night.log("success", "breaker.closed", "The circuit breaker is closed again.", site)
        return None
    if isinstance(before, breaker.Closed):
        night.log("warning", "breaker.opened", f"The circuit breaker opened: {after.reason}.", site)
        return after.reason
    return "its one call while the circuit breaker was half-open did not go well"


def _error(outcome: Outcome, evidence: Evidence, progress: bool) -> str:
    if evidence.failures:
        return "\n".join(
            f"{result.check.command}\n{result.excerpt}" for result in evidence.failures
        )
    if isinstance(outcome.ending, Failed):
        return outcome.ending.error
    return "timed out" if isinstance(outcome.ending, TimedOut) and not progress else ""


def _name(record: TaskRecord, verdict: Verdict) -> str:
    if not isinstance(record.state, Working):
        return "accepted" if isinstance(record.state, Accepted) else "parked"
    return {Reject: "rejected", Question: "questioned"}.get(type(verdict), "unfinished")

"""Step 3: one call, counted toward every cap, and what its ending tells of the service."""

import asyncio
import re
import shlex
import time
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.agents import events
from ralph_supervisor.agents.call import call
from ralph_supervisor.agents.events import Event, Outcome, Request
from ralph_supervisor.control.protocol import Context
from ralph_supervisor.rails import quota
from ralph_supervisor.rails.backoff import after_failure
from ralph_supervisor.rails.ending import End, Reason
from ralph_supervisor.run.books.log_files import log_path, prune_logs
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.store.records import CallRecord, Run, Running, TaskRecord
from ralph_supervisor.text import duration

_PROGRESS_SECONDS = 10
_UNDER_WAY_SECONDS = 3  # by then a bad key or an expired login has shown
_PRUNE_EVERY = 10
_MOST_REFUSALS = 50


def was_cut_short(outcome: Outcome) -> bool:
    """By the service or by Ralph, and so through no fault of the agent's."""
    return not isinstance(outcome.ending, events.Finished | events.Failed | events.TimedOut)


def book(night: Night, record: TaskRecord, review: bool = False) -> CallRecord:
    """Count a call that is about to start. The caller commits that before it next awaits."""
    now = night.clock.now()
    night.run.loop_count += 1
    night.run.phase, night.steering.try_now = Running(), False
    if (known := night.quota.read()).windows:
        night.quota.write(replace(known, last_call=now))
    booking = CallRecord(
        started=now,
        task=record.key,
        title=record.title,
        review=review,
        stream=str(log_path(night.project.logs_dir, "claude_output", now)),
        loop=night.run.loop_count,
    )
    night.ledger.store.save_call(night.run.id, booking)
    return booking


def budget(night: Night) -> float | None:
    """What is left of the cost cap, shared among the agents that may run at once."""
    cap = night.run.caps.cost_usd
    return (cap - night.run.cost_usd) / max(1, len(night.lanes)) if cap else None


async def place(
    night: Night, site: Site, record: TaskRecord, booking: CallRecord, request: Request
) -> Outcome:
    began, quota_before = time.monotonic(), night.quota.read()
    cut = night.steering.calls[record.key] = asyncio.Event()
    companion = asyncio.create_task(_meanwhile(night, site, booking, began))
    try:
        outcome = await call(
            night.agent,
            request,
            timeout=night.settings.timeout_minutes * 60,
            stop=cut,
            stream=Path(booking.stream),
            mask=night.mask,
            on_event=lambda event: _hear(night, site, event),
        )
    finally:
        companion.cancel()
        del night.steering.calls[record.key]
        if night.sandbox:
            night.sandbox.tidy(site.root)
    booking.seconds = time.monotonic() - began
    account(night.run, record, booking, outcome)
    night.ledger.note(booking)
    _heed(night, site, outcome, quota_before, booking)
    return outcome


def account(run: Run, record: TaskRecord, booking: CallRecord, outcome: Outcome) -> None:
    booking.ending = re.sub(r"(?<=.)([A-Z])", r"_\1", type(outcome.ending).__name__).lower()
    booking.cost_usd, booking.tokens, booking.turns = (
        outcome.cost_usd,
        outcome.tokens,
        outcome.turns,
    )
    run.cost_usd += outcome.cost_usd
    run.time_spent.agent += booking.seconds
    record.cost_usd += outcome.cost_usd
    record.seconds += booking.seconds
    # A call that Ralph ended may have been paid for without a word to show for it.
    if was_cut_short(outcome) and not outcome.output_size and booking.ending != "interrupted":
        run.loop_count, booking.loop = run.loop_count - 1, 0
    for refusal in outcome.refusals:
        if refusal.rule and refusal.rule not in record.refused:
            record.refused.append(refusal.rule)
        listed = any((r.rule or r.action) == (refusal.rule or refusal.action) for r in run.refusals)
        if not listed and len(run.refusals) < _MOST_REFUSALS:
            run.refusals.append(refusal)


async def _meanwhile(night: Night, site: Site, booking: CallRecord, began: float) -> None:
    if booking.id % _PRUNE_EVERY == 1:
        await asyncio.to_thread(prune_logs, night.project.logs_dir)
        await asyncio.to_thread(prune_logs, site.root / ".ralph/logs")
    await asyncio.sleep(_UNDER_WAY_SECONDS)
    night.ready()
    while night.settings.verbose:
        await asyncio.sleep(_PROGRESS_SECONDS - (time.monotonic() - began) % _PROGRESS_SECONDS)
        elapsed = duration(time.monotonic() - began)
        night.log("info", "call.progress", f"Still working, {elapsed} in.", site)


def _hear(night: Night, site: Site, event: Event) -> None:
    match event:
        case events.Said() | events.UsedTool():
            night.ready()
            night.journal.live(site.number, event)
        case events.ContextSize(tokens):
            night.journal.publish(Context(site.number, tokens))
        case quota.Reading():
            _learn(night, event)
        case events.Retrying():
            night.log("info", "call.retrying", f"The CLI is retrying: {event.reason}", site)
        case events.Unreadable(why) if night.settings.verbose:
            night.log("info", "call.unreadable", f"Passed over a line of output: {why}", site)


def _learn(night: Night, reading: quota.Reading) -> None:
    known = quota.with_reading(night.quota.read(), reading, night.settings.model)
    night.run.quota = replace(known, last_call=known.last_call or night.clock.now())
    night.quota.write(night.run.quota)


def _heed(
    night: Night, site: Site, outcome: Outcome, before: quota.Quota, booking: CallRecord
) -> None:
    now, ending = night.clock.now(), outcome.ending
    if outcome.output_size:
        night.run.reached_service, night.backoff = True, None
    match ending:
        case events.Finished():
            night.backoff = None
            night.quota.write(quota.after_success(night.quota.read(), before))
        case events.LimitHit():
            night.run.reached_service = True
            night.log("warning", "quota.spent", ending.error, site)
            if ending.resets_at and ending.resets_at > now:
                spent = quota.Window(ending.window, 1, ending.resets_at, closed=True)
                _learn(night, quota.Reading((spent,)))
            else:
                night.backoff = after_failure(night.backoff, ending.error, True, now)
        case events.Outage():
            night.run.reached_service |= ending.answered
            night.log("warning", "service.failing", ending.error, site)
            night.backoff = after_failure(night.backoff, ending.error, False, now)
        case events.NeedsPerson(error):
            night.steering.stop(End(Reason.AGENT_UNAVAILABLE, error))
        case events.Failed(error) | events.SessionLost(error):
            night.log("warning", "call.failed", f"The call failed: {error}", site)
        case events.TimedOut():
            limit = duration(booking.seconds)
            night.log("warning", "call.timed_out", f"Ended the call after {limit}.", site)
    for refusal in outcome.refusals[:3]:
        fix = f" To permit it: ralph allow {shlex.quote(refusal.rule)}" if refusal.rule else ""
        if refusal.rule == events.EVERY_COMMAND:
            fix = f" Only the rule for every command, {refusal.rule}, would permit it."
        night.log("warning", "tool.refused", f"Refused: {refusal.action}.{fix}", site)

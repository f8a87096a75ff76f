"""Whether a call may start now: the caps, the rate limit, the quota and the back-off together."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.rails.backoff import LONGEST, Backoff
from ralph_supervisor.core.rails.quota import Hold
from ralph_supervisor.core.rails.rate_limit import Start, next_slot
from ralph_supervisor.text import counted, duration

NEVER_REACHED = timedelta(minutes=5)


class Caps(Struct, frozen=True):
    """0 and None mean no cap."""

    calls_per_hour: int
    tokens_per_hour: int = 0
    iterations: int = 0
    cost_usd: float = 0.0
    deadline: datetime | None = None
    longest_wait: timedelta = timedelta(hours=12)


class Usage(Struct, frozen=True, kw_only=True):
    calls: int = 0
    cost_usd: float = 0.0
    starts: Sequence[Start] = ()
    hold: Hold | None = None
    backoff: Backoff | None = None
    reached_service: bool = True
    try_now: bool = False  # a person asked; that lifts no cap and pays for no overage


class Wait(Struct, frozen=True):
    reason: str
    until: datetime
    look_again: datetime


def permit(usage: Usage, caps: Caps, now: datetime) -> Wait | End | None:
    """None lets the call start."""
    answers = (
        _totals(usage, caps, now),
        _quota(usage, caps, now),
        _backoff(usage, caps, now),
        _rate_limit(usage, caps, now),
    )
    if end := next((answer for answer in answers if isinstance(answer, End)), None):
        return end
    waits = [answer for answer in answers if isinstance(answer, Wait)]
    wait = max(waits, key=lambda wait: wait.look_again, default=None)
    if wait and caps.deadline and wait.look_again >= caps.deadline:
        return End(Reason.DEADLINE, f"No call can start before --until: {wait.reason}.")
    return wait


def _totals(usage: Usage, caps: Caps, now: datetime) -> End | None:
    if 0 < caps.cost_usd <= usage.cost_usd:
        spent = f"Spent ${usage.cost_usd:.2f} of the ${caps.cost_usd:.2f} that --max-cost allows."
        return End(Reason.MAX_COST, spent)
    if 0 < caps.iterations <= usage.calls:
        made = f"Made the {counted(caps.iterations, 'call')} that --max-iterations allows."
        return End(Reason.MAX_ITERATIONS, made)
    if caps.deadline and now >= caps.deadline:
        return End(Reason.DEADLINE, "The time set with --until has come.")
    return None


def _quota(usage: Usage, caps: Caps, now: datetime) -> Wait | End | None:
    hold = usage.hold
    if hold is None or (usage.try_now and not hold.billed) or (hold.try_at and hold.try_at <= now):
        return None
    if hold.pacing:
        too_late = min(now + caps.longest_wait, caps.deadline or hold.until + LONGEST)
        return Wait(hold.reason, hold.until, hold.until) if hold.until < too_late else None
    if hold.until - now > caps.longest_wait:
        left = duration((hold.until - now).total_seconds())
        message = f"The next reset is {left} away, more than MAX_WAIT_HOURS, and {hold.reason}."
        return End(Reason.QUOTA_EXHAUSTED, message)
    return Wait(hold.reason, hold.until, min(hold.until, hold.try_at or hold.until))


def _backoff(usage: Usage, caps: Caps, now: datetime) -> Wait | End | None:
    backoff = usage.backoff
    if backoff is None or usage.try_now:
        return None
    may_pass = usage.reached_service and backoff.cause != "cli"
    last_try = backoff.since + (caps.longest_wait if may_pass else NEVER_REACHED)
    if backoff.failed_at >= last_try:
        reason = Reason.QUOTA_EXHAUSTED if backoff.cause == "limit" else Reason.AGENT_UNAVAILABLE
        lasted = duration((backoff.failed_at - backoff.since).total_seconds())
        return End(reason, f"No call has got through for {lasted}: {backoff.error}")
    until = min(backoff.until, last_try)
    if backoff.failed_at <= now < until:  # a failure in the future means a clock set back
        return Wait(f"no call is getting through ({backoff.error})", until, until)
    return None


def _rate_limit(usage: Usage, caps: Caps, now: datetime) -> Wait | None:
    if slot := next_slot(usage.starts, now, caps.calls_per_hour, caps.tokens_per_hour):
        limit = counted(caps.calls_per_hour, "call")
        if caps.tokens_per_hour:
            limit += f" or {counted(caps.tokens_per_hour, 'token')}"
        return Wait(f"the limit of {limit} an hour is reached", slot, slot)
    return None

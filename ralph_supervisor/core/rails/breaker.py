"""The circuit breaker: notices calls that go nowhere.

Tripping parks the task and leaves the breaker half-open for the next two. Only when those fail as
well, or none is left, does it stay open and end the run.
"""

from datetime import datetime, timedelta
from typing import assert_never

from msgspec import Struct

HALF_OPEN_TRIES = 2
_SHRUNKEN_IN_A_ROW = 2
_RECENT_CALLS = 10


class Closed(Struct, frozen=True, tag="CLOSED"):
    idle: int = 0  # calls in a row without progress
    repeats: int = 0  # calls in a row with the same error
    error: str = ""
    shrunken: int = 0  # calls in a row without progress and with far less output than usual
    sizes: tuple[int, ...] = ()  # the usual output


class HalfOpen(Struct, frozen=True, tag="HALF_OPEN"):
    reason: str
    tries_left: int = HALF_OPEN_TRIES


class Open(Struct, frozen=True, tag="OPEN"):
    reason: str
    retry_at: datetime


Breaker = Closed | HalfOpen | Open


class Rules(Struct, frozen=True):
    idle_calls: int
    same_errors: int
    decline_percent: int
    cooldown: timedelta


class Call(Struct, frozen=True):
    progress: bool
    error: str = ""  # a fingerprint
    output_size: int = 0


def after_call(breaker: Breaker, call: Call, now: datetime, rules: Rules) -> Breaker:
    """Anything but `Closed` parks the call's task."""
    match breaker:
        case Closed():
            counts = _count(breaker, call, rules)
            reason = _reason_to_trip(counts, rules)
            return HalfOpen(reason) if reason else counts
        case HalfOpen() | Open() if call.progress and not call.error:
            return Closed(sizes=(call.output_size,))
        case HalfOpen(reason, tries_left) if tries_left > 1:
            return HalfOpen(reason, tries_left - 1)
        case HalfOpen() | Open():
            return left_open(breaker, now, rules)
        case _:
            assert_never(breaker)


def left_open(breaker: HalfOpen | Open, now: datetime, rules: Rules) -> Open:
    return Open(breaker.reason, now + rules.cooldown)


def at_start(breaker: Breaker, now: datetime, user_changed_something: bool) -> Breaker:
    """`Open` refuses the start."""
    if isinstance(breaker, Open) and (user_changed_something or now >= breaker.retry_at):
        return HalfOpen(breaker.reason)
    return breaker


def _count(breaker: Closed, call: Call, rules: Rules) -> Closed:
    usual = sorted(breaker.sizes)[len(breaker.sizes) // 2] if breaker.sizes else 0  # the median
    shrunken = not call.progress and call.output_size * 100 < usual * (100 - rules.decline_percent)
    repeats = breaker.repeats + 1 if call.error == breaker.error else 1
    return Closed(
        idle=0 if call.progress else breaker.idle + 1,
        repeats=repeats if call.error else 0,
        error=call.error,
        shrunken=breaker.shrunken + 1 if shrunken else 0,
        # A suspect call stays out of the median, or it would excuse the next one.
        sizes=breaker.sizes if shrunken else (*breaker.sizes, call.output_size)[-_RECENT_CALLS:],
    )


def _reason_to_trip(counts: Closed, rules: Rules) -> str | None:
    if counts.repeats >= rules.same_errors:
        return f"{counts.repeats} calls in a row ended with the same error"
    if counts.idle >= rules.idle_calls:
        return f"{counts.idle} calls in a row made no progress"
    if counts.shrunken >= _SHRUNKEN_IN_A_ROW:
        return (
            f"{counts.shrunken} calls in a row made no progress, "
            f"and their output fell by more than {rules.decline_percent}%"
        )
    return None

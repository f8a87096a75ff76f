"""The hourly caps on calls and tokens, over a sliding window."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

HOUR = timedelta(hours=1)


class Start(Struct, frozen=True):
    at: datetime
    tokens: int = 0


def in_last_hour(starts: Sequence[Start], now: datetime) -> list[Start]:
    # After the clock is set back, calls lie in the future; they must not hold the run for long.
    return [start for start in starts if abs(start.at - now) < HOUR]


def next_slot(
    starts: Sequence[Start], now: datetime, max_calls: int, max_tokens: int = 0
) -> datetime | None:
    """When a call may start, or None if it may start now."""
    calls = tokens = 0
    for start in sorted(in_last_hour(starts, now), key=lambda start: start.at, reverse=True):
        calls, tokens = calls + 1, tokens + start.tokens
        if calls >= max_calls or 0 < max_tokens <= tokens:
            return start.at + HOUR
    return None

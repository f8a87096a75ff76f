"""Waiting out a service that fails without saying for how long."""

from datetime import datetime, timedelta

from msgspec import Struct

FIRST = timedelta(seconds=5)
LONGEST = timedelta(minutes=10)


class Backoff(Struct, frozen=True):
    error: str
    since: datetime
    failed_at: datetime
    delay: timedelta
    is_limit: bool  # a usage limit that names no reset, as against an outage

    @property
    def until(self) -> datetime:
        return self.failed_at + self.delay


def after_failure(backoff: Backoff | None, error: str, is_limit: bool, now: datetime) -> Backoff:
    if backoff is None:
        return Backoff(error, now, now, FIRST, is_limit)
    # Calls that ran side by side and failed together are one failure.
    delay = backoff.delay if now < backoff.until else min(backoff.delay * 2, LONGEST)
    return Backoff(error, backoff.since, now, delay, is_limit)

"""Waiting out a service that fails without saying for how long."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

FIRST = timedelta(seconds=5)
LONGEST = timedelta(minutes=10)

# A usage limit that names no reset, a failing service, or a CLI that does not get as far as that.
Cause = Literal["limit", "outage", "cli"]


class Backoff(Struct, frozen=True):
    error: str
    since: datetime
    failed_at: datetime
    delay: timedelta
    cause: Cause

    @property
    def until(self) -> datetime:
        return self.failed_at + self.delay


def after_failure(backoff: Backoff | None, error: str, cause: Cause, now: datetime) -> Backoff:
    if backoff is None:
        return Backoff(error, now, now, FIRST, cause)
    # Calls that ran side by side and failed together are one failure.
    delay = backoff.delay if now < backoff.until else min(backoff.delay * 2, LONGEST)
    return Backoff(error, backoff.since, now, delay, cause)

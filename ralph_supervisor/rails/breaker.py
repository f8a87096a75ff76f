"""The circuit breaker: notices calls that go nowhere."""

from datetime import datetime

from msgspec import Struct


class Closed(Struct, frozen=True, tag="CLOSED"):
    idle: int = 0  # calls in a row without progress
    repeats: int = 0  # calls in a row with the same error


class HalfOpen(Struct, frozen=True, tag="HALF_OPEN"):
    reason: str
    tries_left: int


class Open(Struct, frozen=True, tag="OPEN"):
    reason: str
    retry_at: datetime


Breaker = Closed | HalfOpen | Open

"""What becomes of a task after a call."""

from msgspec import Struct


class Tally(Struct, frozen=True, omit_defaults=True):
    calls: int = 0

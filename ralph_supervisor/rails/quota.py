"""The account's usage windows, and whether a call fits into them."""

from datetime import datetime

from msgspec import Struct

FIVE_HOUR, WEEKLY = "five_hour", "seven_day"


class Window(Struct, frozen=True):
    name: str  # FIVE_HOUR, WEEKLY, or a limit on one model such as "seven_day_opus"
    used: float  # a fraction, which can pass 1
    resets_at: datetime
    closed: bool = False


class Reading(Struct, frozen=True):
    """What the service said of the account during a call."""

    windows: tuple[Window, ...]
    has_overage: bool = False  # calls past a closed window go through, and are billed


class Quota(Struct, frozen=True):
    windows: tuple[Window, ...] = ()
    has_overage: bool = False

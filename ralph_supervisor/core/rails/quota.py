"""The account's usage windows, and whether a call fits into them."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

FIVE_HOUR, WEEKLY = "five_hour", "seven_day"
WAKE_MARGIN = timedelta(seconds=3)
TRY_EVERY = timedelta(minutes=30)
_NEARLY_SPENT = 0.8
_FIRST_GUESS = {FIVE_HOUR: 0.02, WEEKLY: 0.002}  # a call's share, until one has been measured
_RECENT_CALLS = 5
_SAME_RESET = timedelta(minutes=2)


class Window(Struct, frozen=True):
    name: str  # FIVE_HOUR, WEEKLY, or a limit on one model such as "seven_day_opus"
    used: float  # a fraction, which can pass 1
    resets_at: datetime
    closed: bool = False
    model: str | None = None  # the model setting that met it, when it may not bind the others

    @property
    def label(self) -> str:
        return {FIVE_HOUR: "5-hour", WEEKLY: "weekly"}.get(self.name, self.name.replace("_", " "))


class Reading(Struct, frozen=True):
    """What the service said of the account during a call."""

    windows: tuple[Window, ...]
    has_overage: bool = False  # calls past a closed window go through, and are billed


class Quota(Struct, frozen=True):
    windows: tuple[Window, ...] = ()
    has_overage: bool = False
    last_call: datetime | None = None
    shares: dict[str, tuple[float, ...]] = {}  # what recent calls took of each window


class Rules(Struct, frozen=True):
    reserve: float
    allow_overage: bool
    model: str = ""


class Hold(Struct, frozen=True):
    reason: str
    until: datetime
    try_at: datetime | None = None  # when to ask again before then
    billed: bool = False  # a call now would be paid for as overage
    pacing: bool = False  # a call would fit; waiting only spreads them out


def with_reading(quota: Quota, reading: Reading, model: str) -> Quota:
    windows = {window.name: window for window in quota.windows}
    for window in reading.windows:
        shared = window.name in (FIVE_HOUR, WEEKLY)
        windows[window.name] = window if shared else replace(window, model=model)
    return replace(quota, windows=tuple(windows.values()), has_overage=reading.has_overage)


def after_success(quota: Quota, before: Quota) -> Quota:
    """Learn a call's share of each window; and one that let the call through is open."""
    earlier = {window.name: window for window in before.windows}
    shares = dict(quota.shares)
    for window in quota.windows:
        old = earlier.get(window.name)
        if old and abs(old.resets_at - window.resets_at) < _SAME_RESET and old.used <= window.used:
            recent = (*shares.get(window.name, ()), window.used - old.used)
            shares[window.name] = recent[-_RECENT_CALLS:]
    windows = tuple(
        window
        for window in quota.windows
        if quota.has_overage or not (window.closed and window in before.windows)
    )
    return replace(quota, windows=windows, shares=shares)


def is_on_overage(quota: Quota, now: datetime) -> bool:
    return quota.has_overage and any(each.closed and each.resets_at > now for each in quota.windows)


def hold(quota: Quota, now: datetime, open_tasks: int, rules: Rules) -> Hold | None:
    if quota.has_overage and rules.allow_overage:
        return None
    holds = [
        found
        for window in quota.windows
        if window.model in (None, rules.model)
        and (found := _hold_for(window, quota, open_tasks, rules))
        and found.until > now
    ]
    return max(holds, key=lambda found: (not found.pacing, found.until), default=None)


def _hold_for(window: Window, quota: Quota, open_tasks: int, rules: Rules) -> Hold | None:
    wake = window.resets_at + WAKE_MARGIN
    if window.closed and quota.has_overage:
        reason = f"the {window.label} quota is spent, and more would be billed (ALLOW_OVERAGE)"
        return Hold(reason, wake, billed=True)
    if window.closed:
        try_at = quota.last_call + TRY_EVERY if quota.last_call else None
        return Hold(f"the {window.label} quota is spent", wake, try_at)
    if window.used <= _NEARLY_SPENT:
        return None
    shares = quota.shares.get(window.name)
    typical = sum(shares) / len(shares) if shares else _FIRST_GUESS.get(window.name, 0.0)
    spare = 1 - window.used - rules.reserve
    state = f"the {window.label} quota is {window.used:.0%} used"
    if spare < typical:
        return Hold(f"{state}, too much for another call", wake)
    if window.name == FIVE_HOUR and shares and quota.last_call and spare < typical * open_tasks:
        gap = (window.resets_at - quota.last_call) / (spare // typical + 1)
        return Hold(f"{state}, so calls are spread out", quota.last_call + gap, pacing=True)
    return None

"""How a call ended, the same for every agent."""

from datetime import datetime
from typing import Any

from msgspec import Struct


class Finished(Struct, frozen=True):
    pass


class Failed(Struct, frozen=True):
    error: str


class TimedOut(Struct, frozen=True):
    pass


class Interrupted(Struct, frozen=True):
    """Ralph ended the call, or died during it."""


class OutOfBudget(Struct, frozen=True):
    pass


class SessionLost(Struct, frozen=True):
    """The session to resume is unknown or too long; a fresh one would work."""

    error: str


class LimitHit(Struct, frozen=True):
    error: str
    window: str
    resets_at: datetime | None


class Outage(Struct, frozen=True):
    """A brief 429, a 5xx or a lost network."""

    error: str
    answered: bool  # the service was reached


class NeedsPerson(Struct, frozen=True):
    error: str  # with the fix


Ending = (
    Finished
    | Failed
    | TimedOut
    | Interrupted
    | OutOfBudget
    | SessionLost
    | LimitHit
    | Outage
    | NeedsPerson
)
Futile = NeedsPerson | LimitHit  # known before the CLI has given up retrying


class Refusal(Struct, frozen=True):
    action: str  # the command or path that was refused
    rule: str  # what would allow it; empty when no rule can


class Outcome(Struct, frozen=True, kw_only=True):
    ending: Ending
    final_message: str = ""
    output_size: int = 0  # characters of the model's own words and tool calls
    cost_usd: float = 0.0  # of this call alone
    tokens: int = 0  # input and output, without the cache
    cache_read_tokens: int = 0
    cache_written_tokens: int = 0
    turns: int = 0
    session: str | None = None
    context_tokens: int = 0
    refusals: tuple[Refusal, ...] = ()
    used_browser: bool = False
    answer: Any = None  # to the request's schema, not yet validated
    paid_by_key: bool = False  # or metered in another way, whatever the login suggested
    declined: str = ""  # why the model's safeguards refused the request

    @property
    def was_cut_short(self) -> bool:
        """By the service, the CLI or Ralph, and so through no fault of the task's."""
        if isinstance(self.ending, Failed):
            return not (self.output_size or self.declined)  # it never reached the model
        return not isinstance(self.ending, Finished | TimedOut)

"""What Ralph asks of an agent and what it hears back, the same for every CLI."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from ralph_supervisor.rails.quota import Reading


class Account(Struct, frozen=True):
    payer: Literal["subscription", "api_key", "gateway", "unknown"]
    key: str  # tells accounts apart without revealing the credential
    overriding_variable: str = ""  # set when a key in the environment beats a login


class Request(Struct, frozen=True, kw_only=True):
    prompt: str
    rules: str  # the same from call to call, so that it is cached
    root: Path
    resume: str | None = None  # the session to carry on
    spent_in_session: float = 0.0
    model: str = ""
    budget_usd: float | None = None
    allow: tuple[str, ...] = ()  # rules granted while the run is going
    check_commands: tuple[str, ...] = ()  # which the agent may always run
    schema: dict[str, Any] | None = None  # asks for a structured answer, from a read-only call


# During a call


class Said(Struct, frozen=True):
    text: str


class UsedTool(Struct, frozen=True):
    name: str
    argument: str  # the command or path, on one line


class ContextSize(Struct, frozen=True):
    tokens: int


class Retrying(Struct, frozen=True):
    reason: str
    answered: bool = True  # the service was reached


class Unreadable(Struct, frozen=True):
    why: str


Event = Said | UsedTool | ContextSize | Reading | Retrying | Unreadable


# How it ended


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


EVERY_COMMAND = "Bash"  # the rule for a command that no narrower one can match


class Refusal(Struct, frozen=True):
    action: str  # the command or path that was refused
    rule: str  # what would allow it; empty when no rule can


class Outcome(Struct, frozen=True, kw_only=True):
    ending: Ending
    final_message: str = ""
    output_size: int = 0  # characters of the model's own words and tool calls
    cost_usd: float = 0.0  # of this call alone
    tokens: int = 0  # input and output, without the cache
    turns: int = 0
    session: str | None = None
    context_tokens: int = 0
    refusals: tuple[Refusal, ...] = ()
    used_browser: bool = False
    answer: Any = None  # to the request's schema, not yet validated

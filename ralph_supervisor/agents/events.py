"""What Ralph asks of an agent and what it hears during the call, the same for every CLI."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from ralph_supervisor.core.rails.quota import Reading


class Account(Struct, frozen=True):
    payer: Literal["subscription", "api_key", "gateway", "unknown"]
    key: str  # tells accounts apart without revealing the credential
    overriding_variable: str = ""  # set when a key in the environment beats a login


class Request(Struct, frozen=True, kw_only=True):
    prompt: str
    rules: str  # the same from call to call, so that it is cached
    root: Path  # the project's folder in the checkout
    env: dict[str, str] = {}  # variables that differ there from Ralph's own
    resume: str | None = None  # the session to carry on
    spent_in_session: float = 0.0
    model: str = ""
    effort: str = ""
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

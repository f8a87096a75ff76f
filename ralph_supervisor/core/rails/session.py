"""When a conversation with the agent is carried on, and when it is left."""

from datetime import datetime, timedelta

from msgspec import Struct


class Session(Struct, frozen=True):
    id: str
    agent: str
    started: datetime
    last_used: datetime
    context_tokens: int = 0
    cost_usd: float = 0.0
    prompt_digest: str = ""  # of the prompt file as this session last saw it


class Rules(Struct, frozen=True):
    agent: str
    carry_on: bool
    expiry: timedelta
    max_tokens: int


def reason_to_leave(session: Session, now: datetime, rules: Rules) -> str | None:
    if not rules.carry_on:
        return "every call starts fresh"
    if session.agent != rules.agent:
        return "another agent is in use"
    if now - session.started >= rules.expiry:
        return "the last one has expired"
    if session.context_tokens > rules.max_tokens:
        return f"the context has passed {rules.max_tokens:,} tokens"
    return None

"""When a conversation with the agent is carried on, and when it is left."""

from datetime import datetime, timedelta

from msgspec import Struct

_LONG_CACHE, _SHORT_CACHE = timedelta(hours=1), timedelta(minutes=5)
_FRESH_START_TOKENS = 15_000  # the tools, the prompt, and a few files read again


class Session(Struct, frozen=True):
    id: str
    agent: str
    started: datetime
    last_used: datetime
    context_tokens: int = 0
    cost_usd: float = 0.0
    prompt_digest: str = ""  # of the prompt file as this session last saw it
    model: str = ""


class Rules(Struct, frozen=True):
    agent: str
    carry_on: bool
    expiry: timedelta
    max_tokens: int


def reason_to_leave(
    session: Session, now: datetime, rules: Rules, model: str = "", long_cache: bool = True
) -> str | None:
    """`long_cache`: a subscription pays, whose cache lasts an hour."""
    if not rules.carry_on:
        return "every call starts fresh"
    if session.agent != rules.agent:
        return "another agent is in use"
    if now - session.started >= rules.expiry:
        return "the last one has expired"
    if session.context_tokens > rules.max_tokens:
        return f"the context has passed {rules.max_tokens:,} tokens"
    lifetime = _LONG_CACHE if long_cache else _SHORT_CACHE
    is_cold = model != session.model or now - session.last_used >= lifetime
    if is_cold and session.context_tokens > _FRESH_START_TOKENS:
        return "the cache has gone cold, and writing it again would cost more"
    return None

"""What a CLI's own error text says about limits. Never give it the model's words."""

import re
from datetime import datetime

from ralph_supervisor.agents.reset_times import reset_time
from ralph_supervisor.core.outcome import LimitHit, NeedsPerson, Outage
from ralph_supervisor.core.rails.quota import FIVE_HOUR, WEEKLY
from ralph_supervisor.text import one_line

SPENDING = "spending"  # a cap on money, where the other windows are on use

_LONGEST = 1000  # the CLI leads with the reason
_BRIEF = (
    r"not your usage limit|temporarily limiting requests|request rejected \(429\)"
    r"|\brate limit reached|\b529 overloaded"
)
_WARNING = r"(you've used|you're close to|approaching)\b"
_NEEDS_PERSON = (
    r"credit balance is too low|your org is out of usage|your seat type doesn't include"
    r"|usage allocation has been disabled|usage limit is set to \$0(?!\.\d*[1-9])"
    r"|service is disabled for your org|reached your specified [a-z ]{0,20}usage limit"
)
_LIMIT = (
    r"you've (hit|reached) your [^.·∙]{0,40}?\b(limit|budget)\b"
    r"|you're out of (extra usage|usage credits)|requires usage credits|spending cap reached"
    r"|(^|(hour|session|weekly|usage) )limit reached"
)
_ONE_MODEL = r"\b(opus|sonnet|haiku|fable)\b"
_ON_MONEY = r"spend|monthly|budget|usage credit limit"


def read_limit(message: str, now: datetime) -> LimitHit | NeedsPerson | Outage | None:
    """None for a mere warning, and for text about anything else."""
    text = one_line(message[: 10 * _LONGEST], _LONGEST).replace("’", "'")
    words, shown = text.lower(), one_line(text, 300)
    if re.search(_NEEDS_PERSON, words):
        return NeedsPerson(f"{shown.rstrip('.')}. Add credit, or ask the account's admin.")
    if re.search(_BRIEF, words):
        # The CLI puts these words before a gateway's own, which may name a real limit and its end.
        inner = _limit(text.partition(" · ")[2], now)
        return inner if inner and inner.resets_at else Outage(shown, answered=True)
    return _limit(text, now)


def _limit(text: str, now: datetime) -> LimitHit | None:
    words, shown = text.lower(), one_line(text, 300)
    if re.match(_WARNING, words) or not (limit := re.search(_LIMIT, words)):
        return None
    return LimitHit(shown, _window(words[: limit.end()]), reset_time(text[limit.end() :], now))


def _window(words: str) -> str:
    if model := re.search(_ONE_MODEL, words):
        return f"{WEEKLY}_{model[1]}"
    if re.search(_ON_MONEY, words):
        return SPENDING
    return WEEKLY if "weekly" in words else FIVE_HOUR

"""What Codex's stream leaves out, from its own log of the session: tokens, context and quota.

The stream counts tokens over the whole session, and only when a call succeeds.
"""

import glob
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ralph_supervisor.agents.fields import Fields, parse
from ralph_supervisor.core.rails.quota import FIVE_HOUR, WEEKLY, Reading, Window

CACHE = ("cached_input_tokens", "cache_write_input_tokens")
_DAY_MINUTES = 24 * 60


class Usage(Struct, frozen=True):
    """Of the session's latest call."""

    tokens: int = 0
    context_tokens: int = 0
    turns: int = 0
    reading: Reading | None = None
    cache_read: int = 0
    cache_written: int = 0


def latest_usage(home: Path, session: str) -> Usage:
    """Empty if there is no log, or none that can be understood."""
    before = total = context = turns = 0
    reading, earlier, latest = None, Fields(), Fields()
    for record in _records(home, session):
        if record.text("type") == "task_started":
            before, turns, reading, earlier = total, 0, None, latest
        elif record.text("type") == "token_count":
            info = record.child("info")
            so_far = uncached_tokens(info.child("total_token_usage"))
            latest = info.child("total_token_usage") or latest
            turns += so_far > total
            total = max(total, so_far)
            context = info.child("last_token_usage").count("input_tokens") or context
            reading = _reading(record.child("rate_limits")) or reading
    read, written = (max(0, latest.count(name) - earlier.count(name)) for name in CACHE)
    return Usage(total - before, context, turns, reading, read, written)


def uncached_tokens(usage: Fields) -> int:
    return max(0, usage.count("input_tokens", "output_tokens") - usage.count("cached_input_tokens"))


def _records(home: Path, session: str) -> Iterator[Fields]:
    with suppress(OSError, ValueError):
        for path in home.glob(f"sessions/*/*/*/rollout-*-{glob.escape(session)}.jsonl"):
            with path.open(errors="replace") as log:
                for line in log:
                    if '"token_count"' in line or '"task_started"' in line:
                        yield parse(line).child("payload")


def _reading(limits: Fields) -> Reading | None:
    if limits.text("limit_id") not in ("", "codex"):  # another model's allowance
        return None
    windows = tuple(filter(None, (_window(limits.child(key)) for key in ("primary", "secondary"))))
    return Reading(windows, limits.child("credits").flag("has_credits")) if windows else None


def _window(report: Fields) -> Window | None:
    name = WEEKLY if report.count("window_minutes") > _DAY_MINUTES else FIVE_HOUR
    used, resets_at = report.number("used_percent") / 100, report.instant("resets_at")
    return Window(name, used, resets_at, closed=used >= 1) if resets_at else None

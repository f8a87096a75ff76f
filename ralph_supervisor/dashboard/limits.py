"""How much is used of each thing that can run out."""

from collections.abc import Iterator

from textual.content import Content

from ralph_supervisor.core.rails.quota import FIVE_HOUR, WEEKLY
from ralph_supervisor.dashboard.looks import bar, toned
from ralph_supervisor.dashboard.panel import LABEL_WIDTH, Panel, labelled
from ralph_supervisor.text import duration
from ralph_supervisor.views.board import RunBoard
from ralph_supervisor.views.overview import Overview

_WORDS_WIDTH = 21
_DAY = 24 * 3600


class Limits(Panel):
    BORDER_TITLE = "Limits"

    def rows(self, board: RunBoard, width: int) -> Iterator[Content]:
        for label, used, words in _gauges(board.overview):
            tone = "bad" if used >= 1 else "warn" if used >= 0.8 else "busy"
            gauge = bar(max(width - LABEL_WIDTH - _WORDS_WIDTH, 3), (used, tone))
            yield labelled(label, gauge, " ", toned(words, "" if used else "quiet"))


def _gauges(overview: Overview) -> Iterator[tuple[str, float, str]]:
    run, usage, caps = overview.run, overview.usage, overview.run.caps
    calls = usage.calls / caps.calls_per_hour
    tokens = usage.tokens / caps.tokens_per_hour if caps.tokens_per_hour else 0
    if tokens > calls:
        yield "Hourly", tokens, f"{tokens:.0%} of the tokens"
    else:
        yield "Hourly", calls, f"{usage.calls:,} of {caps.calls_per_hour:,} calls"
    yield "5-hour", *_quota(overview, FIVE_HOUR)
    yield "Weekly", *_quota(overview, WEEKLY)
    if caps.iterations:
        words = f"{run.loop_count:,} of {caps.iterations:,} calls"
        yield "Run", run.loop_count / caps.iterations, words
    else:
        yield "Run", 0, f"{run.loop_count:,} calls, no cap"


def _quota(overview: Overview, name: str) -> tuple[float, str]:
    """Of a week's limits, on all models and on one, the fuller is what counts."""
    windows = [window for window in overview.run.quota.windows if window.name.startswith(name)]
    going = [window for window in windows if window.resets_at > overview.now]
    if not going:
        return 0, "has been reset" if windows else "not reported"
    window = max(going, key=lambda window: (window.closed, window.used))
    used = max(window.used, window.closed)
    days, rest = divmod(round((window.resets_at - overview.now).total_seconds()), _DAY)
    left = f"{days}d {rest // 3600}h" if days else duration(rest)
    return used, f"{used:.0%}, resets {left}"

"""The totals of `metrics.jsonl`, which may have been begun by frankbria's tool."""

from pathlib import Path

import msgspec

from ralph_supervisor.errors import RalphError
from ralph_supervisor.text import BOM


class Loop(msgspec.Struct, frozen=True):
    duration: float
    success: bool
    calls: int = 1
    cost_usd: float = 0.0


class Stats(msgspec.Struct):
    total_loops: int = 0
    successful: int = 0
    avg_duration: float = 0.0
    total_calls: int = 0
    total_cost_usd: float = 0.0


def read_stats(path: Path) -> tuple[Stats, list[int]]:
    """With the numbers of the lines that could not be read, such as one that a crash cut short."""
    if not path.is_file():
        raise RalphError(f"{path}: does not exist. It appears after the first call of a run.")
    stats, seconds, unreadable = Stats(), 0.0, []
    with path.open(encoding="utf-8", errors="replace") as file:
        for number, line in enumerate(file, start=1):
            if not (line := line.removeprefix(BOM).strip()):
                continue
            try:
                loop = msgspec.json.decode(line, type=Loop, strict=False)
            except msgspec.DecodeError:
                unreadable.append(number)
                continue
            stats.total_loops += 1
            stats.successful += loop.success
            stats.total_calls += loop.calls
            stats.total_cost_usd += loop.cost_usd
            seconds += loop.duration
    if unreadable and not stats.total_loops:
        raise RalphError(f"{path}: has no line of metrics in UTF-8 JSON. Move it away.")
    stats.avg_duration = round(seconds / max(stats.total_loops, 1), 2)
    stats.total_cost_usd = round(stats.total_cost_usd, 6)
    return stats, unreadable

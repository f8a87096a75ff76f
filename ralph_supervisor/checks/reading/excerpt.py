"""Cutting a check's output down to the part that names the failure."""

import re
from collections.abc import Iterable, Sequence

from ralph_supervisor.core.checks import heading_for

MOST_CHARACTERS = 3000
_WIDTH = 300
_WINDOW = 200  # lines kept from the place where the failure is reported
_SEARCHED = 5000  # lines, for a sign of failure where there is no such report
_ENDING = 700  # characters kept for the last lines, where runners sum up

# Where a runner begins its account of a failure.
_REPORT = re.compile(
    r"(FAIL|ERROR): \S+ \(|=+ (FAILURES|ERRORS) =|  ● (?!Console)| FAIL  |  \d+ failing$"
    r"| *not ok \d|✖ failing| *--- FAIL|---- .+ stdout ----|error(\[E\d+\])?: "
    r"|Failures:$|There (was|were) \d+ (failure|error)|  \d+\) (Failure|Error|test )"
)
_TELLING = re.compile(
    r"(?i)error|fail|assert|expect|receiv|actual|panic|exception|fatal|not ok|[●✖✗❯]"
    r"|^E  |^>|^___|\w\.\w+:\d+"
)


def excerpt_of(output: Sequence[str], failures: Sequence[str], note: str = "") -> str:
    said = [line[:_WIDTH] for line in output if line]
    start = next((n for n, line in enumerate(said) if _REPORT.match(line)), None)
    if start is None:
        start = next((n for n, line in enumerate(said[:_SEARCHED]) if _TELLING.search(line)), 0)
    start = max(start - 3, 0)
    window = list(enumerate(said[start : start + _WINDOW], start))
    last = [(n, said[n]) for n in reversed(range(len(said))[-_WINDOW:])]
    heading = "".join(f"{line}\n" for line in (note, heading_for(failures)) if line)
    room = MOST_CHARACTERS - len(heading)
    lines = _fitting(last, room)
    if len(lines) < len(said):
        lines = _fitting(_near_telling(window), room - _ENDING)
        lines |= _fitting(last, room - sum(map(_size, lines.values())))
    shown = (line if not n or n - 1 in lines else f"…\n{line}" for n, line in sorted(lines.items()))
    return (heading + "\n".join(shown)).strip()


def _near_telling(window: list[tuple[int, str]]) -> list[tuple[int, str]]:
    telling = {number for number, line in window if _TELLING.search(line)}
    return [(n, line) for n, line in window if not telling.isdisjoint(range(n - 2, n + 3))]


def _fitting(lines: Iterable[tuple[int, str]], room: int) -> dict[int, str]:
    kept = {}
    for number, line in lines:
        if (room := room - _size(line)) < 0:
            break
        kept[number] = line
    return kept


def _size(line: str) -> int:
    return len(line) + len("\n…\n")

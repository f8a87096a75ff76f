"""Cutting a check's output down to the part that names the failure."""

import re
from collections import deque
from collections.abc import Iterable, Sequence

from ralph_supervisor.core.checks import heading_for

MOST_CHARACTERS = 3000
_WIDTH = 300
_WINDOW = 200  # lines kept from the place where the failure is reported
_ENDING = 700  # characters kept for the last lines, where runners sum up

# Where a runner begins its account of a failure.
_REPORT = re.compile(
    r"(FAIL|ERROR): \S+ \(|=+ (FAILURES|ERRORS) =|  ● (?!Console)| FAIL  |  \d+ failing$"
    r"| *not ok \d|✖ failing| *--- FAIL|---- .+ stdout ----|error(\[E\d+\])?: "
)
_TELLING = re.compile(
    r"(?i)error|fail|assert|expect|receiv|actual|panic|exception|fatal|not ok|[●✖✗❯]"
    r"|^E  |^>|^___|\w\.\w+:\d+"
)


class Excerpt:
    """Holds a bounded number of lines, however many it reads."""

    def __init__(self) -> None:
        self._count = 0
        self._last: deque[tuple[int, str]] = deque(maxlen=_WINDOW)
        self._window: list[tuple[int, str]] = []
        self._at_report = False

    def read(self, line: str) -> None:
        if not line.strip():
            return
        self._count += 1
        self._last.append((self._count, line[:_WIDTH]))
        if not self._at_report and _REPORT.match(line):
            self._at_report, self._window = True, list(self._last)[-4:]
        elif not self._window and _TELLING.search(line):
            self._window = list(self._last)[-4:]
        elif 0 < len(self._window) < _WINDOW:
            self._window.append(self._last[-1])

    def text(self, failures: Sequence[str], note: str = "") -> str:
        heading = "".join(f"{line}\n" for line in (note, heading_for(failures)) if line)
        room = MOST_CHARACTERS - len(heading)
        lines = _fitting(reversed(self._last), room)
        if len(lines) < self._count:
            lines = _fitting(_near_telling(self._window), room - _ENDING)
            lines |= _fitting(reversed(self._last), room - sum(map(_size, lines.values())))
        shown = (
            line if number == 1 or number - 1 in lines else f"…\n{line}"
            for number, line in sorted(lines.items())
        )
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

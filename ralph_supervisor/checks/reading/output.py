"""Taking in a check's output: masked, logged and kept, in bounded memory, disk and time."""

import re
from collections import defaultdict, deque
from typing import TextIO

from ralph_supervisor.checks.chains import MARK
from ralph_supervisor.masking import Mask
from ralph_supervisor.text import plain

MOST_LOGGED = 10_000_000  # characters; past them the log takes only the last lines
MOST_READ = 1_500_000  # characters; past them only notable lines and the last ones are read
_LAST_LINES = 2000
_WIDTH = 500
_BATCH = 64_000  # bytes; a line at a time would cost ten times as much
_HARMLESS = bytes([9, 10, *range(0x20, 0x7F), *range(0x80, 0xC2), *range(0xC3, 0x100)])
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_NOTABLE = re.compile(r"\n((?:FAIL|ERROR| FAIL|  ● | *not ok | *--- FAIL|\(fail\)).{0,500})")
_MARKED = re.compile(rf"(.*){MARK} ([\d.]+) (begins|ends)")


class Output:
    def __init__(self, log: TextIO, mask: Mask) -> None:
        self._log, self._mask = log, mask
        self._batch = bytearray()
        self._size = 0
        self._first: list[str] = []
        self._last: deque[str] = deque()
        self._room = MOST_READ  # for notable lines
        self._unlogged: deque[str] = deque(maxlen=_LAST_LINES)

    def take(self, data: bytes) -> None:
        self._batch += data
        self._batch.append(10)
        if len(self._batch) > _BATCH:
            self._flush()

    def finish(self) -> list[str]:
        """The lines to read, with the marks of the steps."""
        self._flush()
        if self._unlogged:
            self._log.write("[too long: only the last lines follow]\n")
            self._log.writelines(f"{line[:_WIDTH]}\n" for line in self._unlogged)
        return [line[:_WIDTH].rstrip() for line in "".join([*self._first, *self._last]).split("\n")]

    def _flush(self) -> None:
        text = self._mask(_shown(bytes(self._batch)))
        self._batch.clear()
        logged = "\n".join(unmarked(text.split("\n"))) if MARK in text else text
        room = max(MOST_LOGGED - self._size, 0)
        cut = logged.rfind("\n", 0, room) + 1
        self._log.write(logged[:cut])
        self._unlogged.extend(logged[cut:].split("\n")[:-1])
        (self._first if self._size < MOST_READ else self._last).append(text)
        self._size += len(text)
        if len(self._last) > 4:
            old = self._last.popleft()
            notable = _NOTABLE.findall(f"\n{old}") if self._room > 0 else []
            kept = old if MARK in old else "".join(f"{line}\n" for line in notable)
            self._room -= len(kept)
            self._first.append(kept if self._room > -MOST_READ else "")


def _shown(data: bytes) -> str:
    if b"\r" in data:  # of a line that redraws itself, a terminal shows the last state
        data = b"\n".join(line.rstrip(b"\r").rpartition(b"\r")[2] for line in data.split(b"\n"))
    data = _COLOUR.sub(b"", data)
    text = data.decode(errors="replace")
    is_plain = not data.translate(None, _HARMLESS) and not re.search(
        rb"\xe2(\x80[\xaa-\xae]|\x81)", data
    )
    return text if is_plain else plain(text)


def unmarked(lines: list[str]) -> list[str]:
    """A mark may follow output that had no line end."""
    before = (line.partition(MARK) for line in lines)
    return [text for text, mark, _ in before if not mark or (text and not text.endswith(": "))]


def by_step(lines: list[str]) -> dict[str, list[str]]:
    """pnpm and turbo mix their packages' lines, and label the marks as they do the lines."""
    found: dict[str, list[str]] = defaultdict(list)
    running = [("", "")]  # the labels and ids of the steps, in the order in which a line tries them
    for line in lines:
        mark = _MARKED.match(line) if MARK in line else None
        if mark and mark[3] == "begins":
            running.insert(0, (mark[1] if mark[1].endswith(": ") else "", mark[2]))
            running.sort(key=lambda step: -len(step[0]))
            continue
        text = mark[1] if mark else line
        for label, step in running:
            if text.startswith(label.rstrip()):
                found[step].append(text[len(label) :])
                break
        if mark:
            running = [step for step in running if step[1] != mark[2]]
    return found

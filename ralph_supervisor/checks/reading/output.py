"""Taking in a check's output: masked, logged and read, in bounded memory and disk."""

from collections import deque
from pathlib import Path
from typing import TextIO

from ralph_supervisor.checks.reading.absence import Absence
from ralph_supervisor.checks.reading.excerpt import Excerpt
from ralph_supervisor.checks.reading.runners import Complaints, FailingTests
from ralph_supervisor.masking import Mask
from ralph_supervisor.text import plain

MOST_LOGGED = 10_000_000  # characters; past them the log takes only the last lines
_LAST_LINES = 2000
_READ_WIDTH = 500


class Output:
    def __init__(self, root: Path, log: TextIO, mask: Mask) -> None:
        self.absence, self.excerpt = Absence(), Excerpt()
        self._tests, self._complaints = FailingTests(), Complaints()
        self._root = f"{root.resolve()}/"
        self._log, self._mask = log, mask
        self._room = MOST_LOGGED
        self._unlogged: deque[str] = deque(maxlen=_LAST_LINES)

    def take(self, data: bytes) -> None:
        # Of a line that redraws itself, a terminal shows what follows the last return.
        shown = data.rstrip(b"\r").rpartition(b"\r")[2]
        line = self._mask(plain(shown.decode(errors="replace")))
        self._room -= len(line) + 1
        if self._room >= 0:
            self._log.write(f"{line}\n")
        else:
            self._unlogged.append(f"{line[:_READ_WIDTH]}\n")
        # Without the root, a test has the same name in every worktree.
        line = line[:_READ_WIDTH].replace(f"file://{self._root}", "").replace(self._root, "")
        for reader in (self._tests, self._complaints, self.absence, self.excerpt):
            reader.read(line.rstrip())

    def finish(self) -> None:
        if self._unlogged:
            self._log.writelines(["[too long: only the last lines follow]\n", *self._unlogged])

    def failures(self, of_tests: bool) -> tuple[str, ...]:
        """Beside failing tests, lines that look like a linter's are the tests' own output."""
        tests, complaints = self._tests.names(), self._complaints.names()
        return tuple(tests or complaints if of_tests else complaints or tests)

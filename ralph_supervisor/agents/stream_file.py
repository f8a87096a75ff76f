"""The file that keeps a call's raw output."""

import shutil
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ralph_supervisor.files import make_folder

HEAD_BYTES = 20_000_000
TAIL_BYTES = 1_000_000


class StreamFile:
    """Takes the first 20 MB line by line, and the last 1 MB, with the result, on closing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = self._create()
        self._room = HEAD_BYTES
        self._tail: deque[bytes] = deque()
        self._tail_size = self._left_out = 0

    def write(self, line: str) -> None:
        data = f"{line}\n".encode()
        self._room -= len(data)
        if self._room >= 0:
            self._append(data)
            return
        self._tail.append(data)
        self._tail_size += len(data)
        while self._tail_size > TAIL_BYTES:
            self._tail_size -= len(self._tail.popleft())
            self._left_out += 1

    def close(self) -> None:
        gap = b'{"type":"ralph_gap","lines":%d}\n' % self._left_out if self._left_out else b""
        try:
            self._append(gap + b"".join(self._tail))
        finally:
            self._file.close()

    def _create(self) -> BinaryIO:
        make_folder(self._path.parent)
        return self._path.open("w+b")

    def _append(self, data: bytes) -> None:
        with suppress(OSError):  # the next line tries again
            if not self._path.exists():
                self._put_back()
        self._file.write(data)
        self._file.flush()

    def _put_back(self) -> None:
        """The agent deleted the folder, but the open file can still be read."""
        deleted, self._file = self._file, self._create()
        with deleted:
            deleted.seek(0)
            shutil.copyfileobj(deleted, self._file)

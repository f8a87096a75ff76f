"""One run per project.

The lock file names its holder, and its modification time is the holder's heartbeat: where a network
file system does not share locks, that is how another machine knows that the run is alive.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project

HEARTBEAT_SECONDS = 15
_SILENCE_SECONDS = 4 * HEARTBEAT_SECONDS


class Holder(msgspec.Struct, frozen=True):
    pid: int
    host: str

    @property
    def is_elsewhere(self) -> bool:
        return self.host != os.uname().nodename


@contextmanager
def holding(project: Project) -> Iterator[Path]:
    """Keep other runs out. Yields the file to touch every `HEARTBEAT_SECONDS`."""
    path = heartbeat_file(project)
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with path.open("a+b", buffering=0) as file:
        if not _take(file) or _beats_elsewhere(file):
            raise RalphError(_refusal(project, _named_in(file)))
        found = os.fstat(file.fileno())
        file.truncate(0)
        file.write(msgspec.json.encode(Holder(os.getpid(), os.uname().nodename)))
        try:
            yield path
        finally:
            file.truncate(0)
            # When a killed run died still matters after a `ralph --reset-session`, say.
            os.utime(file.fileno(), ns=(found.st_atime_ns, found.st_mtime_ns))


def is_live(project: Project) -> bool:
    try:
        with heartbeat_file(project).open("rb") as file:
            return not _try_lock(file, fcntl.LOCK_SH) or _beats_elsewhere(file)
    except FileNotFoundError:
        return False


def holder(project: Project) -> Holder | None:
    """The live run's process."""
    if not is_live(project):
        return None
    with heartbeat_file(project).open("rb") as file:
        return _named_in(file)


def heartbeat_file(project: Project) -> Path:
    return project.state_dir / "lock"


def last_alive(project: Project) -> float | None:
    """When a killed run last gave a sign of life. Ask before taking the lock."""
    try:
        return heartbeat_file(project).stat().st_mtime
    except FileNotFoundError:
        return None


def _take(file: BinaryIO) -> bool:
    while not _try_lock(file, fcntl.LOCK_EX):
        if not _try_lock(file, fcntl.LOCK_SH):
            return False
        # Only `is_live` shares the lock, and only for an instant.
        fcntl.flock(file, fcntl.LOCK_UN)
        time.sleep(0.002)
    return True


def _try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _named_in(file: BinaryIO) -> Holder | None:
    file.seek(0)
    try:
        return msgspec.json.decode(file.read(), type=Holder)
    except msgspec.DecodeError:  # empty between runs
        return None


def _beats_elsewhere(file: BinaryIO) -> bool:
    named = _named_in(file)
    silence = abs(time.time() - os.fstat(file.fileno()).st_mtime)  # the clocks may differ
    return named is not None and named.is_elsewhere and silence < _SILENCE_SECONDS


def _refusal(project: Project, named: Holder | None) -> str:
    who = f" (process {named.pid} on {named.host})" if named else ""
    advice = "Watch it with `ralph-monitor`, or end it with `ralph stop`."
    if named and named.is_elsewhere:
        advice = f"End it with `ralph stop` there. If it has died, wait {_SILENCE_SECONDS} seconds."
    return f"{project.root}: a run is already going{who}. {advice}"

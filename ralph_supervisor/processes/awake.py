"""Keeping the machine from idling into sleep while a run lasts."""

import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Each holds the machine awake for as long as the command that it is given runs.
_CAFFEINATE = ("caffeinate", "-i")
_SYSTEMD = ("systemd-inhibit", "--what=idle:sleep", "--who=Ralph", "--why=A run is in progress")
# `cat` ends when its input closes, which happens however this process dies.
_ANNOUNCE_AND_HOLD = ("/bin/sh", "-c", "echo && exec cat")
_PATIENCE_SECONDS = 2


@contextmanager
def keep_awake() -> Iterator[bool]:
    """Yields whether the system agreed. A closed lid still puts a laptop to sleep."""
    holder = _start_holder()
    if holder is None:
        yield False
        return
    with holder:
        try:
            yield _has_announced(holder)
        finally:
            if holder.poll() is None:
                with suppress(ProcessLookupError, PermissionError):  # it has just ended
                    os.killpg(holder.pid, signal.SIGKILL)


def _start_holder() -> subprocess.Popen[bytes] | None:
    try:
        return subprocess.Popen(
            [*(_CAFFEINATE if sys.platform == "darwin" else _SYSTEMD), *_ANNOUNCE_AND_HOLD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # out of reach of Ctrl+C, and of any password prompt
        )
    except OSError:
        return None


def _has_announced(holder: subprocess.Popen[bytes]) -> bool:
    assert holder.stdout is not None
    readable, _, _ = select.select([holder.stdout], [], [], _PATIENCE_SECONDS)
    return bool(readable and holder.stdout.read(1))

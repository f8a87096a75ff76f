"""Starting a run in the background, and staying with it until it is really running."""

import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

_READY_PIPE = "RALPH_READY_PIPE"


def detach(arguments: list[str]) -> None:
    """Returns once the run calls `ready`. If it ends before that, exits as it did."""
    reading, writing = os.pipe()
    # The run writes to files, since a pipe would break if the terminal were closed meanwhile.
    with TemporaryFile() as output, TemporaryFile() as errors, os.fdopen(reading, "rb") as news:
        run = subprocess.Popen(
            # -P: a `click.py` in the user's project is not the library.
            [sys.executable, "-P", "-u", "-m", "ralph_supervisor", *arguments],
            env={**os.environ, _READY_PIPE: f"{writing} {os.fstat(writing).st_ino}"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            pass_fds=[writing],
            start_new_session=True,
        )
        os.close(writing)
        _accompany(
            run, news, [_Relay(output, sys.stdout.buffer), _Relay(errors, sys.stderr.buffer)]
        )
        if not news.read(1):
            code = run.wait()
            sys.exit(code if code >= 0 else 128 - code)
    threading.Thread(target=run.wait, daemon=True).start()  # no zombie under a dashboard


def ready() -> None:
    """Let go of whoever detached this run. Does nothing in the foreground."""
    if (pipe := _ready_pipe()) is None:
        return
    with Path(os.devnull).open("wb") as nowhere:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(nowhere.fileno(), stream.fileno())
    with suppress(BrokenPipeError):
        os.write(pipe, b"!")
    os.close(pipe)


def _ready_pipe() -> int | None:
    """The run's first checks inherit the variable without the pipe, and they may start a Ralph."""
    with suppress(KeyError, OSError):
        pipe, inode = map(int, os.environ.pop(_READY_PIPE).split())
        if os.fstat(pipe).st_ino == inode:
            return pipe
    return None


class _Relay:
    def __init__(self, file: IO[bytes], target: IO[bytes]) -> None:
        self._file, self._target, self._position = file, target, 0

    def catch_up(self) -> None:
        while data := os.pread(self._file.fileno(), 65_536, self._position):
            self._position += len(data)
            self._target.write(data)
            self._target.flush()


def _accompany(run: subprocess.Popen[bytes], news: IO[bytes], relays: list[_Relay]) -> None:
    """Pass on the run's words, and the user's Ctrl+C, until it is ready or gone."""
    usual = signal.signal(signal.SIGINT, lambda number, _: run.send_signal(number))
    try:
        settled = False
        while not settled:
            settled = bool(select.select([news], [], [], 0.05)[0])
            for relay in relays:
                relay.catch_up()
    finally:
        signal.signal(signal.SIGINT, usual)

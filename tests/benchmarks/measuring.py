"""What the benchmarks share."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple
from unittest.mock import patch

from tests.lab import processes


class Figure(NamedTuple):
    what: str
    value: str
    met: bool | None = None  # None where there is no target


def against(what, seconds, floor, most=None):
    ratio = seconds / floor
    return Figure(what, f"{seconds * 1000:6.0f} ms {ratio:6.2f}x", most and ratio <= most)


@contextmanager
def scratch_home(folder):
    """No credential is inherited, and nothing that was started here is left running."""
    home = folder / "home"
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Cook\nemail = cook@example.com\n")
    variables = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}
    variables |= {"TERM": "xterm-256color", "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={home}/no-bus"}
    with patch.dict(os.environ, variables, clear=True):
        try:
            yield
        finally:
            processes.sweep(home)


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def run(command, root, environment=None, codes=(0,)):
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run(command, cwd=root, env=environment, **streams)
    assert done.returncode in codes, f"{command}: {done.stdout[-2000:]}{done.stderr}"
    return done


def in_turns(*measures, rounds=21):
    """The median of each, taken in turns so that a noisy moment falls on all alike."""
    times = [[measure() for measure in measures] for _ in range(rounds + 1)][1:]
    return [median(column) for column in zip(*times, strict=True)]


def first_frame(command, root, words):
    """Seconds until the program has drawn `words` on an 80x24 terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    began, screen = time.perf_counter(), b""
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, cwd=root, start_new_session=True, **streams) as program:
        try:
            while not all(word.encode() in screen for word in words):
                assert select.select([ours], [], [], 30)[0], screen
                screen += os.read(ours, 65_536)
            return time.perf_counter() - began
        finally:
            program.kill()
            os.close(ours)
            os.close(theirs)

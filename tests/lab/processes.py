"""Waiting for things to happen, and finding the processes that a test started."""

import time
from contextlib import suppress

import psutil

PATIENCE = 180  # seconds; only a failing test waits this long, and CI machines are slow


def until(condition, otherwise="it never happened", seconds=PATIENCE):
    """Waits until `condition()` is true, and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, otherwise
        time.sleep(0.05)
    return value


def living_in(home):
    """The command line of each process that inherited a test's scratch HOME, by process."""
    return {
        process: " ".join(process.info["cmdline"] or ())
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get("HOME") == str(home)
    }


def sweep(home):
    def all_gone():
        left = living_in(home)
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return not left

    until(all_gone, "a process survived SIGKILL")

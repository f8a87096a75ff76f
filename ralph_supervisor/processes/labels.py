"""Labels that a process hands down to all it starts, so that leftovers can be told from strangers.

A label is a number made of three parts: the run's mark, the run, and the call. It travels in an
environment variable. On Linux it is also the value of a resource limit too high to matter, which
outlasts `env -i` and servers that write their title over their environment.
"""

import os
import random
import re
import resource
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, repeat

VARIABLE = "RALPH_LABELS"
_CALLS = 1 << 16
_RUNS = 1 << 13
_LOWEST = 1 << 62
_RLIMIT_LOCKS = 10  # Python has no name for it


def of_mark(mark: str) -> range:
    """The labels of every run with this mark."""
    first = _LOWEST + zlib.crc32(os.fsencode(mark)) * _RUNS * _CALLS
    return range(first, first + _RUNS * _CALLS)


def of_new_run(mark: str) -> range:
    first = random.SystemRandom().choice(of_mark(mark)[::_CALLS])
    return range(first, first + _CALLS)


class Dispenser:
    """Hands out the labels of the run that this process is."""

    def __init__(self) -> None:
        self._runs: list[Iterator[int]] = []

    @contextmanager
    def drawing_from(self, run: range) -> Iterator[None]:
        self._runs.append(chain.from_iterable(repeat(run)))
        try:
            yield
        finally:
            self._runs.pop()

    def draw(self) -> int:
        return next(self._runs[-1]) if self._runs else of_new_run(os.urandom(8).hex()).start


dispenser = Dispenser()


def labelled(environment: Mapping[str, str], label: int) -> dict[str, str]:
    """Labels add up, so that an outer Ralph still knows what an inner one starts."""
    return {**environment, VARIABLE: f"{os.environ.get(VARIABLE, '')} {label}".strip()}


def carried_by(pid: int) -> Iterator[int]:
    with suppress(OSError):
        yield from _in_limits(pid)
    with suppress(OSError):
        yield from map(int, re.findall(r"\b[0-9]{19}\b", _variable(pid)))


if sys.platform == "linux":
    # One for each depth of nesting. Linux ignores the first two; the last is in microseconds.
    _SPARE_LIMITS = (_RLIMIT_LOCKS, resource.RLIMIT_RSS, resource.RLIMIT_RTTIME)

    def labeller(label: int) -> Callable[[], None] | None:
        """What a new process does before its program runs."""
        return partial(_set_limit, label)

    def _set_limit(label: int) -> None:
        for limit in _SPARE_LIMITS:
            if resource.getrlimit(limit)[0] == resource.RLIM_INFINITY:
                with suppress(OSError, ValueError):
                    resource.setrlimit(limit, (label, resource.RLIM_INFINITY))
                    return

    def _in_limits(pid: int) -> list[int]:
        return [resource.prlimit(pid, limit)[0] for limit in _SPARE_LIMITS]

    def _variable(pid: int) -> str:
        # This is asked of every process after every call, and psutil takes five times as long.
        with open(f"/proc/{pid}/environ", "rb", buffering=0) as file:  # noqa: PTH123
            rest = (b"\0" + file.read()).partition(f"\0{VARIABLE}=".encode())[2]
        return os.fsdecode(rest.partition(b"\0")[0])

else:

    def labeller(label: int) -> Callable[[], None] | None:
        return None  # other systems do not show one process the limits of another

    def _in_limits(pid: int) -> list[int]:
        return []

    def _variable(pid: int) -> str:
        import psutil

        try:
            return psutil.Process(pid).environ().get(VARIABLE, "")
        except (psutil.Error, SystemError):  # macOS gives the latter for some that it protects
            return ""

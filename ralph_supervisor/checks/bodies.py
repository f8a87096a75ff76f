"""Knowing a failing test by its body, which stays the same when the test is moved or renamed."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import cache

from ralph_supervisor.checks.detection.steps import Read
from ralph_supervisor.checks.proof.source import Source

_MOST_TESTS = 200
_IN_A_FILE = re.compile(r"(.+?\.\w+)(?:::| > )(?:[^\[]*(?:::| > ))?(.+?)(\[.*\])?")
_IN_A_MODULE = re.compile(r"([\w.]+)\.\w+\.(\w+)( [(\[].*)?")  # unittest's


def bodies(names: Sequence[str], read: Read) -> tuple[tuple[str, str], ...]:
    """Each name with a digest, as far as the names lead to their tests."""
    inventory, found = cache(lambda path: Source(path, read(path)).test_texts), {}
    for name in names[:_MOST_TESTS]:
        for path, title, case in _places(name):
            if words := [t.replace(title, "").split() for t in inventory(path).get(title, ())]:
                found[name] = hashlib.sha256(ascii((words, case)).encode()).hexdigest()[:12]
    return tuple(found.items())


def _places(name: str) -> Iterator[tuple[str, str, str | None]]:
    """The files that may hold the test, with its own name and its parameters."""
    if parts := _IN_A_FILE.fullmatch(name):
        yield parts[1], parts[2], parts[3]
    elif parts := _IN_A_MODULE.fullmatch(name):
        for folder in ("", "test/", "tests/"):
            yield f"{folder}{parts[1].replace('.', '/')}.py", parts[2], parts[3]

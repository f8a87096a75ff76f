"""Ending a run's processes when the run itself is killed and cannot."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_supervisor.processes import labels
from ralph_supervisor.processes.family import Family

_GRACE_SECONDS = 2.0  # for the agent to take down its sandbox
# A shell does the waiting, as it is tiny. Each line replaces the sessions to end. The pipe ends
# without "done" only if the run has died.
_WATCH = """trap "" HUP INT TERM; sessions=
while read -r line; do [ "$line" = done ] && exit; sessions=$line; done
exec "$@" $sessions"""
_pipes: set[int] = set()  # to this process's watchers
_sessions: set[int] = set()


@contextmanager
def guarded(mark: str, stamp: Path, project_root: Path | None = None) -> Iterator[None]:
    """If this process dies, a watcher ends all that `run_process` started and touches `stamp`.

    `mark` is the name for `end_marked`. No other project on the machine may share it. In
    `project_root` the watcher then asks for the status, which records the crash in status.json.
    """
    run = labels.of_new_run(mark)
    sweep = [sys.executable, "-m", __name__, str(run.start), str(run.stop), str(stamp.absolute())]
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", _WATCH, "ralph-guardian", *sweep, str(project_root or "")],
        cwd=Path(__file__).parents[2],  # so that -m finds this package and none of the project's
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert watcher.stdin
    _pipes.add(watcher.stdin.fileno())
    try:
        with labels.dispenser.drawing_from(run):
            yield
    finally:
        _pipes.remove(watcher.stdin.fileno())
        watcher.communicate(b"done\n")


@contextmanager
def watched(session: int) -> Iterator[None]:
    """Name a session to the watcher, since macOS hides the labels of protected programs."""
    _sessions.add(session)
    _tell_watchers()
    try:
        yield
    finally:
        _sessions.discard(session)
        _tell_watchers()


def end_marked(mark: str) -> None:
    """End what earlier runs with this mark left, if their watchers died with them."""
    Family(labels.of_mark(mark)).end(_GRACE_SECONDS)


def _tell_watchers() -> None:
    for pipe in _pipes:
        with suppress(BrokenPipeError):
            os.write(pipe, f"{' '.join(map(str, _sessions))}\n".encode())


def _sweep(first: str, end: str, stamp: str, project_root: str, *sessions: str) -> None:
    Family(range(int(first), int(end)), map(int, sessions)).end(_GRACE_SECONDS)
    with suppress(OSError):
        Path(stamp).touch()
        if project_root:
            status = [sys.executable, "-P", "-m", "ralph_supervisor", "--status"]
            subprocess.run(status, cwd=project_root, check=False)


if __name__ == "__main__":
    _sweep(*sys.argv[1:])

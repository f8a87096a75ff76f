"""Clearing the lock files that a killed git leaves behind."""

import time
from pathlib import Path

from ralph_supervisor.workspace.git.repository import Repository

_PATIENCE_SECONDS = 5
# Editors and pagers keep these running for hours, and they take no lock.
_READERS = {"cat-file", "fsmonitor--daemon", "log", "show", "diff", "blame", "check-ignore"}


def clear_stale_locks(repository: Repository, thoroughly: bool = False) -> None:
    """A lock stays while any git that could own it is at work in the repository."""
    git_dir, common_dir = repository.git_dir, repository.common_dir
    locks = [git_dir / "index.lock", git_dir / "HEAD.lock"]
    if thoroughly or any(lock.exists() for lock in locks):
        locks += [common_dir / "packed-refs.lock", common_dir / "config.lock"]
        locks += common_dir.glob("refs/**/*.lock")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while any(lock.exists() for lock in locks) and time.monotonic() < deadline:
        if _git_is_at_work(repository.top, common_dir.parent):
            time.sleep(0.05)
        else:
            for lock in locks:
                lock.unlink(missing_ok=True)


def _git_is_at_work(*places: Path) -> bool:
    import psutil  # Slow to load, and needed only once a lock has been found.

    for process in psutil.process_iter(["name", "cwd", "cmdline"]):
        name, cwd, words = (process.info[key] for key in ("name", "cwd", "cmdline"))
        is_writer = name == "git" and not _READERS.intersection(words or ())
        if is_writer and cwd and any(Path(cwd).is_relative_to(place) for place in places):
            return True
    return False

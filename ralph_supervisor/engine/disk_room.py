"""A full disk: noticing it before a task is blamed, and having room left to say so."""

import errno
import os
import shutil
from pathlib import Path

from ralph_supervisor.project import Project

_ROOM = 512 * 1024


def is_full(*folders: Path) -> bool:
    usages = (shutil.disk_usage(folder) for folder in folders if folder.exists())
    return any(usage.total and usage.free < _ROOM for usage in usages)


def require_room(*folders: Path) -> None:
    if is_full(*folders):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def reserve_room(project: Project) -> None:
    _ballast(project).write_bytes(os.urandom(_ROOM))  # zeros may take no space


def free_room(project: Project) -> None:
    _ballast(project).unlink(missing_ok=True)


def _ballast(project: Project) -> Path:
    return project.state_dir / "ballast"

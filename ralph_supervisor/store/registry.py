"""Which projects on this machine have had a run: one link to each, in the user's state folder."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import platformdirs

from ralph_supervisor.project import Project


def register(project: Project) -> None:
    link = _folder() / sha256(os.fsencode(project.root)).hexdigest()[:16]
    # It is there already, or the home folder is read-only, which is no reason to refuse a run.
    with suppress(OSError):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(project.root)


def projects() -> list[Path]:
    """The roots of those that are still there."""
    links = (link for link in _folder().glob("*") if link.is_symlink())
    return sorted(link.readlink() for link in links if os.access(link, os.X_OK))


def _folder() -> Path:
    return platformdirs.user_state_path("ralph") / "projects"

"""The user's folder, and the one in which the agent works. In place they are the same."""

import os
from pathlib import Path

from msgspec import Struct

from ralph_supervisor.project import Project


class Folders(Struct, frozen=True):
    users_top: Path
    users_git_dir: Path  # the one that all their worktrees share
    top: Path  # of the checkout

    @property
    def in_place(self) -> bool:
        return self.top == self.users_top

    @property
    def git_dir(self) -> Path:
        return self.users_git_dir if self.in_place else self.top / ".git"

    @property
    def off_limits(self) -> list[Path]:
        """Not to be written. A repository at ~ holds the checkout, which has to stay open."""
        theirs = [] if self.in_place else [self.users_top, self.users_git_dir]
        return [path for path in theirs if not self.top.is_relative_to(path)]


def folders_of(project: Project, root: Path) -> Folders:
    """The checkout's top is found by depth, as the agent can move or remove its `.git`."""
    above = [project.root, *project.root.parents]
    depth = next((n for n, folder in enumerate(above) if _is_top(folder / ".git")), 0)
    pointer = project.git_dir / "commondir"
    shared = os.fsdecode(pointer.read_bytes()).rstrip("\r\n") if pointer.exists() else ""
    return Folders(above[depth], (project.git_dir / shared).resolve(), [root, *root.parents][depth])


def _is_top(entry: Path) -> bool:
    return entry.is_file() or (entry / "HEAD").exists()

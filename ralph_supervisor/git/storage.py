"""Where the checkouts of all projects lie, and removing them."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from platformdirs.unix import Unix

from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project

_OWNER, _HOLDS_WORK = "project", "holds-work"


class Stored(NamedTuple):
    folder: Path
    project: Path
    holds_work: bool  # which may be nowhere else
    bytes: int


def state_folder() -> Path:
    """Not macOS's "Application Support": a space in its path breaks a script's first line."""
    usual = Unix("ralph").user_state_path.resolve()
    return (
        Path(f"/var/tmp/ralph-{os.geteuid()}").resolve() if re.search(r"\s", str(usual)) else usual
    )


def claim(project: Project, last: str) -> Path:
    """The folder of a project's checkouts. `last` stays its own if the project was moved."""
    folder = state_folder() / "checkouts" / _key(project)
    if last and (owner := _owner(Path(last))) and (owner == project.root or not owner.exists()):
        folder = Path(last)
    make(project, folder)
    return folder


def make(project: Project, folder: Path) -> None:
    try:
        for each in (folder.parents[1], folder.parent, folder):
            each.mkdir(parents=True, exist_ok=True, mode=0o700)
        if folder.parents[1].stat().st_uid != os.geteuid():
            raise PermissionError(0, "It belongs to someone else")
        (folder / _OWNER).write_bytes(os.fsencode(project.root))
    except OSError as error:
        raise RalphError(
            f"{folder}: the agent's checkout cannot be made there ({error.strerror}). "
            "Set XDG_STATE_HOME to a folder with room, or use --in-place."
        ) from error


def top_of(folder: Path, agent: int, name: str) -> Path:
    """Tools such as Docker Compose go by the folder's name."""
    return folder / str(agent) / (re.sub(r"[^\w.-]+", "-", name) or "project")


def new_copies(project: Project) -> Path:
    """A folder, not yet made, for copies of the user's files."""
    with suppress(OSError):
        (state_folder() / "copies").mkdir(parents=True, exist_ok=True, mode=0o700)
    return (
        state_folder()
        / "copies"
        / f"{_key(project):.6}-{datetime.now().astimezone():%Y%m%d-%H%M%S}"
    )


def mark_work(folder: Path, holds_work: bool) -> None:
    with suppress(FileNotFoundError):
        (folder / _HOLDS_WORK).touch() if holds_work else (folder / _HOLDS_WORK).unlink()


def stored() -> Iterator[Stored]:
    for folder in sorted((state_folder() / "checkouts").glob("*/")):
        room = subprocess.run(["du", "-sk", folder], capture_output=True, check=False).stdout
        holds_work = (folder / _HOLDS_WORK).exists()
        yield Stored(
            folder,
            _owner(folder) or folder,
            holds_work,
            1024 * int(b"0" + room.partition(b"\t")[0]),
        )


def _owner(folder: Path) -> Path | None:
    with suppress(OSError):
        return Path(os.fsdecode((folder / _OWNER).read_bytes()))
    return None


def _key(project: Project) -> str:
    return hashlib.sha256(os.fsencode(project.state_dir)).hexdigest()[:12]

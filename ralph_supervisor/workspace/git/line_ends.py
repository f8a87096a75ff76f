"""Giving a restored file the line ends that it had, which core.autocrlf would not.

Git holds a committed file in one form only, but the index notes its size on disk, and that tells.
"""

import re
import shutil
from contextlib import suppress

from ralph_supervisor.workspace.git.command import git
from ralph_supervisor.workspace.git.repository import Edits, Repository

_COPY = "ralph-index-at-start"
_ENTRY = re.compile(r"(\w+) 0\t([^\0]*)\0[^\0]*?size: (\d+)")


def remember(repository: Repository) -> None:
    draft = repository.git_dir / f"{_COPY}.draft"
    with suppress(FileNotFoundError):  # nothing has been added yet
        shutil.copyfile(repository.git_dir / "index", draft)
        draft.replace(repository.git_dir / _COPY)


def restore(repository: Repository, written: Edits) -> None:
    env = {"GIT_INDEX_FILE": str(repository.git_dir / _COPY)}
    listing = git(repository.root, "ls-files", "--stage", "--debug", "-z", env=env, check=False)
    for oid, path, size in (match.groups() for match in _ENTRY.finditer(listing)):
        entry, file = written.get(path), repository.root / path
        if entry and entry.is_file and entry.oid == oid and file.stat().st_size != int(size):
            unix = file.read_bytes().replace(b"\r\n", b"\n")
            for form in (unix, unix.replace(b"\n", b"\r\n")):
                if len(form) == int(size) > 0:
                    file.write_bytes(form)

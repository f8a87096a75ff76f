"""One `git status`, as typed values."""

import os
import re
from collections.abc import Iterable

from msgspec import Struct

from ralph_supervisor.workspace.git.command import git
from ralph_supervisor.workspace.git.paths import nul_split
from ralph_supervisor.workspace.git.repository import Entry, Repository, entry

_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty"),
)


class Status(Struct):
    head: str | None = None
    branch: str | None = None
    changed: dict[str, Entry | None] = {}  # tracked paths that differ, as the index has them
    staged: dict[str, Entry | None] = {}
    untracked: list[str] = []
    ignored: list[str] = []  # files and whole folders, nested repositories among them


def read_status(repository: Repository, skipped: Iterable[str], refresh_index: bool) -> Status:
    """The project's paths, without looking into the `skipped` folders."""
    prefix = repository.prefix
    scope = [f":(literal){prefix}"] if prefix else []
    scope += [f":(exclude,literal){prefix}{folder}" for folder in skipped]
    env = {"GIT_OPTIONAL_LOCKS": str(int(refresh_index))}
    status = Status()
    for line in nul_split(git(repository.top, *_STATUS, "--", *scope, env=env)):
        kind, rest = line[0], line[2:]
        if kind == "#":
            _read_header(status, *rest.split(" ", 1))
        elif kind == "1":
            marks, _, _, mode, _, _, oid, path = rest.split(" ", 7)
            indexed = status.changed[path.removeprefix(prefix)] = entry(mode, oid)
            if marks[0] != ".":
                status.staged[path.removeprefix(prefix)] = indexed
        elif kind == "u":
            _, _, _, our_mode, _, _, _, our_oid, _, path = rest.split(" ", 9)
            status.changed[path.removeprefix(prefix)] = entry(our_mode, our_oid)
        elif kind == "!" or rest.endswith("/"):
            status.ignored.append(rest.removeprefix(prefix).removesuffix("/"))
        else:
            status.untracked.append(rest.removeprefix(prefix))
    return status


def holds_tracked_files(repository: Repository, folders: Iterable[str]) -> bool:
    return bool(git(repository.root, "ls-files", "--", *(f":(literal){each}" for each in folders)))


def overlooked_files(repository: Repository) -> list[str]:
    """Tracked files that are there, but marked skip-worktree or assume-unchanged."""
    listing = git(repository.root, "ls-files", "-v", "-z")
    marked = re.findall(r"\0[Sa-z] ([^\0]+)", f"\0{listing}")
    return [path for path in marked if os.path.lexists(f"{repository.root}/{path}")]


def _read_header(status: Status, name: str, value: str) -> None:
    if name == "branch.oid" and value != "(initial)":
        status.head = value
    elif name == "branch.head" and value != "(detached)":
        status.branch = value

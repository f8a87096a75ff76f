"""Checkpoints: numbered states of the project that a person can go back to."""

import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import msgspec

from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.text import one_line
from ralph_supervisor.workspace.commits import commit_entries
from ralph_supervisor.workspace.git.command import git
from ralph_supervisor.workspace.git.disk import can_be_kept, look_at, write_files
from ralph_supervisor.workspace.git.paths import shown
from ralph_supervisor.workspace.git.repository import Edits, Repository
from ralph_supervisor.workspace.model import Checkpoint, Snapshot
from ralph_supervisor.workspace.pins import checkpoints_folder, starts_folder, state_commit

if TYPE_CHECKING:
    from ralph_supervisor.workspace.tree import Workspace

ALWAYS_KEPT, MOST_KEPT, KEPT_DAYS = 50, 500, 30


class _Details(msgspec.Struct, frozen=True):
    """The body of a checkpoint's commit message."""

    branch: str | None
    committed: str
    own_files: tuple[str, ...]


def record(workspace: "Workspace", snapshot: Snapshot, title: str) -> int:
    repository = workspace.repository
    own_files = tuple(map(shown, workspace.kinds.own))
    details = msgspec.json.encode(_Details(snapshot.branch, snapshot.committed, own_files))
    message = f"{one_line(title) or 'Checkpoint'}\n\n{details.decode()}"
    commit = state_commit(repository, snapshot, workspace.camera.with_own_files(snapshot), message)
    number = next(workspace.checkpoint_numbers)
    repository.point(f"{checkpoints_folder(workspace.project)}{number}", commit, None)
    return number


def listed(project: Project) -> list[Checkpoint]:
    """Oldest first."""
    folder = checkpoints_folder(project)
    fields = "%(refname:lstrip=-1)%00%(objectname)%00%(committerdate:unix)%00%(subject)%00%(body)"
    listing = git(project.root, "for-each-ref", f"--format={fields}", "--sort=v:refname", folder)
    checkpoints = []
    for line in filter(None, listing.split("\n")):
        number, commit, seconds, title, body = line.split("\0")
        details = msgspec.structs.astuple(msgspec.json.decode(body, type=_Details))
        at = datetime.fromtimestamp(int(seconds), UTC)
        checkpoints.append(Checkpoint(int(number), title, at, commit, *details))
    return checkpoints


def find(project: Project, number: int) -> Checkpoint:
    for checkpoint in listed(project):
        if checkpoint.number == number:
            return checkpoint
    raise RalphError(f"There is no checkpoint {number}. `ralph --rollback` lists them.")


def roll_back(workspace: "Workspace", number: int) -> int | None:
    """The number of the checkpoint that holds the state before; None if nothing had to change."""
    repository, checkpoint = workspace.repository, find(workspace.project, number)
    now = workspace.snapshot()
    _refuse_other_branch(repository, checkpoint, now)
    commits = repository.diff(now.committed, checkpoint.committed)
    committed = {path: change.new for path, change in commits.items()}
    files = _files_to_restore(workspace, now, checkpoint)
    if not files and not committed:
        return None
    saved = record(workspace, now, f"Before going back to checkpoint {number}")
    write_files(repository, files)
    staged = repository.look_up(checkpoint.committed, {*files, *committed})
    message = (
        f"Go back to checkpoint {number}: {checkpoint.title}\n\n"
        f"`ralph --rollback {saved}` undoes this."
    )
    commit_entries(repository, now, committed, message, staged)
    workspace.camera.look(refresh_index=True)
    return saved


def prune(project: Project) -> None:
    """Of checkpoints and of pinned starts, keep the newest 50, and up to 500 from 30 days."""
    oldest = time.time() - KEPT_DAYS * 86_400
    fields = "--format=%(refname) %(committerdate:unix)"
    deletions = []
    for folder in (checkpoints_folder(project), starts_folder(project)):
        listing = git(project.root, "for-each-ref", fields, "--sort=-v:refname", folder)
        for newer, (ref, seconds) in enumerate(map(str.split, listing.splitlines())):
            if newer >= MOST_KEPT or (newer >= ALWAYS_KEPT and int(seconds) < oldest):
                deletions.append(f"delete {ref}\n")
    if deletions:
        git(project.root, "update-ref", "--stdin", stdin="".join(deletions).encode())


def _refuse_other_branch(repository: Repository, checkpoint: Checkpoint, now: Snapshot) -> None:
    """Going "back" to it would replace this branch's work with that one's."""
    tip = checkpoint.branch and repository.resolve(f"refs/heads/{checkpoint.branch}")
    if tip and not repository.descends(now.head, tip):
        raise RalphError(
            f"Checkpoint {checkpoint.number} is of the branch {checkpoint.branch}, which is not "
            "merged into this one. Switch to that branch first."
        )


def _files_to_restore(workspace: "Workspace", now: Snapshot, checkpoint: Checkpoint) -> Edits:
    """Of files that are there and in neither state's commit, only the plan and notes go back."""
    repository, kinds, root = workspace.repository, workspace.kinds, workspace.root
    present = workspace.camera.with_own_files(now)
    changes = repository.diff(present, repository.tree_of(checkpoint.commit))
    tracked_now = repository.look_up(now.committed, changes)
    tracked_then = repository.look_up(checkpoint.committed, changes)
    backdrop = workspace.camera.backdrop(now.backdrop)

    def goes_back(path: str) -> bool:
        old, new = changes[path]
        if path in kinds.own:
            return new is not None
        found = look_at(root, path)
        if not found:
            return True
        if backdrop.hides(path, old):
            return False
        if kinds.is_off_limits(path) or not can_be_kept(root, path, found):
            return bool(old and new)  # only from one version that git holds to another
        return bool(not old or tracked_now[path] or tracked_then[path])

    return {path: change.new for path, change in changes.items() if goes_back(path)}

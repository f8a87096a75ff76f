"""Keeping HEAD where it belongs, with no merge or rebase half done."""

import os
from collections.abc import Collection
from pathlib import Path

from ralph_supervisor.errors import RalphError
from ralph_supervisor.text import listed
from ralph_supervisor.workspace.git.command import git
from ralph_supervisor.workspace.git.disk import look_at, stage, write_files
from ralph_supervisor.workspace.git.paths import nul_split
from ralph_supervisor.workspace.git.repository import Repository
from ralph_supervisor.workspace.model import Snapshot
from ralph_supervisor.workspace.snapshots import Camera

# What git keeps in its folder while each command is half done.
_HALF_DONE = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "REVERT_HEAD": "revert",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}


def refuse_half_done(repository: Repository) -> None:
    for marker, command in _HALF_DONE.items():
        if (repository.git_dir / marker).exists():
            way_out = "reset" if command == "bisect" else "--abort"
            raise RalphError(
                f"{repository.top}: a git {command} is in progress. "
                f"Finish it, or drop it with `git {command} {way_out}`."
            )


def end_half_done(repository: Repository) -> list[str]:
    """The files stay as they are, conflict markers included."""
    ended = []
    for marker, command in _HALF_DONE.items():
        if (repository.git_dir / marker).exists():
            _unstage_conflicts(repository)
            git(
                repository.top, command, *(("reset", "HEAD") if command == "bisect" else ["--quit"])
            )
            ended.append(command)
    return [
        f"The agent left a git {command} half done. Ralph ended it and kept the files."
        for command in ended[:1]
    ]


def keep_to_branch(camera: Camera, before: Snapshot) -> list[str]:
    repository = camera.repository
    expected = f"ref: refs/heads/{before.branch}" if before.branch else before.head
    if os.fsdecode((repository.git_dir / "HEAD").read_bytes()).strip() == expected:
        return []
    branch, head = current_branch(repository.top), repository.resolve("HEAD")
    if branch and branch == before.branch:
        return []
    if repository.descends(head, before.head):
        if branch == before.branch:
            return []
        if branch and branch not in camera.backdrop(before.backdrop).branches:
            return [f"The agent made the branch {branch}, and the run goes on there."]
    return_to(repository, before)
    _bring_back_unseen(camera, before)
    return [
        f"The agent moved to {_place(branch, head)}. "
        f"Ralph went back to {_place(before.branch, before.head)} and kept the files."
    ]


def dropped_commits(repository: Repository, before: Snapshot) -> list[str]:
    """A sentence if the call took commits off the branch, by a reset, an amend or a rebase."""
    if repository.descends("HEAD", before.head):
        return []
    return [f"The agent rewrote history. `git log {before.head!s:.10}` shows it as it was before."]


def current_branch(root: Path) -> str | None:
    return git(root, "branch", "--show-current") or None


def return_to(repository: Repository, before: Snapshot) -> None:
    """Move HEAD and the index to where `before` stood, and no file."""
    ref = f"refs/heads/{before.branch}"
    tip = repository.resolve(ref) if before.branch else None
    target, head = tip or before.head, repository.resolve("HEAD")
    whole = Repository(repository.top)
    changes = whole.diff(whole.tree_of(head), whole.tree_of(target))
    stage(whole, {path: change.new for path, change in changes.items()})
    if target and not before.branch:
        git(repository.top, "update-ref", "--no-deref", "-m", "ralph", "HEAD", target)
        return
    if target and not tip:
        repository.point(ref, target, None)
    git(repository.top, "symbolic-ref", "-m", "ralph", "HEAD", ref)


def check_name(repository: Repository, branch: str) -> str:
    readable = branch.isprintable()
    if (
        not readable
        or git(repository.top, "check-ref-format", "--branch", branch, check=False) != branch
    ):
        raise RalphError(f"{branch!r} is not a valid name for a git branch. Choose another.")
    return branch


def switch(repository: Repository, branch: str, own_files: Collection[str]) -> None:
    top = repository.top
    if branch == current_branch(top):
        return
    if tip := repository.resolve(f"refs/heads/{check_name(repository, branch)}"):
        _refuse_to_strand(repository, branch, tip, own_files)
        git(top, "switch", "--quiet", "--no-overwrite-ignore", branch)
    else:
        git(top, "switch", "--quiet", "--no-track", "--create", branch)


def _bring_back_unseen(camera: Camera, before: Snapshot) -> None:
    """Once the agent has committed the user's .env, say, leaving the branch removes it."""
    repository, backdrop = camera.repository, camera.backdrop(before.backdrop)
    committed = repository.diff(before.committed, repository.tree_of(repository.resolve("HEAD")))
    swept_up = {path: new for path, (old, new) in committed.items() if backdrop.hides(path, old)}
    gone = {path: new for path, new in swept_up.items() if not look_at(repository.root, path)}
    write_files(repository, gone)


def _refuse_to_strand(
    repository: Repository, branch: str, tip: str, own_files: Collection[str]
) -> None:
    top, head = repository.top, repository.resolve("HEAD")
    if head and git(top, "rev-list", "-1", head, "--not", "--branches", "--tags", "--remotes"):
        raise RalphError(
            f"{top}: switching to {branch} would leave commits that are on no branch. "
            "Keep them with `git branch NAME` first."
        )
    fork = git(top, "merge-base", "HEAD", tip, check=False) or None
    here, there, forked = (
        repository.look_up(repository.tree_of(commit), own_files) for commit in (head, tip, fork)
    )
    if behind := [
        path
        for path, ours in here.items()
        if ours and ours != there[path] and (ours != forked[path] or not there[path])
    ]:
        raise RalphError(
            f"{listed(behind)}: the branch {branch} lacks this version. "
            "Merge it into that branch, switch to the branch yourself, or change branchName."
        )


def _unstage_conflicts(repository: Repository) -> None:
    listing = git(repository.top, "ls-files", "--unmerged", "-z")
    paths = {line.partition("\t")[2] for line in nul_split(listing)}
    whole = Repository(repository.top)
    stage(whole, whole.look_up(whole.tree_of(whole.resolve("HEAD")), paths))


def _place(branch: str | None, head: str | None) -> str:
    return f"the branch {branch}" if branch else f"the commit {head!s:.10}"

"""Making and removing the worktrees of --parallel and --worktree."""

import hashlib
import os
import shutil
from pathlib import Path

from platformdirs import user_state_path

from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.workspace.branches import check_name
from ralph_supervisor.workspace.git.command import git, succeeds
from ralph_supervisor.workspace.git.disk import write_files
from ralph_supervisor.workspace.git.repository import Repository
from ralph_supervisor.workspace.model import Snapshot
from ralph_supervisor.workspace.parallel import lanes
from ralph_supervisor.workspace.parallel.lanes import land, rebase, refresh
from ralph_supervisor.workspace.parked_branches import new_branch, slug
from ralph_supervisor.workspace.tree import Workspace

__all__ = ["add", "clean_up", "folder_of", "land", "rebase", "refresh", "remove"]


def folder_of(project: Project) -> Path:
    """Outside the git directory, where Claude Code refuses to write."""
    key = hashlib.sha256(os.fsencode(project.state_dir)).hexdigest()[:12]
    return user_state_path("ralph").resolve() / "worktrees" / key


def add(home: Workspace, name: str, branch: str | None = None) -> Workspace:
    """A lane that holds home's present files. One on a `branch` holds only committed ones, with the
    plan, prompt and notes: the agent's `git add -A` would commit the user's unfinished work.
    """
    repository, state = home.repository, home.snapshot()
    top = folder_of(home.project) / slug(name)
    top.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    tip = repository.resolve(f"refs/heads/{check_name(repository, branch)}") if branch else None
    if not branch:
        start = ["--detach", str(top), lanes.as_commit(home, state)]
    elif tip:
        start = [str(top), branch]
    else:
        first = state.head or repository.commit(repository.empty_tree, None, "Start")
        start = ["-b", branch, str(top), first]
    git(repository.top, "worktree", "add", "--quiet", *start)
    lane = _open(home, top)
    if branch and tip not in (None, state.head):
        missing = [path for path in home.kinds.own if not (lane.root / path).exists()]
        lanes.copy_own_files(home, lane, missing)
    elif branch and state.head:
        lanes.copy_own_files(home, lane, home.kinds.own)
    else:
        _lay_out(home, state, lane)
    lanes.mark_base(lane, lane.snapshot())
    return lane


def remove(lane: Workspace) -> str | None:
    """Work that has not landed is saved on a branch first; the sentence returned names it."""
    sentence = _save_unlanded(lane)
    git(lane.root, "update-ref", "-d", lanes.BASE)
    lane.camera.keeper.let_go()
    _delete(lane.project, lane.repository.top)
    return sentence


def clean_up(project: Project) -> list[str]:
    """Remove every worktree that an earlier run left. Returns sentences for the report."""
    folder = folder_of(project)
    if not folder.exists():
        return []
    prefix, sentences = Repository(project.root).prefix, []
    for top in sorted({*folder.iterdir(), *_registered(project, folder)}):
        if not _is_ready(top):
            _delete(project, top)
            continue
        try:
            (top / prefix).mkdir(parents=True, exist_ok=True)
            lane = Workspace(project, top / prefix, [])
            lane.prepare(after_crash=True)
            sentences.append(remove(lane))
        except RalphError as error:
            sentences.append(f"The worktree {top} is left as it is: {error}")
    return [*filter(None, sentences)]


def _open(home: Workspace, top: Path) -> Workspace:
    root, home_root = top / home.repository.prefix, home.root.resolve()
    root.mkdir(parents=True, exist_ok=True)
    places = (file.parent.resolve() / file.name for file in home.own_files)
    own_files = [
        root / place.relative_to(home_root) if place.is_relative_to(home_root) else place
        for place in places
    ]
    lane = Workspace(home.project, root, own_files)
    lane.kinds.generated = home.generated  # one set, so that what any lane learns holds for all
    return lane


def _lay_out(home: Workspace, state: Snapshot, lane: Workspace) -> None:
    checked_out = lane.repository.tree_of(lane.repository.resolve("HEAD"))
    changes = lane.repository.diff(checked_out, state.tree)
    write_files(lane.repository, {path: change.new for path, change in changes.items()})
    lanes.copy_own_files(home, lane, home.kinds.own)


def _save_unlanded(lane: Workspace) -> str | None:
    repository, state = lane.repository, lane.snapshot()
    name = f"unlanded-{repository.top.name}"
    commit = repository.resolve(lanes.ATTEMPT)
    if not commit:
        unlanded = lanes.since_base(lane, state)
        if state.branch:
            uncommitted = repository.diff(state.committed, state.tree)
            unlanded = {path: unlanded[path] for path in unlanded.keys() & uncommitted.keys()}
        if not any(map(lane.kinds.is_work, unlanded)):
            return None
        tree = repository.edit(state.committed, {path: new for path, (_, new) in unlanded.items()})
        commit = repository.commit(tree, state.head, "Work that had not landed")
    return f"Work that had not landed is on the branch {new_branch(repository, name, commit)}."


def _is_ready(top: Path) -> bool:
    """False for one that was half made or half removed, and so holds no work."""
    refs = (lanes.BASE, lanes.ATTEMPT)
    has_ref = (succeeds(top, "rev-parse", "--quiet", "--verify", ref) for ref in refs)
    return (top / ".git").is_file() and any(has_ref)


def _registered(project: Project, folder: Path) -> list[Path]:
    lines = git(project.root, "worktree", "list", "--porcelain").split("\n")
    tops = (Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree "))
    return [top for top in tops if top.parent == folder]


def _delete(project: Project, top: Path) -> None:
    """Not `git worktree prune`, which would also forget the user's on a disk that is unmounted."""
    shutil.rmtree(top, ignore_errors=True)
    succeeds(project.root, "worktree", "remove", "--force", "--force", str(top))

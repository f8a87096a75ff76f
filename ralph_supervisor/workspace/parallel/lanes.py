"""Moving work between the home tree and a lane: a worktree in which one agent works."""

import shutil
from collections.abc import Mapping, Sequence
from itertools import filterfalse

from ralph_supervisor.workspace import checkpoints
from ralph_supervisor.workspace.commits import commit_entries
from ralph_supervisor.workspace.git.command import git
from ralph_supervisor.workspace.git.disk import look_at, stage, write_files
from ralph_supervisor.workspace.git.paths import covered, shown
from ralph_supervisor.workspace.git.repository import Change, Edits, Entry
from ralph_supervisor.workspace.kinds import is_secret
from ralph_supervisor.workspace.model import Rebased, Snapshot, Span
from ralph_supervisor.workspace.parallel.merging import Merged, merge
from ralph_supervisor.workspace.spans import net_changes
from ralph_supervisor.workspace.tree import Workspace

# Each worktree has its own refs under refs/worktree/, and they go when it goes.
BASE = "refs/worktree/ralph-base"  # the lane's files when they last held nothing unlanded
ATTEMPT = "refs/worktree/ralph-attempt"  # the lane's work, while a rebase rewrites its files


def refresh(lane: Workspace, home: Workspace) -> Snapshot:
    """The lane's files become home's present ones. Ignored files stay."""
    return _refresh(lane, home, home.snapshot())


def rebase(lane: Workspace, spans: Sequence[Span], home: Workspace) -> Rebased:
    """The lane's files become home's present ones, plus the task's changes."""
    repository, own, theirs = lane.repository, lane.snapshot(), home.snapshot()
    changes = _to_land(lane, spans, own)
    start = spans[0].before if spans else own
    tree = repository.edit(start.tree, {path: change.new for path, change in changes.items()})
    attempt = repository.commit(tree, start.head, "A task's work before merging")
    edits, conflicts = _merge_into(home, theirs, changes)
    _mark(lane, ATTEMPT, attempt)
    write_files(repository, dict.fromkeys(_secrets(edits)))
    before = _refresh(lane, home, theirs)
    write_files(repository, edits)
    commit_entries(repository, before, _secrets(edits), "Files that the task committed")
    git(lane.root, "update-ref", "-d", ATTEMPT)
    names = sorted(shown(path) for path in conflicts if not lane.kinds.is_note(path))
    moved = theirs.work != lane.camera.digest(start.tree)
    return Rebased(Span(before, lane.snapshot()), tuple(names), attempt, moved)


def land(lane: Workspace, span: Span, home: Workspace, message: str) -> Span:
    """Write the span's paths into home, and commit them with the plan."""
    own, before = lane.snapshot(), home.snapshot()
    changes = _to_land(lane, [span], own)
    edits, conflicts = _merge_into(home, before, changes)
    # The user has changed the same lines since the rebase. The checks passed on the lane's.
    seen = set(conflicts) - _in_the_way(home, before, changes)
    if overruled := {path: changes[path].new for path in seen}:
        checkpoints.record(home, before, f"Your edits before: {message}")
        edits = {**edits, **overruled}
    write_files(home.repository, edits)
    now = home.snapshot()
    uncommitted = home.repository.diff(now.committed, now.tree)
    landed = uncommitted.keys() & {*changes, *home.kinds.plan}
    entries = {path: uncommitted[path].new for path in landed} | _secrets(edits)
    commit_entries(home.repository, now, entries, message)
    mark_base(lane, own)
    return Span(before, home.camera.take(home.camera.look(refresh_index=True)))


def mark_base(lane: Workspace, state: Snapshot) -> None:
    commit = lane.repository.commit(lane.camera.with_own_files(state), state.head, "Base of a lane")
    _mark(lane, BASE, commit)


def since_base(lane: Workspace, state: Snapshot) -> Mapping[str, Change]:
    """Empty for a lane that was never ready, or that is being removed."""
    repository = lane.repository
    base = repository.resolve(BASE)
    if not base:
        return {}
    return repository.diff(repository.tree_of(base), lane.camera.with_own_files(state))


def as_commit(home: Workspace, state: Snapshot) -> str:
    if state.head and state.tree == state.committed:
        return state.head
    return home.repository.commit(state.tree, state.head, "Uncommitted work at the start of a task")


def copy_own_files(home: Workspace, lane: Workspace, paths: Sequence[str]) -> None:
    """Byte for byte, whether or not git ignores them."""
    for path in paths:
        source, copy = home.root / path, lane.root / path
        # A link's target inside the project is one of `paths` itself.
        if source.is_file() and not copy.is_symlink():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)


def _mark(lane: Workspace, ref: str, commit: str) -> None:
    lane.camera.keeper.keep([commit])  # a gc in another worktree does not see `ref`
    git(lane.root, "update-ref", ref, commit)


def _refresh(lane: Workspace, home: Workspace, theirs: Snapshot) -> Snapshot:
    repository, own = lane.repository, lane.snapshot()
    lane.settle(own)
    git(lane.root, "update-ref", "-d", BASE)
    uncommitted = repository.diff(own.committed, own.tree)
    write_files(repository, {path: None for path, change in uncommitted.items() if not change.old})
    # The checkout would remove dependencies and secrets that the agent's `git add -A` swept up.
    added = (path for path, (old, _) in repository.diff(theirs.tree, own.staged).items() if not old)
    stage(repository, dict.fromkeys(filter(lane.kinds.is_off_limits, added)))
    git(repository.top, "checkout", "--quiet", "--force", "--detach", as_commit(home, theirs))
    copy_own_files(home, lane, home.kinds.own)
    state = lane.snapshot()
    mark_base(lane, state)
    return state


def _to_land(lane: Workspace, spans: Sequence[Span], now: Snapshot) -> dict[str, Change]:
    """The task's paths as the lane has them now, since the checks may have formatted them."""
    # A fixture named like a secret lands if the agent itself has committed it.
    committed = net_changes(lane.camera, spans, everything=True)
    net = {path: change for path, change in committed.items() if is_secret(path)}
    net |= net_changes(lane.camera, spans)
    present = lane.repository.look_up(now.tree, net)
    changes = {path: Change(change.old, present[path]) for path, change in net.items()}
    unseen = lane.camera.backdrop(now.backdrop).unseen
    if hidden := [path for path in lane.kinds.own if covered(path, unseen)]:
        edited = since_base(lane, now)
        changes |= {path: edited[path] for path in hidden if path in edited}
    return {path: change for path, change in changes.items() if path not in lane.kinds.plan}


def _secrets(edits: Edits) -> dict[str, Entry | None]:
    """A snapshot sees these only once they are committed."""
    return {path: new for path, new in edits.items() if is_secret(path)}


def _merge_into(home: Workspace, state: Snapshot, changes: Mapping[str, Change]) -> Merged:
    in_the_way = _in_the_way(home, state, changes)
    free = {path: change for path, change in changes.items() if path not in in_the_way}
    edits, conflicts = merge(home.camera, free, home.camera.with_own_files(state))
    return Merged(edits, [*conflicts, *filterfalse(is_secret, in_the_way)])


def _in_the_way(home: Workspace, state: Snapshot, changes: Mapping[str, Change]) -> set[str]:
    """The user's files that git does not see, which must never be written over."""
    backdrop = home.camera.backdrop(state.backdrop)
    hidden = (path for path, change in changes.items() if backdrop.hides(path, change.old))
    return {path for path in hidden if path not in home.kinds.own and look_at(home.root, path)}

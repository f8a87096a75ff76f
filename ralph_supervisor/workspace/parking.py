"""Setting a task's work aside on a branch, and undoing it without touching what is the user's."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count

import msgspec

from ralph_supervisor.workspace.branches import return_to
from ralph_supervisor.workspace.commits import commit_entries
from ralph_supervisor.workspace.disk import can_be_kept, look_at, read_files, write_files
from ralph_supervisor.workspace.git import git
from ralph_supervisor.workspace.kinds import dependency_folders
from ralph_supervisor.workspace.model import SetAside, Snapshot, Span
from ralph_supervisor.workspace.paths import covered, shown, unshown
from ralph_supervisor.workspace.repository import Change, Edits, Entry, Repository
from ralph_supervisor.workspace.snapshots import Camera
from ralph_supervisor.workspace.spans import changed_in, net_work

Layer = Callable[[Snapshot], str]
_LAYERS: tuple[Layer, ...] = (lambda state: state.committed, lambda state: state.staged)


def set_aside(camera: Camera, name: str, spans: Sequence[Span]) -> SetAside:
    """Saves first and undoes after, so it can be killed at any point and run again."""
    repository, now = camera.repository, camera.take()
    work = _undoable(repository, net_work(camera, spans))
    present = read_files(repository, {path: new or old for path, (old, new) in work.items()})
    differing = {path: found for path, found in present.items() if found != work[path].old}
    branch, attempt = _save(camera, name, spans or [Span(now, now)], work, differing)
    if _agent_changed_branch(spans, now):
        return_to(repository, spans[0].before)
        now = camera.take()
    olds = {path: work[path].old for path in differing}
    write_files(repository, olds, _verbatim(camera, spans))
    committed, staged = _earlier_layers(camera, spans, work, now)
    message = f"Set aside {name}\n\nThe attempt is on the branch {branch}."
    commit_entries(repository, now, committed, message, staged)
    left = camera.take(camera.look(refresh_index=True))
    return SetAside(branch, tuple(map(shown, work)), attempt, left.tree)


def attempted(repository: Repository, aside: SetAside) -> Edits:
    return repository.look_up(repository.tree_of(aside.attempt), [*map(unshown, aside.paths)])


def slug(name: str) -> str:
    return re.sub(r"\W+", "-", name)[:60].strip("-") or "task"


def new_branch(repository: Repository, name: str, commit: str) -> str:
    """A branch for set-aside work. One that exists is never overwritten."""
    taken = {branch.casefold() for branch in repository.refs("refs/heads/")}
    # Git cannot have ralph/parked/NAME beside a branch that is called ralph.
    folder = "ralph-parked" if taken & {"ralph", "ralph/parked"} else "ralph/parked"
    names = (f"{folder}/{slug(name)}{f'-{number}' if number > 1 else ''}" for number in count(1))
    branch = next(each for each in names if each.casefold() not in taken)
    repository.point(f"refs/heads/{branch}", commit, None)
    return branch


def _undoable(repository: Repository, work: Mapping[str, Change]) -> dict[str, Change]:
    """Without large files and dependency folders, which the agent itself may have committed."""
    root = repository.root
    folders = dependency_folders(path for path, change in work.items() if not change.old)
    return {
        path: change
        for path, change in work.items()
        if not covered(path, folders) and can_be_kept(root, path, look_at(root, path))
    }


def _save(
    camera: Camera, name: str, spans: Sequence[Span], paths: Collection[str], present: Edits
) -> tuple[str, str]:
    """A commit for each state that the paths went through, so that no edit to them is lost."""
    repository = camera.repository
    mark = f"Attempt: {hashlib.sha256(msgspec.json.encode((name, spans))).hexdigest()[:16]}"
    branch, saved = _saved_before(repository, mark)
    tip = saved or spans[0].before.head
    states: list[tuple[str, Edits]] = []
    for number, span in enumerate(() if saved else spans, 1):
        states.append((f"before call {number}", repository.look_up(span.before.tree, paths)))
        states.append((f"call {number}", repository.look_up(span.after.tree, paths)))
    states.append(("as it was set aside", {path: each for path, each in present.items() if each}))
    for moment, entries in states:
        tree = repository.edit(repository.tree_of(tip), entries)
        if tree != repository.tree_of(tip):
            tip = repository.commit(tree, tip, f"{name}: {moment}\n\n{mark}")
    if not tip or (not saved and tip == spans[0].before.head):
        tip = repository.commit(repository.tree_of(tip), tip, f"{name}: no change\n\n{mark}")
    if not branch:
        return new_branch(repository, name, tip), tip
    repository.point(f"refs/heads/{branch}", tip, saved)
    return branch, tip


def _saved_before(repository: Repository, mark: str) -> tuple[str | None, str | None]:
    fields = "--format=%(refname:lstrip=2) %(objectname) %(contents:body)"
    folders = ("refs/heads/ralph/parked", "refs/heads/ralph-parked")
    listing = git(repository.top, "for-each-ref", fields, *folders)
    found = re.search(rf"(?m)^(\S+) (\S+) {mark}$", listing)
    return (found[1], found[2]) if found else (None, None)


def _agent_changed_branch(spans: Sequence[Span], now: Snapshot) -> bool:
    """False where the user has switched branch between calls or since."""
    if not spans or now.branch == spans[0].before.branch:
        return False
    starts = [span.before.branch for span in spans[1:]] + [now.branch]
    return starts == [span.after.branch for span in spans]


def _verbatim(camera: Camera, spans: Sequence[Span]) -> dict[str, Entry]:
    exact: dict[str, Entry | None] = {}
    for span in reversed(spans):
        verbatim = camera.backdrop(span.before.backdrop).verbatim
        exact |= {path: verbatim.get(path) for path in changed_in(camera, span)}
    return {path: entry for path, entry in exact.items() if entry}


def _earlier_layers(
    camera: Camera, spans: Sequence[Span], work: Collection[str], now: Snapshot
) -> list[Edits]:
    """What HEAD and the index held before, for the task's paths and for those it swept up."""
    diff = camera.repository.diff
    first: dict[str, Snapshot] = {}
    last: dict[str, Snapshot] = {}
    for span in spans:
        moved = [path for layer in _LAYERS for path in diff(layer(span.before), layer(span.after))]
        for path in (*moved, *(path for path in changed_in(camera, span) if path in work)):
            if not camera.kinds.is_note(path):
                first.setdefault(path, span.before)
                last[path] = span.after
    layers: list[Edits] = []
    for layer in _LAYERS:
        earlier = _entries(camera.repository, layer, first)
        left = _entries(camera.repository, layer, last)
        present = camera.repository.look_up(layer(now), first)
        # A path that is not the task's, and that the user has staged or committed since, stays.
        ours = [path for path in first if path in work or present[path] == left[path]]
        layers.append({path: earlier[path] for path in ours if earlier[path] != present[path]})
    return layers


def _entries(repository: Repository, layer: Layer, states: Mapping[str, Snapshot]) -> Edits:
    by_tree = defaultdict(list)
    for path, state in states.items():
        by_tree[layer(state)].append(path)
    looked_up = (repository.look_up(tree, paths) for tree, paths in by_tree.items())
    return {path: entry for entries in looked_up for path, entry in entries.items()}

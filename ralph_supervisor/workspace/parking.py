"""Setting a task's work aside on a branch, and undoing it without touching what is the user's."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from ralph_supervisor.workspace.branches import return_to
from ralph_supervisor.workspace.commits import commit_entries
from ralph_supervisor.workspace.git import line_ends
from ralph_supervisor.workspace.git.disk import can_be_kept, look_at, read_files, write_files
from ralph_supervisor.workspace.git.paths import covered, shown, unshown
from ralph_supervisor.workspace.git.repository import Change, Edits, Entry, Repository
from ralph_supervisor.workspace.kinds import dependency_folders
from ralph_supervisor.workspace.model import SetAside, Snapshot, Span
from ralph_supervisor.workspace.parked_branches import save_attempt
from ralph_supervisor.workspace.snapshots import Camera
from ralph_supervisor.workspace.spans import changed_in, in_submodules, net_work

Layer = Callable[[Snapshot], str]
_LAYERS: tuple[Layer, ...] = (lambda state: state.committed, lambda state: state.staged)


def set_aside(camera: Camera, name: str, spans: Sequence[Span]) -> SetAside:
    """Saves first and undoes after, so it can be killed at any point and run again."""
    modules = tuple(
        (path, set_aside(module, name, inner))
        for path, module, inner in in_submodules(camera, spans)
    )
    repository, now = camera.repository, camera.take()
    work, differing = _to_undo(camera, spans, now)
    paths = [*filter(camera.kinds.is_work, work)]  # what is off limits stays off the branch
    saved = {*paths, *_edited_between_calls(camera, spans)}
    present = {path: differing[path] for path in paths if path in differing}
    branch, attempt = save_attempt(repository, name, spans or [Span(now, now)], saved, present)
    if _agent_changed_branch(spans, now):
        return_to(repository, spans[0].before)
        now = camera.take()
    _restore(camera, spans, {path: work[path].old for path in differing})
    committed, staged = _earlier_layers(camera, spans, work, now)
    message = f"Set aside {name}\n\nThe attempt is on the branch {branch}."
    commit_entries(repository, now, committed, message, staged)
    left = camera.take(camera.look(refresh_index=True))
    inside = (f"{path}/{each}" for path, aside in modules for each in aside.paths)
    return SetAside(branch, (*map(shown, paths), *inside), attempt, left.tree, modules)


def attempted(repository: Repository, aside: SetAside) -> Edits:
    """What the attempt holds at each of its paths outside submodules."""
    inside = tuple(f"{path}/" for path, _ in aside.modules)
    paths = [unshown(name) for name in aside.paths if not name.startswith(inside)]
    return repository.look_up(repository.tree_of(aside.attempt), paths)


def write_attempt(camera: Camera, aside: SetAside) -> None:
    write_files(camera.repository, attempted(camera.repository, aside))
    for path, inner in aside.modules:
        write_attempt(camera.modules()[unshown(path)], inner)


def _to_undo(
    camera: Camera, spans: Sequence[Span], now: Snapshot
) -> tuple[dict[str, Change], Edits]:
    """The task's changes, and what is on disk at those paths that are not as they were."""
    root, unseen = camera.repository.root, camera.backdrop(now.backdrop).unseen
    changes, in_view = net_work(camera, spans, everything=True), net_work(camera, spans)
    dependencies = dependency_folders(path for path, change in changes.items() if not change.old)

    def may_be_undone(path: str, old: Entry | None) -> bool:
        found = look_at(root, path)
        if camera.kinds.is_off_limits(path):  # only from one version that git holds to another
            return old is not None and not (found and covered(path, unseen))
        return not covered(path, dependencies) and can_be_kept(root, path, found)

    known = {path: new or old for path, (old, new) in changes.items() if may_be_undone(path, old)}
    present = read_files(camera.repository, known)
    differing = {path: found for path, found in present.items() if found != changes[path].old}
    return {
        path: changes[path] for path in known if path in in_view or path in differing
    }, differing


def _edited_between_calls(camera: Camera, spans: Sequence[Span]) -> set[str]:
    """The user's edit is in such a path's history even if the task's own changes cancel out."""
    left: dict[str, Entry | None] = {}
    edited = set()
    for span in spans:
        for path, (old, new) in changed_in(camera, span).items():
            if left.get(path, old) != old and camera.kinds.is_work(path):
                edited.add(path)
            left[path] = new
    return edited


def _agent_changed_branch(spans: Sequence[Span], now: Snapshot) -> bool:
    """False where the user has switched branch between calls or since."""
    if not spans or now.branch == spans[0].before.branch:
        return False
    starts = [span.before.branch for span in spans[1:]] + [now.branch]
    return starts == [span.after.branch for span in spans]


def _restore(camera: Camera, spans: Sequence[Span], olds: Edits) -> None:
    verbatim = _verbatim(camera, spans)
    write_files(camera.repository, olds, verbatim)
    line_ends.restore(camera.repository, {path: olds[path] for path in olds.keys() - verbatim})


def _verbatim(camera: Camera, spans: Sequence[Span]) -> dict[str, Entry]:
    """The very bytes of the files that were uncommitted when the task first changed them."""
    exact: dict[str, Entry | None] = {}
    for span in reversed(spans):
        before = span.before
        uncommitted = camera.repository.diff(before.committed, before.tree)
        converted = camera.backdrop(before.backdrop).verbatim
        for path, (old, _) in changed_in(camera, span, everything=True).items():
            exact[path] = converted.get(path, old if path in uncommitted else None)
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
        edited = [path for path in changed_in(camera, span, everything=True) if path in work]
        for path in (*moved, *edited):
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

"""Committing chosen paths on the current branch, whatever else is staged."""

from collections.abc import Sequence

from ralph_supervisor.workspace.git.disk import stage
from ralph_supervisor.workspace.git.repository import Edits, Repository
from ralph_supervisor.workspace.model import Snapshot, Span
from ralph_supervisor.workspace.snapshots import Camera
from ralph_supervisor.workspace.spans import changed_in


def commit_entries(
    repository: Repository, now: Snapshot, edits: Edits, message: str, staged: Edits | None = None
) -> None:
    """The index goes first: after a kill in between, the paths still show as uncommitted."""
    stage(repository, edits if staged is None else staged)
    tree = repository.edit(now.committed, edits)
    if tree != now.committed:
        repository.point("HEAD", repository.commit(tree, now.head, message), now.head)


def commit_task(camera: Camera, spans: Sequence[Span], message: str) -> Snapshot | None:
    repository, now = camera.repository, camera.latest()
    if now.tree == now.committed:
        return None
    touched = {path for span in spans for path in changed_in(camera, span)}
    paths = touched - _left_as_found(camera, spans, touched, now) | {*camera.kinds.plan}
    uncommitted = repository.diff(now.committed, now.tree)
    edits = {path: change.new for path, change in uncommitted.items() if path in paths}
    if not edits:
        return None
    if repository.resolve("HEAD") != now.head:  # the user has committed since the last snapshot
        camera.take()
        return commit_task(camera, spans, message)
    commit_entries(repository, now, edits, message)
    return camera.take(camera.look(refresh_index=True))


def _left_as_found(
    camera: Camera, spans: Sequence[Span], touched: set[str], now: Snapshot
) -> set[str]:
    """The user's uncommitted files that the task changed and then changed back."""
    if not spans:
        return set()
    start, diff = spans[0].before, camera.repository.diff
    theirs = touched & diff(start.committed, start.tree).keys()
    return theirs - diff(start.tree, now.tree).keys() if theirs else theirs

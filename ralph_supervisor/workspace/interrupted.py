"""What the tree was like when a run crashed, told apart from what the user has done since."""

from pathlib import Path

import msgspec

from ralph_supervisor.workspace.git.command import git
from ralph_supervisor.workspace.git.disk import look_at
from ralph_supervisor.workspace.git.paths import folders_above, unshown
from ralph_supervisor.workspace.git.repository import Repository
from ralph_supervisor.workspace.model import Snapshot
from ralph_supervisor.workspace.snapshots import Camera


def snapshot_as_of(camera: Camera, before: Snapshot, instant: float) -> Snapshot:
    repository, now = camera.repository, camera.take()
    later = {
        path: change.old
        for path, change in repository.diff(before.tree, now.tree).items()
        if _changed_at(repository.root, path) > instant
    }
    tree = repository.edit(now.tree, later)
    head = _head_at(repository, before.head, now.head, instant)
    committed = repository.tree_of(head)
    index = now.staged if head == now.head else committed
    staged = repository.edit(index, repository.look_up(before.staged, later))
    camera.keeper.keep({tree, staged})
    cameras = camera.modules()
    return msgspec.structs.replace(
        now,
        tree=tree,
        work=camera.digest(tree),
        head=head,
        committed=committed,
        staged=staged,
        modules=tuple(
            (name, snapshot_as_of(cameras[unshown(name)], earlier, instant))
            for name, earlier in before.modules
            if unshown(name) in cameras
        ),
    )


def _head_at(
    repository: Repository, old: str | None, new: str | None, instant: float
) -> str | None:
    if not new or new == old:
        return new
    until = f"--min-age={int(instant)}"
    head = git(repository.top, "rev-list", "-1", "--first-parent", until, new, "--") or None
    return head if repository.descends(head, old) else old


def _changed_at(root: Path, path: str) -> float:
    """For a file that is gone, the nearest folder tells the latest that it can have gone."""
    places = (path, *reversed([*folders_above(path)]), ".")
    return next(found.st_ctime for place in places if (found := look_at(root, place)))

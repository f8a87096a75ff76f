"""What a task changed, read from the snapshots around its calls."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import msgspec

from ralph_supervisor.text import one_line
from ralph_supervisor.workspace.disk import look_at
from ralph_supervisor.workspace.git import git
from ralph_supervisor.workspace.model import FileStat, Snapshot, Span
from ralph_supervisor.workspace.paths import folders_above, nul_split, shown
from ralph_supervisor.workspace.repository import Change, Repository
from ralph_supervisor.workspace.snapshots import Camera

Contents = list[tuple[str, bytes | None, bytes | None]]


def changed_in(camera: Camera, span: Span) -> dict[str, Change]:
    """A file that was there unseen, and that the call only brought into view, is not the call's."""
    changes = camera.repository.diff(span.before.tree, span.after.tree)
    return {
        path: change
        for path, change in changes.items()
        if not camera.kinds.is_off_limits(path)
        if not camera.backdrop(span.before.backdrop).hides(path, change.old)
    }


def net_changes(camera: Camera, spans: Sequence[Span]) -> dict[str, Change]:
    """Each path from before the first call that changed it to after the last. Notes too."""
    net: dict[str, Change] = {}
    for span in spans:
        for path, change in changed_in(camera, span).items():
            net[path] = Change(net.get(path, change).old, change.new)
    return {path: change for path, change in sorted(net.items()) if change.old != change.new}


def net_work(camera: Camera, spans: Sequence[Span]) -> dict[str, Change]:
    changes = net_changes(camera, spans)
    return {path: change for path, change in changes.items() if not camera.kinds.is_note(path)}


def file_stats(camera: Camera, spans: Sequence[Span]) -> list[FileStat]:
    repository, work = camera.repository, net_work(camera, spans)
    if not work:
        return []
    unbroken = all(first.after.tree == second.before.tree for first, second in pairwise(spans))
    trees = (spans[0].before.tree, spans[-1].after.tree) if unbroken else _sides(repository, work)
    lines = nul_split(git(repository.top, "diff-tree", "-r", "-z", "--numstat", *trees))
    return [
        FileStat(shown(path), int(added.replace("-", "0")), int(removed.replace("-", "0")))
        for added, removed, path in (line.split("\t", 2) for line in lines)
        if path in work
    ]


def patch(camera: Camera, spans: Sequence[Span], limit: int) -> str:
    """At most `limit` characters."""
    repository, ending = camera.repository, "\n[The rest of the diff is left out.]\n"
    trees = _sides(repository, net_work(camera, spans))
    with tempfile.TemporaryDirectory(prefix="ralph-diff-") as folder:
        output = Path(folder, "diff")
        options = ("-p", "--find-renames", f"--output={output}")
        git(repository.top, "diff-tree", *options, *trees, config=["core.quotePath=false"])
        with output.open(encoding="utf-8", errors="replace") as file:
            text = file.read(limit + 1)
    return text if len(text) <= limit else (text[: max(0, limit - len(ending))] + ending)[:limit]


def contents(camera: Camera, spans: Sequence[Span], wanted: Callable[[str], bool]) -> Contents:
    work = {shown(path): change for path, change in net_work(camera, spans).items()}
    chosen = {name: change for name, change in work.items() if wanted(name)}
    blobs = camera.repository.blobs(each for change in chosen.values() for each in change)
    return [(name, blobs.get(old), blobs.get(new)) for name, (old, new) in chosen.items()]


def conflicted(camera: Camera, spans: Sequence[Span]) -> list[str]:
    def markers(content: bytes | None) -> int:
        return min(len(re.findall(rb"(?m)^%s{7} " % sign, content or b"")) for sign in (b"<", b">"))

    changed = contents(camera, spans, lambda _: True)
    return [name for name, old, new in changed if markers(new) > markers(old)]


def commits(repository: Repository, spans: Sequence[Span]) -> list[str]:
    """Each as its short hash and its subject, oldest first."""
    found: list[str] = []
    for old, new in ((span.before.head, span.after.head) for span in spans):
        if new and new != old:
            revisions = f"{old}..{new}" if old else new
            log = git(repository.top, "log", "--reverse", "-z", "--format=%h %s", revisions, "--")
            found += map(one_line, nul_split(log))
    return [*dict.fromkeys(found)]


def as_of(camera: Camera, before: Snapshot, instant: float) -> Snapshot:
    repository, now = camera.repository, camera.take()
    later = {
        path: change.old
        for path, change in repository.diff(before.tree, now.tree).items()
        if _changed_at(repository.root, path) > instant
    }
    tree, head = repository.edit(now.tree, later), now.head
    if head and head != before.head:
        until = f"--min-age={int(instant)}"
        head = git(repository.top, "rev-list", "-1", "--first-parent", until, head, "--") or None
        head = head if repository.descends(head, before.head) else before.head
    committed = repository.tree_of(head)
    staged = repository.edit(
        now.staged if head == now.head else committed, repository.look_up(before.staged, later)
    )
    work = camera.digest(tree)
    return msgspec.structs.replace(
        now, tree=tree, work=work, head=head, committed=committed, staged=staged
    )


def _changed_at(root: Path, path: str) -> float:
    """For a file that is gone, the nearest folder tells the latest that it can have gone."""
    places = (path, *reversed([*folders_above(path)]), ".")
    return next(found.st_ctime for place in places if (found := look_at(root, place)))


def _sides(repository: Repository, changes: Mapping[str, Change]) -> tuple[str, str]:
    """Two trees that hold only the changed paths."""
    olds = {path: change.old for path, change in changes.items()}
    news = {path: change.new for path, change in changes.items()}
    return repository.edit(repository.empty_tree, olds), repository.edit(
        repository.empty_tree, news
    )

"""What a task changed, read from the snapshots around its calls."""

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from ralph_supervisor.text import one_line
from ralph_supervisor.workspace.git.command import git
from ralph_supervisor.workspace.git.disk import look_at
from ralph_supervisor.workspace.git.paths import nul_split, shown
from ralph_supervisor.workspace.git.repository import Change, Entry, Repository
from ralph_supervisor.workspace.model import FileStat, Span
from ralph_supervisor.workspace.snapshots import Camera

Contents = list[tuple[str, bytes | None, bytes | None]]


def changed_in(camera: Camera, span: Span, everything: bool = False) -> dict[str, Change]:
    """A file that was there unseen, and that the call only brought into view, is not the call's.

    `everything` adds files that went out of view, and off-limits ones that git already holds.
    """

    def counts(path: str, new: Entry | None) -> bool:
        hidden = not new and camera.backdrop(span.after.backdrop).hides(path, None)
        is_there = hidden and look_at(camera.repository.root, path)
        return not is_there and not camera.kinds.is_off_limits(path)

    return {
        path: change
        for path, change in camera.repository.diff(span.before.tree, span.after.tree).items()
        if not camera.backdrop(span.before.backdrop).hides(path, change.old)
        if everything or counts(path, change.new)
    }


def net_changes(
    camera: Camera, spans: Sequence[Span], everything: bool = False
) -> dict[str, Change]:
    """Each path from before the first call that changed it to after the last. Notes too."""
    net: dict[str, Change] = {}
    for span in spans:
        for path, change in changed_in(camera, span, everything).items():
            net[path] = Change(net.get(path, change).old, change.new)
    return {path: change for path, change in sorted(net.items()) if change.old != change.new}


def net_work(camera: Camera, spans: Sequence[Span], everything: bool = False) -> dict[str, Change]:
    changes = net_changes(camera, spans, everything)
    return {path: change for path, change in changes.items() if not camera.kinds.is_note(path)}


def in_submodules(
    camera: Camera, spans: Sequence[Span]
) -> Iterator[tuple[str, Camera, list[Span]]]:
    """The submodules in which the calls changed files, each with its own spans."""
    inner: dict[str, list[Span]] = {}
    for span in spans:
        after = dict(span.after.modules)
        for name, before in span.before.modules:
            if name in after and before.work != after[name].work:
                inner.setdefault(name, []).append(Span(before, after[name]))
    for path, module in camera.modules().items() if inner else ():
        if shown(path) in inner:
            yield shown(path), module, inner[shown(path)]


def worked(camera: Camera, spans: Sequence[Span]) -> bool:
    if any(span.before.work != span.after.work for span in spans) and net_work(camera, spans):
        return True
    return any(worked(module, inner) for _, module, inner in in_submodules(camera, spans))


def file_stats(camera: Camera, spans: Sequence[Span]) -> list[FileStat]:
    work = net_work(camera, spans)
    lines = _diff_lines(camera.repository, spans, work, "--numstat")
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
    """Markers in a new file, or in one that had some before, are taken to be meant."""

    def markers(content: bytes | None) -> bool:
        return all(re.search(rb"(?m)^%s{7} " % sign, content or b"") for sign in (b"<", b">"))

    work = net_work(camera, spans)
    suspects = {*map(shown, _diff_lines(camera.repository, spans, work, "--name-only", "-G^<{7} "))}
    changed = contents(camera, spans, suspects.__contains__)
    return [name for name, old, new in changed if old and markers(new) and not markers(old)]


def commits(repository: Repository, spans: Sequence[Span]) -> list[str]:
    """Each as its short hash and its subject, oldest first."""
    found: list[str] = []
    for old, new in ((span.before.head, span.after.head) for span in spans):
        if new and new != old:
            revisions = f"{old}..{new}" if old else new
            log = git(repository.top, "log", "--reverse", "-z", "--format=%h %s", revisions, "--")
            found += map(one_line, nul_split(log))
    return [*dict.fromkeys(found)]


def _diff_lines(
    repository: Repository, spans: Sequence[Span], work: Mapping[str, Change], *options: str
) -> Iterator[str]:
    """May name other paths as well: where nothing changed between the calls, no tree is built."""
    if not work:
        return iter(())
    unbroken = all(first.after.tree == second.before.tree for first, second in pairwise(spans))
    trees = (spans[0].before.tree, spans[-1].after.tree) if unbroken else _sides(repository, work)
    return nul_split(git(repository.top, "diff-tree", "-r", "-z", *options, *trees))


def _sides(repository: Repository, changes: Mapping[str, Change]) -> tuple[str, str]:
    """Two trees that hold only the changed paths."""
    olds = {path: change.old for path, change in changes.items()}
    news = {path: change.new for path, change in changes.items()}
    return repository.edit(repository.empty_tree, olds), repository.edit(
        repository.empty_tree, news
    )

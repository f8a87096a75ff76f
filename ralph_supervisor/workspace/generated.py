"""Learning which files the checks write, and telling them from source that a formatter tidies."""

import re
from collections.abc import Mapping

from ralph_supervisor.workspace.git.paths import covered, shown
from ralph_supervisor.workspace.git.repository import Change, Entry
from ralph_supervisor.workspace.git.status import Status
from ralph_supervisor.workspace.model import Snapshot
from ralph_supervisor.workspace.snapshots import Camera


class OutputWatcher:
    def __init__(self, camera: Camera) -> None:
        self._camera, self._repository, self._kinds = camera, camera.repository, camera.kinds
        self._last: Snapshot | None = None
        self._rewritten: dict[str, Entry | None] = {}  # by the last run of the checks

    def snapshot_after_checks(self, before: Snapshot) -> Snapshot:
        generated = self._kinds.generated
        status = self._camera.look()
        adopted = self._adopted(before, status)
        generated -= {*map(shown, adopted)}
        generated |= self._created(before, status)
        after = self._camera.take(status)
        changes = self._repository.diff(before.tree, after.tree)
        rewritten = {
            path: change
            for path, change in changes.items()
            if all(change) and self._kinds.is_work(path) and path not in adopted
        }
        if volatile := self._volatile(rewritten):
            generated |= volatile
            after = self._camera.take(status)
        self._last, self._rewritten = after, {path: new for path, (_, new) in rewritten.items()}
        return after

    def _created(self, before: Snapshot, status: Status) -> set[str]:
        if not status.untracked:
            return set()
        there = self._repository.diff(before.committed, before.tree).keys() | status.changed.keys()
        unseen = self._camera.backdrop(before.backdrop).unseen
        new = (path for path in status.untracked if path not in there and not covered(path, unseen))
        return {shown(path) for path in new if self._kinds.is_work(path)}

    def _adopted(self, before: Snapshot, status: Status) -> set[str]:
        """Tracked files that the checks left alone after new work, such as a lock file."""
        if not self._last or self._last.work == before.work:
            return set()
        left_alone = self._camera.left_alone().difference(status.untracked)
        tracked = self._repository.look_up(before.committed, left_alone)
        return {path for path, entry in tracked.items() if entry}

    def _volatile(self, rewritten: Mapping[str, Change]) -> set[str]:
        """A formatter leaves its own output alone, and changes neither numbers nor binaries."""
        contents = self._repository.blobs(each for change in rewritten.values() for each in change)
        return {
            shown(path)
            for path, (old, new) in rewritten.items()
            if old == self._rewritten.get(path)
            or _is_restamped(contents.get(old, b""), contents.get(new, b""))
        }


def _is_restamped(old: bytes, new: bytes) -> bool:
    if old.lower() == new.lower():
        return False
    if b"\0" in new:
        return True
    if new.startswith(old):  # a log
        return re.search(rb"\d", new[len(old) :]) is not None
    return _without_numbers(old) == _without_numbers(new)


def _without_numbers(content: bytes) -> bytes:
    """Also without words that hold a digit, as hashes and temporary names do."""
    return re.sub(rb"\b[^\W\d]*+\d\w*+", b"0", content)

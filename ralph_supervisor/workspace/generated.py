"""Learning which files the checks write, and telling them from the user's and from tidied ones."""

import re
from collections.abc import Mapping

from ralph_supervisor.workspace.git.paths import covered, shown
from ralph_supervisor.workspace.git.repository import Change, Entry
from ralph_supervisor.workspace.git.status import Status
from ralph_supervisor.workspace.model import Snapshot
from ralph_supervisor.workspace.snapshots import Camera

_SOURCE = re.compile(
    r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|[ch](?:pp)?|cc|cs|java|kt|swift|rb|php|sh|sql|md|rst"
    r"|s?css|toml|ya?ml)\Z"
)
_BUILT = re.compile(
    r"(?:^|/)(?:_?build|dist|out|obj|target|coverage|htmlcov)/|\.(?:[oad]|so|class|tsbuildinfo)\Z"
)
_MOST_SAVED_AT_ONCE = 3  # more new source files than this are a generator's


class OutputWatcher:
    def __init__(self, camera: Camera, shared_with_user: bool) -> None:
        self._shared_with_user = shared_with_user
        self._camera, self._repository, self._kinds = camera, camera.repository, camera.kinds
        self._last: Snapshot | None = None
        self._written: dict[str, Entry | None] = {}  # during the last run of the checks

    def snapshot_after_checks(self, before: Snapshot) -> Snapshot:
        generated = self._kinds.generated
        status = self._camera.look()
        adopted = self._adopted(before, status)
        generated -= {*map(shown, adopted)}
        generated |= {*map(shown, self._created(before, status))}
        after = self._camera.take(status)
        changes = self._repository.diff(before.tree, after.tree)
        written = {
            path: change
            for path, change in changes.items()
            if self._kinds.is_work(path) and path not in adopted
        }
        if volatile := self._volatile({path: each for path, each in written.items() if all(each)}):
            generated |= volatile
            after = self._camera.take(status)
        self._last, self._written = after, {path: new for path, (_, new) in written.items()}
        return after

    def _created(self, before: Snapshot, status: Status) -> set[str]:
        if not status.untracked:
            return set()
        there = self._repository.diff(before.committed, before.tree).keys() | status.changed.keys()
        unseen = self._camera.backdrop(before.backdrop).unseen
        new = (path for path in status.untracked if path not in there and not covered(path, unseen))
        created = {*filter(self._kinds.is_work, new)}
        source = {*filter(_is_source, created)}
        by_hand = self._shared_with_user and len(source) <= _MOST_SAVED_AT_ONCE
        return created - source if by_hand else created

    def _adopted(self, before: Snapshot, status: Status) -> set[str]:
        """Files that the checks have now left alone: a lock file, say, or one of the user's."""
        if not self._last or self._last.tree == before.tree:  # then they may not have run
            return set()
        left_alone = {path for path in self._camera.left_alone() if not _BUILT.search(path)}
        return left_alone if self._shared_with_user else left_alone.difference(status.untracked)

    def _volatile(self, rewritten: Mapping[str, Change]) -> set[str]:
        """A formatter leaves its own output alone, and changes neither numbers nor binaries."""
        contents = self._repository.blobs(each for change in rewritten.values() for each in change)

        def is_volatile(path: str, old: Entry | None, new: Entry | None) -> bool:
            restamped = _is_restamped(contents.get(old, b""), contents.get(new, b""))
            if _is_source(path):  # either sign alone may be the user at work
                return restamped and path in self._written
            return restamped or old == self._written.get(path)

        return {shown(path) for path, change in rewritten.items() if is_volatile(path, *change)}


def _is_source(path: str) -> bool:
    return bool(_SOURCE.search(path)) and not _BUILT.search(path)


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

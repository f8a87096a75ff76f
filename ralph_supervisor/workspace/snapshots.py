"""Taking snapshots: what HEAD holds, plus the few files that `git status` says differ."""

import os
import time
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import msgspec

from ralph_supervisor.workspace.digests import Digester
from ralph_supervisor.workspace.git.disk import (
    can_be_kept,
    id_on_disk,
    look_at,
    read_files,
    store_verbatim,
)
from ralph_supervisor.workspace.git.keeper import Keeper
from ralph_supervisor.workspace.git.paths import covered, folders_above, shown, unshown
from ralph_supervisor.workspace.git.repository import Edits, Entry, Repository
from ralph_supervisor.workspace.git.status import (
    Status,
    holds_tracked_files,
    overlooked_files,
    read_status,
)
from ralph_supervisor.workspace.kinds import Kinds, dependency_folders
from ralph_supervisor.workspace.model import Snapshot

# A file this young could change again without its times changing, on a coarse file system.
_SETTLED_SECONDS = 2
_MOST_SKIPPED_FOLDERS = 8

Stamp = tuple[int, ...] | None


class Backdrop(NamedTuple):
    """What a snapshot's trees do not tell."""

    unseen: frozenset[str]  # files and folders that were there but were not read
    verbatim: Mapping[str, Entry]  # the bytes of uncommitted files that git stores converted
    branches: frozenset[str]

    def hides(self, path: str, entry: Entry | None) -> bool:
        """`entry` is the snapshot's: a tracked file in an ignored folder is still in view."""
        return path in self.unseen if entry else covered(path, self.unseen)


class _Reading(NamedTuple):
    stamp: Stamp
    entry: Entry | None
    verbatim: Entry | None
    settled: bool


def stamp(found: os.stat_result | None) -> Stamp:
    return found and (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class Camera:
    def __init__(self, repository: Repository, kinds: Kinds) -> None:
        self.repository, self.kinds = repository, kinds
        self.digest = Digester(repository, kinds)
        self.keeper = Keeper(repository)
        self.backdrop = lru_cache(maxsize=4)(self._load_backdrop)
        self._store = lru_cache(maxsize=1)(repository.store)
        self._latest: tuple[Snapshot, list[Stamp]] | None = None
        self._generated_stamps: dict[str, Stamp] = {}
        self._readings: dict[str, _Reading] = {}
        self._dependencies: list[str] = []
        self._branches: list[str] = []
        self._modules: dict[str, Camera] = {}

    def look(self, refresh_index: bool = False) -> Status:
        """Dependency folders that an earlier look found are not walked again."""
        skipped = [folder for folder in self._dependencies if look_at(self.repository.root, folder)]
        if skipped and holds_tracked_files(self.repository, skipped):
            skipped = []
        status = read_status(self.repository, skipped, refresh_index)
        folders = dependency_folders(status.untracked).union(skipped)
        status.untracked = [path for path in status.untracked if not covered(path, folders)]
        status.ignored += folders
        in_use = {
            each for path in (*status.changed, *self.kinds.own) for each in folders_above(path)
        }
        outermost_first = sorted(folders - in_use, key=lambda folder: (folder.count("/"), folder))
        self._dependencies = outermost_first[:_MOST_SKIPPED_FOLDERS]
        return status

    def take(self, status: Status | None = None) -> Snapshot:
        """With a `status`, this follows another snapshot closely, and shares its branches."""
        repository, own_stamps = self.repository, self._own_stamps()
        if not status:
            status, self._branches = self.look(), repository.refs("refs/heads/")
        differing = dict.fromkeys(status.untracked) | status.changed
        readings = self._read(differing)
        committed = repository.tree_of(status.head)
        tree = repository.edit(committed, {path: each.entry for path, each in readings.items()})
        staged = repository.edit(committed, status.staged)
        unseen = {*status.ignored, *({*differing, *self._overlooked} - readings.keys())}
        verbatim = {path: each.verbatim for path, each in readings.items() if each.verbatim}
        backdrop = self._save_backdrop(unseen, verbatim)
        made = {tree, staged, backdrop, repository.edit(repository.empty_tree, verbatim)}
        self.keeper.keep(made - {committed, repository.empty_tree})
        modules = tuple((shown(path), camera.take()) for path, camera in self.modules().items())
        snapshot = Snapshot(
            tree,
            self.digest(tree),
            status.head,
            status.branch,
            committed,
            staged,
            backdrop,
            modules,
        )
        self._latest, self._generated_stamps = (snapshot, own_stamps), self._stamp_generated()
        return snapshot

    def modules(self) -> Mapping[str, "Camera"]:
        """One for each submodule that is checked out."""
        root = self.repository.root
        self._modules = {
            path: self._modules.get(path) or Camera(Repository(root / path), Kinds(root / path, []))
            for path in self.repository.submodules()
        }
        return self._modules

    def latest(self) -> Snapshot:
        """The last snapshot, or a new one if the plan, prompt or notes were written since."""
        if self._latest and self._latest[1] == self._own_stamps():
            return self._latest[0]
        return self.take()

    def left_alone(self) -> set[str]:
        """The generated files that nothing has written to since the last snapshot."""
        stamps = self._stamp_generated().items() & self._generated_stamps.items()
        return {path for path, found in stamps if found}

    def with_own_files(self, snapshot: Snapshot) -> str:
        """Its tree, plus the plan, prompt and notes where git ignores them."""
        unseen = self.backdrop(snapshot.backdrop).unseen
        hidden = dict.fromkeys(path for path in self.kinds.own if covered(path, unseen))
        return self.repository.edit(snapshot.tree, read_files(self.repository, hidden))

    @cached_property
    def _overlooked(self) -> list[str]:
        return overlooked_files(self.repository)

    def _read(self, known: Edits) -> dict[str, _Reading]:
        """Those of the files that may go into git. One that is unchanged is not read again."""
        root, settled = self.repository.root, time.time() - _SETTLED_SECONDS
        looks = ((path, look_at(root, path)) for path in known)
        found = {
            path: each
            for path, each in looks
            if not each or (not self.kinds.is_off_limits(path) and can_be_kept(root, path, each))
        }
        readings = {
            path: reading
            for path, reading in self._readings.items()
            if path in found and self._still_holds(path, reading, found[path])
        }
        unread = {path: known[path] for path in found if path not in readings}
        for path, entry in read_files(self.repository, unread).items():
            verbatim = store_verbatim(self.repository, path, entry)
            readings[path] = _Reading(stamp(found[path]), entry, verbatim, settled=False)
        self._readings = {
            path: reading._replace(settled=each.st_ctime < settled)
            for path, reading in readings.items()
            if reading.entry and reading.entry.is_file and (each := found[path])
        }
        return dict(sorted(readings.items()))

    def _still_holds(self, path: str, reading: _Reading, found: os.stat_result | None) -> bool:
        stored = reading.verbatim or reading.entry
        if not stored or reading.stamp != stamp(found):
            return False
        return reading.settled or id_on_disk(self.repository, path) == stored.oid

    def _stamp_generated(self) -> dict[str, Stamp]:
        paths = map(unshown, [*self.kinds.generated])
        return {path: stamp(look_at(self.repository.root, path)) for path in paths}

    def _own_stamps(self) -> list[Stamp]:
        return [stamp(look_at(self.repository.root, path)) for path in self.kinds.own]

    def _save_backdrop(self, unseen: set[str], verbatim: Mapping[str, Entry]) -> str:
        branches = [*map(shown, self._branches)]
        named = {shown(path): entry for path, entry in verbatim.items()}
        return self._store(msgspec.json.encode((sorted(map(shown, unseen)), named, branches)))

    def _load_backdrop(self, oid: str) -> Backdrop:
        blob = Entry("100644", oid)
        unseen, verbatim, branches = msgspec.json.decode(
            self.repository.blobs([blob]).get(blob, b"[[],{},[]]"),
            type=tuple[list[str], dict[str, Entry], list[str]],
        )
        return Backdrop(
            frozenset(map(unshown, unseen)),
            {unshown(name): entry for name, entry in verbatim.items()},
            frozenset(map(unshown, branches)),
        )

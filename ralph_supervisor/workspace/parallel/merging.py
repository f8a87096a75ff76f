"""Merging a task's changes into a tree that has moved on, without touching any file."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ralph_supervisor.workspace.git.command import run_git
from ralph_supervisor.workspace.git.paths import covered, folders_above
from ralph_supervisor.workspace.git.repository import Change, Edits, Entry, Repository
from ralph_supervisor.workspace.snapshots import Camera


class Merged(NamedTuple):
    edits: Edits
    conflicts: list[str]  # not among the edits


def merge(camera: Camera, changes: Mapping[str, Change], tree: str) -> Merged:
    """Notes are merged by keeping both sides' lines."""
    repository, edits, conflicts = camera.repository, {}, []
    for path, present in repository.look_up(tree, changes).items():
        old, new = changes[path]
        if present == new:
            continue
        if present == old:
            edits[path] = new
        elif merged := _merge_file(repository, old, new, present, camera.kinds.is_note(path)):
            edits[path] = merged
        else:
            conflicts.append(path)
    clashes = _clashes(repository, tree, edits)
    return Merged({path: edits[path] for path in edits.keys() - clashes}, [*conflicts, *clashes])


def _merge_file(
    repository: Repository, old: Entry | None, new: Entry | None, present: Entry | None, union: bool
) -> Entry | None:
    if not (new and present and new.is_file and present.is_file):
        return None
    contents = repository.blobs([old, new, present])
    with tempfile.TemporaryDirectory(prefix="ralph-merge-") as folder:
        sides = {f"{folder}/present": present, f"{folder}/old": old, f"{folder}/new": new}
        for name, side in sides.items():
            Path(name).write_bytes(contents.get(side, b""))
        options = ["--stdout", "--union"] if union else ["--stdout"]
        result = run_git(repository.top, "merge-file", *options, *sides, check=False)
    if result.returncode:
        return None
    mode = present.mode if old and old.mode == new.mode else new.mode
    return Entry(mode, repository.store(result.stdout))


def _clashes(repository: Repository, tree: str, edits: Edits) -> set[str]:
    """Edits that put a file where the tree has a folder, or a folder where it has a file."""
    displaced = repository.diff(tree, repository.edit(tree, edits)).keys() - edits.keys()
    folders = {folder for path in displaced for folder in folders_above(path)}
    return {
        path for path, new in edits.items() if new and (path in folders or covered(path, displaced))
    }

"""Making a change again on another tree, without touching any file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from ralph_supervisor.core.events import Conflict, Merged
from ralph_supervisor.core.work import Change
from ralph_supervisor.git.kinds import is_changelog
from ralph_supervisor.git.paths import covered, folders_above
from ralph_supervisor.git.trees import Diff, Entries, Entry, Trees

_MOST_PATCH = 20_000


class Result(NamedTuple):
    entries: dict[str, Entry | None]  # those that have to change
    conflicts: list[str]


def merge(trees: Trees, diff: Diff, present: Entries, keep_both: bool = True) -> Result:
    """`keep_both` is for lines that both sides add at one place of the notes or a changelog."""
    result = Result({}, [])
    for path, (old, new) in diff.items():
        if present[path] == new:
            continue
        if present[path] == old:
            result.entries[path] = new
        elif not (merged := _merge_file(trees, path, old, new, present[path], keep_both)):
            result.conflicts.append(path)
        elif merged != present[path]:
            result.entries[path] = merged
    return result


def apply(
    trees: Trees,
    change: Change,
    onto: str,
    force: bool = False,
    only: Callable[[str], object] = bool,
    keep_both: bool = True,
) -> tuple[str, list[str]]:
    """The tree, and the conflicts. Those stay as `onto` has them, unless `force` is given."""
    if change.base == onto and only is bool:
        return change.tree, []
    diff = {
        path: sides for path, sides in trees.diff(change.base, change.tree).items() if only(path)
    }
    others = trees.diff(change.base, onto) if diff else {}
    present = {path: others[path][1] if path in others else old for path, (old, _) in diff.items()}
    entries, conflicts = merge(trees, diff, present, keep_both)
    # A file where the other side has made a folder, or the other way round.
    files = {path for path, (_, new) in others.items() if new and path not in entries}
    folders = {folder for path in files for folder in folders_above(path)}
    for path in [p for p, new in entries.items() if new and (p in folders or covered(p, files))]:
        conflicts.append(path)
        del entries[path]
    forced = {path: diff[path][1] for path in conflicts if force}
    return trees.edit(onto, entries | forced), conflicts


def conflict_of(trees: Trees, change: Change, paths: list[str]) -> Conflict:
    patch = trees.patch(change.base, change.tree, _MOST_PATCH, paths)
    return Conflict(tuple(map(trees.kinds.name, paths)), patch)


def in_a_row(trees: Trees, onto: str, changes: Mapping[int, Change]) -> Merged:
    row: dict[int, Change] = {}
    for job, change in changes.items():
        tree, conflicts = apply(trees, change, onto)
        if not conflicts:
            row[job], onto = Change(onto, tree), tree
        elif not row:
            return Merged({job: Change(onto, tree)}, {job: conflict_of(trees, change, conflicts)})
    return Merged(row, {})


def _merge_file(
    trees: Trees,
    path: str,
    old: Entry | None,
    new: Entry | None,
    present: Entry | None,
    keep_both: bool,
) -> Entry | None:
    if not (new and present and new.is_file and present.is_file):
        return None
    mode = present.mode if old and old.mode == new.mode else new.mode
    if old and old.oid in (new.oid, present.oid):
        return Entry(mode, new.oid if old.oid == present.oid else present.oid)
    contents = trees.blobs([old, new, present])
    earlier = contents.get(old, b"")
    both_add = is_changelog(path) and all(_only_adds(earlier, contents[s]) for s in (new, present))
    union = keep_both and (both_add or trees.kinds.is_note(path))
    with trees.scratch() as folder:
        sides = {f"{folder}/present": present, f"{folder}/old": old, f"{folder}/new": new}
        for name, side in sides.items():
            Path(name).write_bytes(contents.get(side, b""))
        result = trees.run("merge-file", "--stdout", *["--union"] * union, *sides, check=False)
    return None if result.returncode else Entry(mode, trees.store(result.stdout))


def _only_adds(old: bytes, new: bytes) -> bool:
    lines = iter(new.splitlines())
    return all(line in lines for line in old.splitlines())

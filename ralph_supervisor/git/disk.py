"""Between chosen files on disk and their entries, through the user's filters."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ralph_supervisor.git.kinds import DRAFT
from ralph_supervisor.git.paths import folders_above, nul_ended, nul_split
from ralph_supervisor.git.trees import SUBMODULE, Entries, Entry, Trees, index_info


def look_at(top: Path, path: str) -> os.stat_result | None:
    try:
        return (top / path).lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None


def blocker(top: Path, path: str) -> str | None:
    """The file or link that stands where one of its folders should be."""
    for folder in folders_above(path):
        if (found := look_at(top, folder)) and not stat.S_ISDIR(found.st_mode):
            return folder
    return None


def listed_entries(listing: str) -> Iterator[tuple[str, Entry, str]]:
    """From `ls-files --stage -z -v`: each path with its entry and its tag."""
    for header, _, path in (line.partition("\t") for line in nul_split(listing)):
        tag, mode, oid, _ = header.split()
        yield path, Entry(mode, oid), tag


def read_files(trees: Trees, top: Path, expected: Entries) -> dict[str, Entry | None]:
    """`expected` settles line ends, and modes where the file system has none."""
    present = dict(expected)
    for prefix, entries in trees.by_owner(expected).items():
        files = []
        for path, entry in entries.items():
            found = None if blocker(top, prefix + path) else look_at(top, prefix + path)
            if found and not stat.S_ISDIR(found.st_mode):
                files.append(path)
            elif not (entry and entry.mode == SUBMODULE):
                present[prefix + path] = None
        if not files:
            continue
        with trees.scratch() as scratch:
            at = {"prefix": prefix, "folder": top, "index": Path(scratch, "index")}
            known = index_info({path: entries[path] for path in files}, trees.empty)
            trees.git("update-index", "-z", "--index-info", stdin=known, **at)
            trees.git("update-index", "--add", "-z", "--stdin", stdin=nul_ended(files), **at)
            for path, entry, _ in listed_entries(trees.git("ls-files", "-szv", **at)):
                present[prefix + path] = entry
    return present


def filtered(trees: Trees, entries: Entries) -> Iterator[str]:
    """The user's files of which a filter keeps bytes from git, such as a notebook's outputs."""
    for prefix, group in trees.by_owner(entries).items():
        has_filters = any(
            re.match(r"filter\.(?!lfs\.)", k) for k, _ in trees.repositories[prefix].config
        )
        for path, entry in group.items() if has_filters else ():
            if (
                entry
                and entry.is_file
                and trees.id_of((trees.top / prefix / path).read_bytes()) != entry.oid
            ):
                yield prefix + path


def export(trees: Trees, entries: Entries, target: Path, top: Path) -> None:
    """Into an empty folder. `top` has the attributes that are not among the entries."""
    for prefix, group in trees.by_owner(
        {path: new for path, new in entries.items() if new}
    ).items():
        with trees.scratch() as scratch:
            at = {"prefix": prefix, "folder": top, "index": Path(scratch, "index")}
            trees.git("update-index", "-z", "--index-info", stdin=index_info(group, ""), **at)
            trees.git("checkout-index", "--all", "--force", f"--prefix={target}/{prefix}", **at)


def move_in(source: Path, top: Path, entries: Entries) -> None:
    """Each file is replaced in one step, and keeps who may read it."""
    for path in (path for path, new in entries.items() if not new and not blocker(top, path)):
        with suppress(OSError):  # it is gone already, or its folders hold more
            (top / path).rmdir() if _is_folder(top, path) else (top / path).unlink()
            for folder in reversed([*folders_above(path)]):
                (top / folder).rmdir()
    for path, new in entries.items():
        if new:
            _replace(source / path, top, path, new)


def _replace(file: Path, top: Path, path: str, new: Entry) -> None:
    target = top / path
    if in_the_way := blocker(top, path):
        (top / in_the_way).unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    if new.mode == SUBMODULE:
        target.mkdir(exist_ok=True)
        return
    if _is_folder(top, path):
        shutil.rmtree(target)
    elif (old := look_at(top, path)) and stat.S_ISREG(old.st_mode) and new.is_file:
        mode, runs = stat.S_IMODE(old.st_mode), new.mode.endswith("755")
        if runs != bool(mode & stat.S_IXUSR):
            mode = mode | (mode & 0o444) >> 2 if runs else mode & ~0o111
        file.chmod(mode)
    draft = target.with_name(f".{os.getpid()}{DRAFT}")
    try:
        shutil.move(file, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _is_folder(top: Path, path: str) -> bool:
    return (found := look_at(top, path)) is not None and stat.S_ISDIR(found.st_mode)


def keep_copies(top: Path, paths: Iterable[str], copies: Path) -> bool:
    """Plain ones. An earlier copy is never replaced. Returns whether there were any."""
    present = [path for path in paths if look_at(top, path) and not blocker(top, path)]
    for path in present:
        copies.mkdir(parents=True, exist_ok=True, mode=0o700)
        place, number = copies, 1
        while look_at(place, path) or blocker(place, path):
            number += 1
            place = copies / f"again-{number}"
        (place / path).parent.mkdir(parents=True, exist_ok=True)
        if _is_folder(top, path):
            shutil.copytree(top / path, place / path, symlinks=True)
        else:
            shutil.copy2(top / path, place / path, follow_symlinks=False)
    return bool(present)

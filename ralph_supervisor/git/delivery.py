"""Moving the user's branch forward, with their index and files, and losing nothing of theirs.

Every step can be killed and done again: files come first, then the index, then the branch.
"""

import os
import shutil
import stat
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from ralph_supervisor.core.work import Backlog
from ralph_supervisor.git.branches import hand_over
from ralph_supervisor.git.command import git, together
from ralph_supervisor.git.disk import (
    blocker,
    export,
    filtered,
    keep_copies,
    listed_entries,
    look_at,
    move_in,
    read_files,
)
from ralph_supervisor.git.kinds import is_secret
from ralph_supervisor.git.merging import merge
from ralph_supervisor.git.paths import nul_ended, unshown
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.git.trees import SUBMODULE, Diff, Entries, Entry, Trees, before, index_info
from ralph_supervisor.text import listed

_PATIENCE_SECONDS = 2  # an editor's own git often holds the index for a moment
_MOST_ARGUMENTS = 200


class InTheWay(Exception):
    pass


def deliver(
    trees: Trees,
    backlog: Backlog,
    copies: Path,
    in_place: bool,
    edit_plan: Callable[[], None],
    refs: list[str],
) -> str:
    """Returns what the user's folder now has of the tip. `refs` are set along with the branch."""
    old, new = backlog.delivered, backlog.tip
    ignored = {} if in_place else ignored_edits(trees, backlog)
    every = {} if in_place else trees.diff(old.tree, new.tree)
    files = {path: sides for path, sides in every.items() if path not in ignored}
    moving = [prefix for prefix in trees.repositories if old.heads[prefix] != new.heads[prefix]]
    with ExitStack() as stack:
        at = {}
        for prefix in sorted({"", *moving, *trees.by_owner(files)}):
            stack.enter_context(_index_lock(trees.repositories[prefix]))
            at[prefix] = _require_place(trees.repositories[prefix], backlog, prefix)
        committed = {
            p: trees.whole_diff(trees.tree_of(old.heads[p]), trees.tree_of(new.heads[p]))
            for p in moving
        }
        indexes = {prefix: _Index(trees, prefix, diff, files) for prefix, diff in committed.items()}
        in_commits = {
            p + path: sides for p, diff in committed.items() for path, sides in diff.items()
        }
        absent = {p + path for p, index in indexes.items() for path in index.sparse}
        seen = {path: look_at(trees.top, path) for path in files}
        entries, present, withheld = _files(trees, files, in_commits, absent)
        scratch = Path(stack.enter_context(trees.scratch()))

        def hand_over_all() -> None:
            for p in moving:
                hand_over(trees, p, [new.heads[p], *indexes[p].blobs], old.heads[p])

        together(partial(export, trees, entries, scratch, trees.top), hand_over_all)
        unsaved = (p for p in entries if present[p] and present[p] not in in_commits.get(p, ()))
        keep_copies(
            trees.top, {*unsaved, *filtered(trees, {p: present[p] for p in entries})}, copies
        )
        _refuse(
            trees,
            [p for p in entries if _stamp(look_at(trees.top, p)) != _stamp(seen[p])],
            "you are editing",
        )
        edit_plan()
        move_in(scratch, trees.top, entries)
        for prefix in reversed(at):
            moves = [] if prefix else list(refs)
            if prefix in moving:
                indexes[prefix].write()
                branch = f"refs/heads/{name}" if (name := backlog.places[prefix]) else "HEAD"
                moves.append(
                    f"update {branch} {new.heads[prefix]} {at[prefix] or '0' * len(trees.empty)}"
                )
            trees.repositories[prefix].update_refs(moves)
    return trees.edit(new.tree, {**ignored, **before(files, withheld.__contains__)})


def ignored_edits(trees: Trees, backlog: Backlog) -> Entries:
    """The files that are not to be delivered, as the user has them."""
    ignored = set(map(unshown, backlog.all_ignored))
    diff = trees.diff(backlog.delivered.tree, backlog.tip.tree) if ignored else {}
    committed = trees.look_up(trees.committed(backlog.tip.heads), ignored & diff.keys())
    return before(diff, lambda path: path in committed and not committed[path])


def _require_place(repository: Repository, backlog: Backlog, prefix: str) -> str:
    branch, head = repository.head()
    if obstacle := repository.obstacle(branch, backlog.places[prefix]):
        raise InTheWay(obstacle)
    if head not in (backlog.delivered.heads[prefix], backlog.tip.heads[prefix]):
        raise InTheWay("the work has yet to be checked together with your new commits")
    return head


def _files(
    trees: Trees, diff: Diff, in_commits: Diff, sparse: Container[str]
) -> tuple[Entries, Entries, list[str]]:
    """What to write, what is there now, and the files kept out of git that the user has too."""
    top = trees.top
    diff = {p: sides for p, sides in diff.items() if p not in sparse or look_at(top, p)}
    present = read_files(trees, top, before(diff))
    removed = {path.casefold(): path for path, (_, new) in diff.items() if not new}
    for path, (old, _) in diff.items():  # where letter case does not count, it is that same file
        twin = removed.get(path.casefold(), path)
        if not old and twin != path and look_at(top, path) == look_at(top, twin):
            present[path] = None
    withheld = [
        p
        for p, (old, new) in diff.items()
        if not old and p not in in_commits and is_secret(p) and present[p] not in (None, new)
    ]
    # A file of a commit must exist. One that only the user had, and has removed, need not.
    gone = {p for p, (old, _) in diff.items() if old and not present[p] and p not in in_commits}
    entries, conflicts = merge(
        trees, {p: diff[p] for p in diff.keys() - {*withheld, *gone}}, present
    )
    conflicts += (
        path for path, new in entries.items() if new and _is_blocked(top, path, new, entries)
    )
    _refuse(trees, conflicts, "it would overwrite your changes to")
    return entries, present, withheld


def _is_blocked(top: Path, path: str, new: Entry, entries: Entries) -> bool:
    if in_the_way := blocker(top, path):
        return entries.get(in_the_way, new) is not None
    if new.mode == SUBMODULE or not ((found := look_at(top, path)) and stat.S_ISDIR(found.st_mode)):
        return False
    inside = (each for each in (top / path).rglob("*") if each.is_symlink() or not each.is_dir())
    return any(str(each.relative_to(top)) not in entries for each in inside)


def _refuse(trees: Trees, paths: list[str], why: str) -> None:
    if paths:
        raise InTheWay(f"{why} {listed(sorted(map(trees.kinds.name, paths)))}")


def _stamp(found: os.stat_result | None) -> object:
    return found and (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class _Index:
    """The user's, with the commits' changes. What they have staged stays staged."""

    def __init__(self, trees: Trees, prefix: str, diff: Diff, files: Diff) -> None:
        self._repository, self._any_id = trees.repositories[prefix], trees.empty
        only = [f":(literal){path}" for path in diff] if len(diff) <= _MOST_ARGUMENTS else []
        listing = listed_entries(git(self._repository.top, "ls-files", "-szv", "--", *only))
        found = {path: (entry, tag) for path, entry, tag in listing if path in diff}
        _refuse(
            trees,
            [prefix + p for p, (_, tag) in found.items() if tag in "Mm"],
            "git has conflicts in",
        )
        staged: Mapping[str, Entry | None] = dict.fromkeys(diff) | {
            p: e for p, (e, _) in found.items()
        }
        self.sparse = [path for path, (_, tag) in found.items() if tag in "Ss"]
        self._assumed = [path for path, (_, tag) in found.items() if tag.islower()]
        self._entries, conflicts = merge(trees, diff, staged, keep_both=False)
        self.blobs = [
            new.oid for path, new in self._entries.items() if new and new != diff[path][1]
        ]
        for path in conflicts:  # the commit holds the whole file, and so this version too
            was = files.get(prefix + path, (None,))[0]
            if prefix + path in trees.kinds.plans:
                was = read_files(trees, trees.top, {prefix + path: staged[path]})[prefix + path]
            if not files or staged[path] == was:
                self._entries[path] = diff[path][1]
        stuck = (prefix + path for path in conflicts if path not in self._entries)
        _refuse(
            trees,
            [p for p in stuck if p not in trees.kinds.plans],
            "it would overwrite what you have staged of",
        )

    def write(self) -> None:
        top, index = self._repository.top, self._repository.git_dir / "index"
        draft = index.with_name("index.ralph")
        for leftover in (draft, index.with_name("index.ralph.lock")):
            leftover.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copy2(index, draft)
        there = {"GIT_INDEX_FILE": str(draft), "GIT_LITERAL_PATHSPECS": "1"}
        git(
            top,
            "update-index",
            "-z",
            "--index-info",
            stdin=index_info(self._entries, self._any_id),
            env=there,
        )
        for flag, paths in (
            ("--skip-worktree", self.sparse),
            ("--assume-unchanged", self._assumed),
        ):
            if request := nul_ended(path for path in paths if self._entries.get(path)):
                git(top, "update-index", flag, "-z", "--stdin", stdin=request, env=there)
        with suppress(FileNotFoundError):
            draft.replace(index)


@contextmanager
def _index_lock(repository: Repository) -> Iterator[None]:
    """As git takes it, so that no commit, switch or rebase of the user's begins meanwhile."""
    lock, deadline = repository.git_dir / "index.lock", time.monotonic() + _PATIENCE_SECONDS
    while not _take(lock):
        if time.monotonic() > deadline:
            raise InTheWay(f"another git is at work (if none is, remove {lock})")
        time.sleep(0.02)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _take(lock: Path) -> bool:
    """A link is made in one step with what it says, so a killed run's lock can be told."""
    try:
        lock.symlink_to(f"ralph-{os.getpid()}")
    except FileExistsError:
        with suppress(OSError, ValueError):
            pid = int(str(lock.readlink()).removeprefix("ralph-"))
            if pid == os.getpid() or not psutil.pid_exists(pid):
                lock.unlink()
        return False
    except PermissionError:  # a file system without links
        with suppress(FileExistsError):
            lock.touch(exist_ok=False)
            return True
        return False
    return True

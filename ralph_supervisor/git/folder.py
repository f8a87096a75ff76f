"""A folder's files as one tree, seen through indexes of Ralph's own."""

import os
import shutil
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ralph_supervisor.git.disk import export, listed_entries, look_at, move_in
from ralph_supervisor.git.kinds import (
    MAX_FILE_BYTES,
    dependency_folders,
    is_built,
    is_dependency,
    is_installed,
    is_test_data,
)
from ralph_supervisor.git.paths import covered, nul_ended, nul_split
from ralph_supervisor.git.trees import Trees, after, index_info

_MOST_IGNORED = 200  # files in one ignored folder; more are data, not settings
_LARGEST_IGNORED = 1_000_000
_MOST_ARGUMENTS = 200
_REFRESHING = {"GIT_OPTIONAL_LOCKS": "1"}  # so that git reads an unchanged file only once

Wanted = Callable[[str], bool]


class Folder:
    """Its tree holds tracked and untracked files, and small ignored ones such as local settings."""

    def __init__(self, trees: Trees, top: Path, indexes: Path) -> None:
        self.trees, self.top, self._indexes = trees, top, indexes
        self.unseen = {
            *trees.repositories[""].inner_worktrees
        }  # files and folders that stay out of its tree
        self.sparse: dict[str, list[str]] = {}  # by repository: in the tree, and not on disk
        self.dependencies: set[str] = set()  # folders
        self.tree = ""  # as last scanned or written
        self._parts: dict[str, str] = {}
        self._config: tuple[str, ...] = ()
        indexes.mkdir(parents=True, exist_ok=True, mode=0o700)
        for lock in indexes.glob("*.lock"):  # of a killed run
            lock.unlink()

    def index(self, prefix: str) -> Path:
        return self._indexes / f"index-{zlib.crc32(prefix.encode()):08x}"

    def git(self, prefix: str, *args: str, stdin: bytes = b"", check: bool = True) -> str:
        at = {"prefix": prefix, "folder": self.top, "index": self.index(prefix)}
        return self.trees.git(
            *args, stdin=stdin, check=check, config=self._config, env=_REFRESHING, **at
        )

    def read_as_users(self) -> str:
        """The first look at the user's own folder, which decides what is left unseen."""
        for prefix, repository in self.trees.repositories.items():
            self.index(prefix).unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy2(repository.git_dir / "index", self.index(prefix))
            entries = listed_entries(self.git(prefix, "ls-files", "-szv"))
            flagged = {path for path, _, tag in entries if tag != "H"}
            there = {path for path in flagged if look_at(self.top, prefix + path)}
            self.sparse[prefix] = sorted(flagged - there)
            for flag in ("--no-assume-unchanged", "--no-skip-worktree") if there else ():
                self.git(
                    prefix,
                    "update-index",
                    flag,
                    "-z",
                    "--stdin",
                    stdin=nul_ended(there),
                    check=False,
                )
            plans = self.trees.by_owner(dict.fromkeys(self.trees.kinds.plans)).get(prefix, {})
            self._forget(prefix, [*plans, *self.trees.inside(prefix)])
        return self.scan(self._fits_a_copy, first=True)

    def read_as_copy(self, tree: str, users: "Folder") -> str:
        """`tree` is what it should hold."""
        self.unseen |= users.unseen
        self._parts = {}
        # Else a rename that changes only letter case would go unnoticed.
        self._config = ("core.ignoreCase=false",) if look_at(self.top, ".GIT") else ()
        for prefix in self.trees.repositories:
            (self.top / prefix).mkdir(parents=True, exist_ok=True)
            self.git(prefix, "read-tree", "--reset", self.trees.part(tree, prefix))
            sparse = nul_ended(p for p in users.sparse[prefix] if not look_at(self.top, prefix + p))
            if sparse:
                self.git(
                    prefix,
                    "update-index",
                    "--skip-worktree",
                    "-z",
                    "--stdin",
                    stdin=sparse,
                    check=False,
                )
        return self.scan()

    def scan(self, wanted: Wanted = bool, first: bool = False) -> str:
        """New files that are not `wanted` stay unseen from now on."""
        for prefix in self.trees.repositories:
            (self.top / prefix).mkdir(parents=True, exist_ok=True)
            while self._scan_part(prefix, wanted, first):
                pass
        self.tree = self.trees.join(self._parts)
        return self.tree

    def write(self, tree: str) -> None:
        """Only the files in which it differs from the last scan."""
        entries = after(self.trees.diff(self.tree, tree))
        with self.trees.scratch() as scratch:
            export(self.trees, entries, Path(scratch), self.top)
            move_in(Path(scratch), self.top, entries)
        for prefix, group in self.trees.by_owner(entries).items():
            (self.top / prefix).mkdir(parents=True, exist_ok=True)
            self.git(prefix, "update-index", "-z", "--index-info", stdin=index_info(group, tree))
            self._parts.pop(prefix, None)
        self.tree = tree

    def _scan_part(self, prefix: str, wanted: Wanted, first: bool) -> bool:
        """Returns whether there is more to find."""
        changed, others, ignored = self._status(prefix)
        self.unseen |= dependency_folders(others)
        clones = [path[:-1] for path in others if path[-1] == "/" and self._sees(prefix, path[:-1])]
        new = [path for path in others if path[-1] != "/" and self._sees(prefix, path)]
        new += [file for path in ignored for file in self._small_ignored(prefix, path, first)]
        new += filter(None, (self._entrance(prefix, clone) for clone in clones))
        unwanted = {path for path in new if not wanted(path)}
        self.unseen |= unwanted | {clone for clone in clones if not wanted(clone)}
        changed = [path for path in changed if not self.trees.kinds.is_ralphs(path)]
        paths = [path[len(prefix) :] for path in (*changed, *new) if path not in unwanted]
        if self._config and new:
            spelt = {path.casefold(): path for path in paths}
            known = nul_split(self.git(prefix, "ls-files", "-z"))
            self._forget(
                prefix, [path for path in known if spelt.get(path.casefold(), path) != path]
            )
        if paths:
            options = ("--add", "--remove", "--replace", "-z", "--stdin")
            self.git(prefix, "update-index", *options, stdin=nul_ended(paths))
        earlier = self._parts.get(prefix)
        if paths or not earlier:
            self._parts[prefix] = self.git(prefix, "write-tree", "--missing-ok")
        return bool(clones) and self._parts[prefix] != earlier

    def _status(self, prefix: str) -> tuple[list[str], list[str], list[str]]:
        """The changed files, the new ones, and what git ignores."""
        options = ("--porcelain", "-z", "-unormal", "--ignored=matching", "--no-renames")
        listing = self.git(prefix, "status", *options, "--ignore-submodules=dirty")
        found: dict[str, list[str]] = {"?": [], "!": [], " ": []}
        for line in nul_split(listing):
            found.setdefault("M" if line[1] not in "?! " else line[1], []).append(prefix + line[3:])
        self.dependencies |= {
            p for p in found["?"] + found["!"] if p[-1] == "/" and is_installed(p)
        }
        new = [p for p in found["?"] if self._sees(prefix, p.rstrip("/")) and not is_dependency(p)]
        if any(path[-1] == "/" for path in new):
            only = [
                f":(literal){path[len(prefix) :]}" for path in new if len(new) <= _MOST_ARGUMENTS
            ]
            others = ("ls-files", "-z", "--others", "--exclude-standard", "--exclude=node_modules")
            new = [prefix + path for path in nul_split(self.git(prefix, *others, "--", *only))]
        return found.get("M", []), new, found["!"]

    def _sees(self, prefix: str, path: str) -> bool:
        hidden = covered(path, self.unseen) or self.trees.kinds.is_ralphs(path)
        return not hidden and self.trees.owner(path) == prefix

    def _entrance(self, prefix: str, clone: str) -> str | None:
        """A new submodule stays one. Git enters any other new repository once it has a file."""
        with suppress(OSError):
            listed = (self.top / prefix / ".gitmodules").read_bytes()
            if os.fsencode(f"path = {clone[len(prefix) :]}\n") in listed:
                return clone
        if (self.top / clone / ".git").is_file():  # a worktree
            self.unseen.add(clone)
            return None
        return next(self._files_in(prefix, f"{clone}/"), None)

    def _small_ignored(self, prefix: str, path: str, first: bool) -> list[str]:
        name = path.rstrip("/")
        if not self._sees(prefix, name):
            return []
        files = (
            [path] if path == name else [*islice(self._files_in(prefix, path), _MOST_IGNORED + 1)]
        )
        if is_built(path) or len(files) > _MOST_IGNORED or dependency_folders(files):
            files = []
        small = [file for file in files if not is_built(file) and self._is_small_text(file)]
        if first:  # so that they stay the user's, even if a task stops ignoring them
            self.unseen |= {*files} - {*small} if files else {name}
        return small

    def _files_in(self, prefix: str, folder: str) -> Iterator[str]:
        for place, folders, files in os.walk(self.top / folder):
            inner = f"{os.path.relpath(place, self.top)}/"
            seen = (name for name in folders if self._sees(prefix, inner + name))
            folders[:] = [name for name in seen if name != ".git" and not is_built(f"{name}/")]
            yield from (inner + f for f in files if f != ".git" and self._sees(prefix, inner + f))

    def _is_small_text(self, path: str) -> bool:
        """One that names the user's folder is mended in a copy, and so cannot be in the tree."""
        found = look_at(self.top, path)
        with suppress(OSError):
            if found and stat.S_ISREG(found.st_mode) and found.st_size <= _LARGEST_IGNORED:
                content = (self.top / path).read_bytes()
                names_it = os.fsencode(self.trees.top) in content and not self.trees.kinds.is_note(
                    path
                )
                return (b"\0" not in content or is_test_data(path)) and not names_it
        return False

    def _fits_a_copy(self, path: str) -> bool:
        if not (found := look_at(self.top, path)):
            return False
        if stat.S_ISLNK(found.st_mode):
            return not (self.top / path).readlink().is_absolute()
        return found.st_size <= MAX_FILE_BYTES and os.access(self.top / path, os.R_OK)

    def _forget(self, prefix: str, paths: list[str]) -> None:
        if paths:
            self.git(
                prefix, "update-index", "--force-remove", "-z", "--stdin", stdin=nul_ended(paths)
            )

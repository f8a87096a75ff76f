"""Trees, read and made without touching any file.

One tree holds a whole folder, with the files of the repositories nested in it. As it also holds
untracked files, new objects go in a folder of Ralph's own. Only those of commits ever leave it.
"""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from ralph_supervisor.core.work import Heads, Snapshot
from ralph_supervisor.git.command import Result, run_git
from ralph_supervisor.git.kinds import Kinds
from ralph_supervisor.git.paths import nul_split, quoted
from ralph_supervisor.git.repository import Repository

T = TypeVar("T")
FOLDER, LINK, SUBMODULE = "040000", "120000", "160000"
_MOST_ARGUMENTS = 200
_OWN_INDEX = (
    *("core.splitIndex=false", "core.untrackedCache=false", "index.sparse=false"),
    *("core.ignoreStat=false", "core.trustCtime=true", "core.checkStat=default"),
    "index.skipHash=true",
)


class Entry(NamedTuple):
    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


Entries = Mapping[str, Entry | None]  # None: no such file
Diff = Mapping[str, tuple[Entry | None, Entry | None]]  # before and after


class Trees:
    def __init__(self, repositories: dict[str, Repository], objects: Path, kinds: Kinds) -> None:
        self.repositories, self.objects, self.kinds = repositories, objects, kinds
        self.top = repositories[""].top
        self.empty = hashlib.new(repositories[""].algorithm, b"tree 0\0").hexdigest()
        self.empty_file = self.id_of(b"")
        for name in ("info", "pack"):
            (objects / name).mkdir(parents=True, exist_ok=True, mode=0o700)
        shared = dict.fromkeys(str(each.common_dir / "objects") for each in repositories.values())
        draft = objects / f"info/{os.getpid()}"
        draft.write_text("".join(f"{quoted(each)}\n" for each in shared))
        draft.replace(objects / "info/alternates")
        # Objects never change, and one task asks for the same few again and again.
        self.whole_diff = lru_cache(maxsize=16)(self._diff)
        self.commits = {"": self.empty}  # their trees
        self._edited = lru_cache(maxsize=16)(self._import)

    def run(
        self,
        *args: str,
        prefix: str = "",
        folder: Path | None = None,
        index: Path | None = None,
        stdin: bytes = b"",
        check: bool = True,
        config: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Result:
        """With the configuration and filters of the repository at `prefix`, in any copy of it."""
        work_tree = (folder or self.top) / prefix
        places = {
            "GIT_DIR": str(self.repositories[prefix].git_dir),
            "GIT_WORK_TREE": str(work_tree),
            "GIT_OBJECT_DIRECTORY": str(self.objects),
            "GIT_INDEX_FILE": str(index or self.objects / "no-index"),
            **(env or {}),
        }
        settings = (*_OWN_INDEX, *config)
        return run_git(
            work_tree, *args, check=check, stdin=stdin, env=places, config=settings, timeout=timeout
        )

    def git(self, *args: str, **options: object) -> str:
        return os.fsdecode(self.run(*args, **options).stdout).removesuffix("\n")  # type: ignore[arg-type]

    def id_of(self, content: bytes) -> str:
        header = f"blob {len(content)}\0".encode()
        return hashlib.new(self.repositories[""].algorithm, header + content).hexdigest()

    def scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(dir=self.objects, prefix="scratch-")

    def tree_of(self, commit: str) -> str:
        if commit not in self.commits:
            self.commits[commit] = self.git("rev-parse", f"{commit}^{{tree}}")
        return self.commits[commit]

    def diff(self, old: str, new: str) -> Diff:
        """Without the plan, which only commits hold."""
        whole, plans = self.whole_diff(old, new), self.kinds.plans
        if whole.keys().isdisjoint(plans):
            return whole
        return {path: sides for path, sides in whole.items() if path not in plans}

    def look_up(self, tree: str, paths: Collection[str]) -> dict[str, Entry | None]:
        found: dict[str, Entry | None] = dict.fromkeys(paths)
        only = paths if len(paths) <= _MOST_ARGUMENTS else ()
        literally = {"GIT_LITERAL_PATHSPECS": "1"}
        listing = self.git("ls-tree", "-rz", tree, "--", *only, env=literally) if found else ""
        for header, _, path in (line.partition("\t") for line in nul_split(listing)):
            if path in found:
                mode, _, oid = header.split()
                found[path] = Entry(mode, oid)
        return found

    def edit(self, tree: str, entries: Entries) -> str:
        """The cost does not grow with the rest of the tree."""
        removals = [f"D {quoted(path)}\n" for path, new in entries.items() if not new]
        others = [
            f"M {new.mode} {new.oid} {quoted(path)}\n" for path, new in entries.items() if new
        ]
        return self._edited(tree, "".join(removals + others)) if entries else tree

    def blobs(self, entries: Iterable[Entry | None]) -> dict[Entry | None, bytes]:
        """The contents of those entries that have any."""
        if not (wanted := [each for each in set(entries) if each and each.mode != SUBMODULE]):
            return {}
        request = "".join(f"{each.oid}\n" for each in wanted).encode()
        answer = BytesIO(self.run("cat-file", "--batch", stdin=request).stdout)
        contents: dict[Entry | None, bytes] = {}
        for each in wanted:
            if (size := answer.readline().split()[-1]).isdigit():
                contents[each] = answer.read(int(size))
                answer.readline()
        return contents

    def store(self, content: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", stdin=content)

    def patch(self, old: str, new: str, limit: int, paths: Sequence[str] = ()) -> str:
        """At most about `limit` characters."""
        if paths:
            old, new = (self.edit(self.empty, self.look_up(each, paths)) for each in (old, new))
        with self.scratch() as folder:
            output = Path(folder, "diff")
            self.git("diff-tree", "-p", "--find-renames", f"--output={output}", old, new)
            with output.open(encoding="utf-8", errors="replace") as file:
                text = file.read(limit + 1)
        return (
            text if len(text) <= limit else f"{text[:limit]}\n[The rest of the diff is left out.]\n"
        )

    # Nested repositories

    def owner(self, path: str) -> str:
        return max((each for each in self.repositories if f"{path}/".startswith(each)), key=len)

    def by_owner(self, items: Mapping[str, T]) -> dict[str, dict[str, T]]:
        """By prefix, each with paths of its own."""
        groups: dict[str, dict[str, T]] = {}
        for path, item in items.items():
            prefix = self.owner(path)
            if inner := path[len(prefix) :]:
                groups.setdefault(prefix, {})[inner] = item
        return groups

    def inside(self, prefix: str) -> list[str]:
        """The folders of the repositories in that one, from its top."""
        inner = (each for each in self.repositories if each.startswith(prefix) and each != prefix)
        return [each[len(prefix) : -1] for each in inner]

    def join(self, parts: Mapping[str, str]) -> str:
        grafts = {
            prefix[:-1]: None if tree == self.empty else Entry(FOLDER, tree)
            for prefix, tree in sorted(parts.items())
            if prefix
        }
        return self.edit(parts[""], grafts)

    def part(self, tree: str, prefix: str) -> str:
        if prefix:
            tree = self.git("rev-parse", "-q", "--verify", f"{tree}:{prefix}", check=False)
        return self.edit(tree or self.empty, dict.fromkeys(self.inside(prefix)))

    def committed(self, heads: Heads) -> str:
        return self.join({each: self.tree_of(heads.get(each, "")) for each in self.repositories})

    def uncommitted(self, snapshot: Snapshot) -> Diff:
        return self.diff(self.committed(snapshot.heads), snapshot.tree)

    def _diff(self, old: str, new: str) -> Diff:
        options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
        fields = nul_split(self.git("diff-tree", *options, old, new) if old != new else "")
        changes = {}
        for header, path in zip(fields, fields, strict=True):
            old_mode, new_mode, old_oid, new_oid, _ = header[1:].split()
            changes[path] = _entry(old_mode, old_oid), _entry(new_mode, new_oid)
        return changes

    def _import(self, tree: str, commands: str) -> str:
        # fast-import edits trees only inside a commit; the reset leaves that commit on no ref.
        script = (
            "commit refs/ralph/scratch\ncommitter Ralph <> 0 +0000\ndata 0\n"
            f'M {FOLDER} {tree} ""\n{commands}ls ""\n\nreset refs/ralph/scratch\n\n'
        )
        config = ("core.ignoreCase=false", "fastimport.unpackLimit=10000", "core.fsync=none")
        answer = self.git("fast-import", "--quiet", stdin=script.encode(), config=config)
        return self.empty if answer.startswith("missing") else answer.split()[2]


def after(diff: Diff, wanted: Callable[[str], object] = bool) -> dict[str, Entry | None]:
    return {path: new for path, (_, new) in diff.items() if wanted(path)}


def before(diff: Diff, wanted: Callable[[str], object] = bool) -> dict[str, Entry | None]:
    return {path: old for path, (old, _) in diff.items() if wanted(path)}


def index_info(entries: Entries, no_object: str) -> bytes:
    """For `update-index -z --index-info`. `no_object` is any id."""
    ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
    lines = (f"{' '.join(new) if new else f'0 {no_object}'}\t{path}\0" for path, new in ordered)
    return os.fsencode("".join(lines))


def _entry(mode: str, oid: str) -> Entry | None:
    return Entry(mode, oid) if int(mode) else None

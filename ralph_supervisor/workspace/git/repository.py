"""Git's trees, blobs and commits, read and made without touching the index or the files."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from ralph_supervisor.text import plain
from ralph_supervisor.workspace.git.command import git, run_git, succeeds
from ralph_supervisor.workspace.git.paths import nul_split, quoted

FOLDER, SUBMODULE = "040000", "160000"
_MOST_ARGUMENTS = 200


class Entry(NamedTuple):
    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Change(NamedTuple):
    old: Entry | None
    new: Entry | None


Edits = Mapping[str, Entry | None]  # None: no such file


def entry(mode: str, oid: str) -> Entry | None:
    return Entry(mode, oid) if int(mode) else None


class Repository:
    """Trees and paths are the project's, which may be a subfolder, unless said otherwise."""

    def __init__(self, root: Path) -> None:
        asked = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-prefix")
        answers = git(root, "rev-parse", *asked, "--show-object-format").split("\n")
        top, git_dir, common_dir, self.prefix, self._algorithm = answers
        self.root, self.top, self.git_dir = root, Path(top), Path(git_dir)
        self.common_dir = (root / common_dir).resolve()
        self.empty_tree = self.object_id("tree", b"")
        # Objects never change, and one turn asks for the same few again and again.
        self.diff = lru_cache(maxsize=8)(self._diff)
        self.tree_of = lru_cache(maxsize=4)(self._tree_of)
        self._edited = lru_cache(maxsize=4)(self._import)

    def object_id(self, kind: str, content: bytes) -> str:
        header = f"{kind} {len(content)}\0".encode()
        return hashlib.new(self._algorithm, header + content).hexdigest()

    def resolve(self, revision: str) -> str | None:
        return git(self.top, "rev-parse", "-q", "--verify", revision, check=False) or None

    def refs(self, folder: str) -> list[str]:
        """The names of the refs in a folder such as refs/heads/, without the folder."""
        names = git(self.top, "for-each-ref", "--format=%(refname)", folder)
        return [name.removeprefix(folder) for name in names.split("\n") if name]

    def submodules(self) -> list[str]:
        """Those in the project that are checked out."""
        if not (self.top / ".gitmodules").is_file():
            return []
        query = ("config", "--file=.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$")
        paths = (each.partition("\n")[2] for each in nul_split(git(self.top, *query, check=False)))
        return [
            path.removeprefix(self.prefix)
            for path in paths
            if path.startswith(self.prefix) and (self.top / path / ".git").exists()
            if self.top in (self.top / path).resolve().parents
        ]

    def descends(self, commit: str | None, ancestor: str | None) -> bool:
        if not commit or not ancestor:
            return not ancestor
        return succeeds(self.top, "merge-base", "--is-ancestor", ancestor, commit)

    def each_change(self, old: str, new: str) -> Iterator[tuple[str, Change]]:
        """What `diff` holds, one at a time and without keeping it."""
        options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
        fields = nul_split(git(self.top, "diff-tree", *options, old, new) if old != new else "")
        for header, path in zip(fields, fields, strict=True):
            old_mode, new_mode, old_oid, new_oid, _ = header[1:].split()
            yield path, Change(entry(old_mode, old_oid), entry(new_mode, new_oid))

    def look_up(self, tree: str, paths: Collection[str]) -> dict[str, Entry | None]:
        found: dict[str, Entry | None] = dict.fromkeys(paths)
        if not found:
            return found
        only = paths if len(paths) <= _MOST_ARGUMENTS else ()
        literally = {"GIT_LITERAL_PATHSPECS": "1"}
        listing = git(self.top, "ls-tree", "-r", "-z", tree, "--", *only, env=literally)
        for line in nul_split(listing):
            header, _, path = line.partition("\t")
            if path in found:
                mode, _, oid = header.split()
                found[path] = Entry(mode, oid)
        return found

    def edit(self, tree: str, edits: Edits) -> str:
        """The tree with those entries. The cost does not grow with the rest of the tree."""
        removals = [f"D {quoted(path)}\n" for path, new in edits.items() if not new]
        others = [f"M {new.mode} {new.oid} {quoted(path)}\n" for path, new in edits.items() if new]
        return self._edited(tree, "".join(removals + others)) if edits else tree

    def blobs(self, entries: Iterable[Entry | None]) -> dict[Entry | None, bytes]:
        """The contents of those entries that have any."""
        wanted = [each for each in set(entries) if each and each.mode != SUBMODULE]
        if not wanted:
            return {}
        request = "".join(f"{each.oid}\n" for each in wanted).encode()
        answer = BytesIO(run_git(self.top, "cat-file", "--batch", stdin=request).stdout)
        contents: dict[Entry | None, bytes] = {}
        for each in wanted:
            size = answer.readline().split()[-1]
            if size.isdigit():
                contents[each] = answer.read(int(size))
                answer.readline()
        return contents

    def store(self, content: bytes) -> str:
        return git(self.top, "hash-object", "-w", "--stdin", stdin=content)

    def commit(self, tree: str, parent: str | None, message: str, *others: str) -> str:
        """A commit on no branch: `parent`, with `tree` in the project's place."""
        if self.prefix:
            around = self.resolve(f"{parent}^{{tree}}") if parent else None
            graft = {self.prefix[:-1]: Entry(FOLDER, tree)}
            tree = self.edit(around or self.empty_tree, graft)
        parents = [word for each in (parent, *others) if each for word in ("-p", each)]
        text = f"{plain(message).strip()}\n".encode()
        return git(self.top, "commit-tree", tree, *parents, stdin=text, config=self._identity)

    def point(self, ref: str, commit: str, expected: str | None) -> None:
        """Move a ref, unless someone else has. None expects that there is no such ref yet."""
        git(self.top, "update-ref", "-m", "ralph", ref, commit, expected or "")

    @cached_property
    def _identity(self) -> tuple[str, ...]:
        known = succeeds(self.top, "var", "GIT_AUTHOR_IDENT")
        known = known and succeeds(self.top, "var", "GIT_COMMITTER_IDENT")
        return () if known else ("user.name=Ralph", "user.email=ralph@localhost")

    def _diff(self, old: str, new: str) -> Mapping[str, Change]:
        return dict(self.each_change(old, new))

    def _tree_of(self, commit: str | None) -> str:
        return (commit and self.resolve(f"{commit}:{self.prefix}")) or self.empty_tree

    def _import(self, tree: str, commands: str) -> str:
        # fast-import edits trees only inside a commit; the reset leaves that commit on no ref.
        script = (
            "commit refs/ralph/scratch\ncommitter Ralph <> 0 +0000\ndata 0\n"
            f'M {FOLDER} {tree} ""\n{commands}ls ""\n\nreset refs/ralph/scratch\n\n'
        )
        config = ("core.ignoreCase=false", "fastimport.unpackLimit=10000")
        answer = git(self.top, "fast-import", "--quiet", stdin=script.encode(), config=config)
        return self.empty_tree if answer.startswith("missing") else answer.split()[2]

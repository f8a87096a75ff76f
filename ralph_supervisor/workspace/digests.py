"""A digest of the work in a tree, which is the same whether or not that work is committed."""

import hashlib
import os

from ralph_supervisor.workspace.git.paths import shown, unshown
from ralph_supervisor.workspace.git.repository import Entry, Repository
from ralph_supervisor.workspace.kinds import Kinds


class Digester:
    """The digest is the XOR of a hash of each work file, so it follows from the last by a diff."""

    def __init__(self, repository: Repository, kinds: Kinds) -> None:
        self._repository, self._kinds = repository, kinds
        self._tree, self._generated, self._value = repository.empty_tree, frozenset[str](), 0

    def __call__(self, tree: str) -> str:
        repository, generated = self._repository, frozenset(self._kinds.generated)
        value, reclassified = self._value, {*map(unshown, generated ^ self._generated)}
        if self._tree == repository.empty_tree:
            changes = repository.each_change(self._tree, tree)  # too many to keep in the cache
        else:
            changes = iter(repository.diff(self._tree, tree).items())
            for path, entry in repository.look_up(self._tree, reclassified).items():
                value ^= _hash(path, entry) if self._kinds.could_be_work(path) else 0
        for path, (old, new) in changes:
            if self._kinds.could_be_work(path) and shown(path) not in generated:
                value ^= _hash(path, old) ^ _hash(path, new)
        self._tree, self._generated, self._value = tree, generated, value
        return f"{value:032x}"


def _hash(path: str, entry: Entry | None) -> int:
    if not entry:
        return 0
    text = os.fsencode(f"{entry.mode} {entry.oid} {path}")
    return int.from_bytes(hashlib.blake2b(text, digest_size=16).digest())

"""Keeping the latest snapshots out of reach of `git gc --prune=now`.

Their refs name trees and blobs, so no log or graph shows them.
"""

import hashlib
import os
import time
from collections.abc import Iterable
from functools import cached_property

from ralph_supervisor.workspace.git.command import git
from ralph_supervisor.workspace.git.repository import Repository

MOST_KEPT = 200  # a call adds about three


class Keeper:
    def __init__(self, repository: Repository) -> None:
        self._top, self._made = repository.top, set[str]()
        # Not refs/worktree/, which a gc in another worktree does not see.
        key = hashlib.sha256(os.fsencode(repository.top / repository.prefix)).hexdigest()[:8]
        self._folder = f"refs/ralph/snapshots/{key}/"

    def keep(self, oids: Iterable[str]) -> None:
        commands = []
        for oid in oids:
            if not (ref := self._refs.pop(oid, None)):
                ref = f"{self._folder}{time.time_ns()}-{oid[:7]}"
                self._made.add(oid)
                commands.append(f"create {ref} {oid}\n")
            self._refs[oid] = ref
        self._update(commands, MOST_KEPT)

    def take_back(self) -> None:
        """Remove the refs that this process made, and leave an earlier run's."""
        made, self._made = self._made, set()
        self._update([f"delete {self._refs.pop(oid)}\n" for oid in made], MOST_KEPT)

    def let_go(self) -> None:
        self._update([], 0)

    @cached_property
    def _refs(self) -> dict[str, str]:
        """By object, oldest first. An earlier run's may belong to a task still in hand."""
        listing = git(self._top, "for-each-ref", "--format=%(objectname) %(refname)", self._folder)
        return dict(line.split() for line in listing.splitlines())

    def _update(self, commands: list[str], most: int) -> None:
        while len(self._refs) > most:
            self._made.discard(oldest := next(iter(self._refs)))
            commands.append(f"delete {self._refs.pop(oldest)}\n")
        if commands:
            git(self._top, "update-ref", "--stdin", stdin="".join(commands).encode())

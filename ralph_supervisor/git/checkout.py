"""Where an agent and the checks work: a private copy of the user's folder."""

import os
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from ralph_supervisor.core.work import Change, Heads, Snapshot
from ralph_supervisor.git import copying
from ralph_supervisor.git.command import git
from ralph_supervisor.git.disk import look_at
from ralph_supervisor.git.folder import Folder
from ralph_supervisor.git.own_repository import OwnRepository
from ralph_supervisor.git.paths import nul_ended, nul_split
from ralph_supervisor.git.trees import Entries, Entry, Trees, after, before, index_info


class Checkout:
    def __init__(self, trees: Trees, top: Path, private: Path, places: dict[str, str]) -> None:
        """`private` is for what Ralph knows of it. `places` are the user's branches."""
        self.trees, self.top, self.private, self.places = trees, top, private, places
        self.root = top / trees.kinds.prefix
        self.folder = Folder(trees, top, private)
        objects = [trees.objects, *(r.common_dir / "objects" for r in trees.repositories.values())]
        self.own = {
            prefix: OwnRepository(repository, top / prefix, objects)
            for prefix, repository in trees.repositories.items()
        }
        self.ignored = lru_cache(maxsize=8)(self._ignored)
        self.ready_at, self._was_used = 0.0, False
        self.copier: copying.Copier | None = None  # the latest, for its progress
        self.called_at = 0.0  # a little before the latest call began
        self._outputs: dict[str, int | None] = {}  # of the checks, each with its time
        self._heads: Heads | None = None

    def copy(self, users: Folder, tree: str, rule: copying.Rule) -> None:
        """Bring over the files that `rule` picks, and then make it hold `tree`."""
        trees = self.trees
        left_out = [*(f"{prefix}.git" for prefix in trees.repositories), *trees.kinds.views]
        left_out += trees.repositories[""].inner_worktrees
        if (all_checkouts := self.top.parents[2]).is_relative_to(trees.top):
            left_out.append(str(all_checkouts.relative_to(trees.top)))
        copier = self.copier = copying.Copier(trees.top, self.top, left_out, rule)
        mended = copier.copy(
            lambda paths: {p for p, entry in trees.look_up(tree, paths).items() if entry}
        )
        self.folder.unseen.update(mended)
        self.folder.read_as_copy(tree, users)
        self.folder.write(tree)
        self._heads = None

    def take_dependencies(self, other: "Checkout") -> None:
        """Those that a task has installed there."""
        copier = copying.Copier(other.top, self.top, (), lambda theirs, *_: theirs is not None)
        copier.copy(lambda _: (), sorted(other.folder.dependencies))

    def write(self, tree: str) -> None:
        if self.folder.tree != tree:
            self.folder.write(tree)

    def hold(self, snapshot: Snapshot, fresh_git: bool = False) -> None:
        trees = self.trees
        self.write(snapshot.tree)
        if fresh_git or self._heads != snapshot.heads:
            self._heads = None
            for prefix, own in self.own.items():
                head = snapshot.heads.get(prefix, "")
                diff = trees.whole_diff(trees.tree_of(head), trees.part(snapshot.tree, prefix))
                changes = index_info(before(diff), trees.empty)
                own.reset(self.places[prefix], head, self.folder.index(prefix), changes)
            self._heads = snapshot.heads

    def stage(self, prefix: str, head: str, entries: Entries) -> None:
        """In a fresh git, for the hooks to see."""
        self._heads = None
        git(
            self.top / prefix,
            "update-index",
            "-z",
            "--index-info",
            stdin=index_info(entries, self.trees.empty),
        )

    def agents_git(self, heads: Heads, until: float | None) -> dict[str, tuple[str, Path]]:
        """After a call: for each repository, the agent's HEAD and the folder of its git."""
        return {prefix: (own.head(), own.git_dir) for prefix, own in self.own.items()}

    def files_after_call(self, before: str, until: float | None) -> str:
        """`until` is when the run died, if it did."""
        self.folder.unseen -= self._outputs_written()
        return self.folder.scan()

    def _outputs_written(self) -> set[str]:
        """Files that the checks once made, which have changed since the last look at them."""
        now = {
            path: (found := look_at(self.top, path)) and found.st_mtime_ns for path in self._outputs
        }
        written = {path for path in now if now[path] and now[path] != self._outputs[path]}
        self._outputs = now
        return written

    def after_checks(
        self, heads: Heads, change: Change, is_a_jobs: bool, made: Collection[str] = ()
    ) -> str:
        """New files are their output. What they rewrote counts, unless it is the user's edit."""
        trees = self.trees
        unseen = self.folder.unseen - {*made}
        self.folder.unseen = {*unseen}
        diff = trees.diff(change.tree, self.folder.scan(made.__contains__))
        self._outputs |= dict.fromkeys(self.folder.unseen - unseen)
        rewritten, kept = self._outputs_written() - {*made}, dict[str, Entry | None]()
        if is_a_jobs and (diff or rewritten):
            own = trees.diff(change.base, change.tree)
            users = trees.uncommitted(Snapshot(heads, change.base))
            kept = after(diff, lambda path: diff[path][1] and (path in own or path not in users))
            kept = {path: new for path, new in kept.items() if path not in trees.kinds.fixed}
            # The agent's own run of the tests had written these too.
            outputs = {path for path in rewritten if path in own and not own[path][0]}
            self.folder.unseen |= outputs
            kept |= dict.fromkeys(outputs)
        return self.settle(trees.edit(change.tree, kept))

    def try_out(self, variant: str, candidate: str) -> None:
        """For a run of the tests, after which `end_trial` brings back the candidate."""
        if self.folder.tree != variant:
            self._switch(variant)
        self._was_used = True

    def end_trial(self, candidate: str) -> None:
        if self._was_used:
            self._switch(candidate)
        self._was_used = False

    def _switch(self, tree: str) -> None:
        if self._was_used:
            self.folder.scan(lambda _: False)
        self.folder.write(tree)

    def settle(self, tree: str) -> str:
        """After a scan: undo whatever is not in `tree`."""
        if self.folder.tree != tree:
            self.folder.write(tree)
        return tree

    def _ignored(self, heads: tuple[tuple[str, str], ...], change: Change) -> frozenset[str]:
        """The changed files that are in no commit, and that git ignores here or for the user."""
        trees, diff = self.trees, self.trees.diff(change.base, change.tree)
        users = trees.uncommitted(Snapshot(dict(heads), change.base)) if diff else {}
        loose = {path: old for path, (old, _) in diff.items() if not users.get(path, diff[path])[0]}
        found = set()
        for prefix, group in trees.by_owner(loose).items():
            asked = {self.top: [*group]} | {
                trees.top: [path for path in group if group[path] or self.top == trees.top]
            }
            for top, paths in asked.items():
                if paths:
                    options = ("check-ignore", "--no-index", "-z", "--stdin")
                    request = nul_ended(f"./{path}" for path in paths)
                    answer = trees.git(
                        *options, prefix=prefix, folder=top, stdin=request, check=False
                    )
                    found |= {prefix + os.path.normpath(path) for path in nul_split(answer)}
        return frozenset(found)

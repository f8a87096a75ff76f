"""--in-place: the user's folder as the checkout. Whatever is undone there is copied first."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ralph_supervisor.core.work import Change, Heads, Snapshot
from ralph_supervisor.files import write_text
from ralph_supervisor.git.branches import hand_over
from ralph_supervisor.git.checkout import Checkout
from ralph_supervisor.git.command import git
from ralph_supervisor.git.disk import blocker, keep_copies, look_at
from ralph_supervisor.git.merging import apply
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.git.trees import SUBMODULE, Entries, Trees, after, before


class InPlace(Checkout):
    def __init__(self, trees: Trees, private: Path, places: dict[str, str], copies: Path) -> None:
        super().__init__(trees, trees.top, private, places)
        self.copies = copies
        self.held = ""  # the files differ from it by what the next call will be taken to have done

    def write(self, tree: str) -> None:
        if self.held != tree:
            self.settle(
                apply(self.trees, Change(self.held, tree), self.folder.scan(), force=True)[0]
            )
            self.held = tree

    def stage(self, prefix: str, head: str, entries: Entries) -> None:
        hand_over(
            self.trees,
            prefix,
            [new.oid for new in entries.values() if new and new.mode != SUBMODULE],
            "",
        )
        git(self.top / prefix, "read-tree", "--reset", head or self.trees.empty)
        super().stage(prefix, head, entries)

    def hold(self, snapshot: Snapshot, fresh_git: bool = False) -> None:
        self.write(snapshot.tree)
        for prefix, repository in self.trees.repositories.items() if fresh_git else ():
            self._index_copy(prefix).unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy2(repository.git_dir / "index", self._index_copy(prefix))

    def agents_git(self, heads: Heads, until: float | None) -> dict[str, tuple[str, Path]]:
        """Also puts each branch and index back. The reflog keeps the agent's commits."""
        found = {}
        for prefix, repository in self.trees.repositories.items():
            branch, head = repository.head()
            moves = (look_at(repository.git_dir, name) for name in ("HEAD", "logs/HEAD", "index"))
            if until and any(each and each.st_mtime > until for each in moves):
                if (branch, head) != (self.places[prefix], heads[prefix]):
                    continue  # the user has been at work since
            else:
                self._put_back(prefix, repository, (branch, head), heads[prefix])
            found[prefix] = head, repository.git_dir
        return found

    def files_after_call(self, before_call: str, until: float | None) -> str:
        def is_later(path: str) -> bool:
            found = look_at(self.top, path) or look_at(self.top, str(Path(path).parent))
            return bool(until and found and found.st_mtime > until)

        tree = self.folder.scan()
        return self.trees.edit(tree, before(self.trees.diff(before_call, tree), is_later))

    def after_checks(
        self, heads: Heads, change: Change, is_a_jobs: bool, made: Collection[str] = ()
    ) -> str:
        if is_a_jobs:
            return super().after_checks(heads, change, is_a_jobs, made)
        self.folder.scan(made.__contains__)
        return change.tree

    def try_out(self, variant: str, candidate: str) -> None:
        write_text(self.private / "trial", f"{variant} {candidate}")
        super().try_out(variant, candidate)

    def end_trial(self, candidate: str) -> None:
        super().end_trial(candidate)
        (self.private / "trial").unlink(missing_ok=True)

    def end_dead_runs_trial(self) -> None:
        """Of files that are still as it left them."""
        with suppress(FileNotFoundError):
            diff = self.trees.diff(*(self.private / "trial").read_text().split())
            present = self.trees.look_up(self.folder.tree, diff)
            left = after(diff, lambda path: present[path] == diff[path][0])
            self.folder.write(self.trees.edit(self.folder.tree, left))
            (self.private / "trial").unlink()

    def _switch(self, tree: str) -> None:
        written = self.folder.tree
        changed = self.trees.diff(written, self.folder.scan(lambda _: not self._was_used))
        keep_copies(self.top, changed, self.copies)
        self.folder.write(tree)

    def settle(self, tree: str) -> str:
        diff = self.trees.diff(self.folder.tree, tree)
        in_the_way = filter(None, (blocker(self.top, path) for path in diff))
        keep_copies(self.top, {*diff, *in_the_way}, self.copies)
        self.held = tree
        return super().settle(tree)

    def _put_back(
        self, prefix: str, repository: Repository, now: tuple[str, str], head: str
    ) -> None:
        top, branch = repository.top, self.places[prefix]
        (repository.git_dir / "index.lock").unlink(missing_ok=True)  # of a git that was ended
        if command := repository.half_done():
            git(
                top,
                command,
                *(("reset", "HEAD") if command == "bisect" else ["--quit"]),
                check=False,
            )
        if now != (branch, head):
            ref = f"refs/heads/{branch}" if branch else "HEAD"
            git(
                top,
                "update-ref",
                "-m",
                "ralph",
                "--no-deref",
                *((ref, head) if head else ("-d", ref)),
            )
            if branch:
                git(top, "symbolic-ref", "HEAD", ref)
        index, draft = repository.git_dir / "index", repository.git_dir / "index.ralph"
        if self._index_copy(prefix).exists():
            Path(shutil.copy2(self._index_copy(prefix), draft)).replace(index)
        else:
            index.unlink(missing_ok=True)

    def _index_copy(self, prefix: str) -> Path:
        return self.folder.index(prefix).with_suffix(".users")

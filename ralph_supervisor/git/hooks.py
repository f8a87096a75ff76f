"""The user's hooks see a real `git commit`, in a repository that is then thrown away."""

import os
import shlex

from ralph_supervisor.core.work import Change, Heads, Snapshot
from ralph_supervisor.git.checkout import Checkout
from ralph_supervisor.git.command import git
from ralph_supervisor.git.paths import nul_split
from ralph_supervisor.git.trees import Entries
from ralph_supervisor.text import plain

_NAMES = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


class HookRun:
    """In place the repository is the user's, whose branch and index are then put back."""

    def __init__(self, checkout: Checkout, prefix: str) -> None:
        self._checkout, self._prefix = checkout, prefix
        self._top, self._hooks = checkout.top / prefix, checkout.own[prefix].hooks

    def has_any(self, names: tuple[str, ...] = _NAMES) -> bool:
        return any(os.access(self._hooks / name, os.X_OK) for name in names)

    def stage(self, snapshot: Snapshot, entries: Entries, message: str) -> str:
        """Returns the command. A hook that pushes must not publish what is not yet accepted."""
        checkout, trees = self._checkout, self._checkout.trees
        checkout.hold(snapshot, fresh_git=True)
        checkout.stage(self._prefix, snapshot.heads[self._prefix], entries)
        identity = trees.repositories[self._prefix].identity
        settings = (
            *identity,
            f"url.{os.devnull}/.pushInsteadOf=",
            "gc.auto=0",
            "maintenance.auto=false",
        )
        options = ("--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=whitespace")
        argv = [
            "git",
            "-C",
            os.path.relpath(self._top, checkout.root),
            *(word for each in settings for word in ("-c", each)),
        ]
        return shlex.join([*argv, "commit", *options, f"--message={plain(message)}"])

    def pre_commit(self) -> str:
        """The command that runs that hook alone."""
        folder = shlex.quote(os.path.relpath(self._top, self._checkout.root))
        return f'cd {folder} && "$(git rev-parse --git-path hooks)/pre-commit"'

    def finish(self, heads: Heads, change: Change, message: str) -> tuple[str, str]:
        """The message and the tree as the hooks have left them."""
        checkout, head, added = self._checkout, heads[self._prefix], set()
        if (
            made := git(self._top, "rev-parse", "-q", "--verify", "HEAD", check=False)
        ) != head and made:
            message = plain(git(self._top, "cat-file", "commit", made).partition("\n\n")[2])
            listing = git(
                self._top,
                "diff-tree",
                "-r",
                "-z",
                "--root",
                "--no-commit-id",
                "--name-only",
                "--diff-filter=A",
                made,
            )
            added = {self._prefix + path for path in nul_split(listing)}
        checkout.agents_git(heads, None)
        return message, checkout.after_checks(heads, change, True, added)

"""A repository of the user's: where it stands, and its refs."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.command import git, succeeds
from ralph_supervisor.git.kinds import is_built, is_dependency
from ralph_supervisor.git.paths import nul_split

# What git keeps in its folder while each command is half done.
_HALF_DONE = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "REVERT_HEAD": "revert",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}


class Repository:
    def __init__(self, inside: Path) -> None:
        asked = (
            "--show-toplevel",
            "--absolute-git-dir",
            "--git-common-dir",
            "--show-object-format",
        )
        top, git_dir, common_dir, self.algorithm = git(inside, "rev-parse", *asked).split("\n")
        self.top, self.git_dir = Path(top), Path(git_dir)
        self.common_dir = (inside / common_dir).resolve()
        self.inner_worktrees: list[str] = []  # of other branches, and so no part of a run

    def head(self) -> tuple[str, str]:
        """The branch, or "" if detached, and the commit, or "" if there is none yet."""
        return head_of(self.top, self.git_dir, self.common_dir)

    def half_done(self) -> str:
        return next(
            (name for mark, name in _HALF_DONE.items() if (self.git_dir / mark).exists()), ""
        )

    def obstacle(self, branch: str, expected: str) -> str:
        """Why Ralph has to leave it alone for now."""
        if command := self.half_done():
            return f"a git {command} is under way in {self.top.name}"
        here, there = branch or "a detached HEAD", expected or "the commit where the run began"
        return "" if branch == expected else f"{self.top.name} is on {here}, not on {there}"

    def refuse_half_done(self) -> None:
        if command := self.half_done():
            way_out = "reset" if command == "bisect" else "--abort"
            raise RalphError(
                f"{self.top}: a git {command} is in progress. "
                f"Finish it, or drop it with `git {command} {way_out}`."
            )

    def refs(self, *folders: str) -> dict[str, str]:
        listing = git(self.top, "for-each-ref", "--format=%(refname) %(objectname)", *folders)
        return dict(line.split(" ") for line in listing.split("\n") if line)

    def contains(self, commit: str, ancestor: str) -> bool:
        if not commit or not ancestor or commit == ancestor:
            return commit == ancestor or not ancestor
        return succeeds(self.top, "merge-base", "--is-ancestor", ancestor, commit)

    def update_refs(self, commands: Iterable[str], why: str = "ralph") -> None:
        """All of them or none."""
        if script := "".join(f"{command}\n" for command in commands):
            git(self.top, "update-ref", "-m", why, "--stdin", stdin=os.fsencode(script))

    @cached_property
    def config(self) -> list[tuple[str, str]]:
        """All that is in force here, in order."""
        fields = nul_split(git(self.top, "config", "--list", "-z", "--show-scope"))
        scoped = zip(fields, fields, strict=True)
        entries = (each.partition("\n") for scope, each in scoped if scope != "command")
        return [(key, value if has_value else "true") for key, has_value, value in entries]

    @cached_property
    def signs(self) -> bool:
        return git(self.top, "config", "--bool", "commit.gpgSign", check=False) == "true"

    @cached_property
    def identity(self) -> tuple[str, ...]:
        """Settings to commit with, where git knows of nobody."""
        known = all(
            succeeds(self.top, "var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER")
        )
        return () if known else ("user.name=Ralph", "user.email=ralph@localhost")

    def exclude(self, patterns: Iterable[str]) -> None:
        """Through info/exclude, which is not one of the user's files."""
        file = self.common_dir / "info" / "exclude"
        file.parent.mkdir(exist_ok=True)
        with file.open("a+b") as stream:
            stream.seek(0)
            present = stream.read()
            known = {*present.splitlines()}
            if missing := [
                line + b"\n" for line in map(os.fsencode, patterns) if line not in known
            ]:
                gap = b"\n" if present and not present.endswith(b"\n") else b""
                stream.write(gap + b"".join(missing))


def head_of(top: Path, git_dir: Path, common_dir: Path) -> tuple[str, str]:
    with suppress(OSError):  # it is asked often, and as a rule two small files have the answer
        named = os.fsdecode((git_dir / "HEAD").read_bytes()).strip()
        if named.startswith("ref: refs/heads/"):
            commit = os.fsdecode((common_dir / named.removeprefix("ref: ")).read_bytes()).strip()
            if re.fullmatch("[0-9a-f]{40,64}", commit):
                return named.removeprefix("ref: refs/heads/"), commit
    there = {"GIT_DIR": str(git_dir)}
    branch = git(top, "branch", "--show-current", env=there, check=False)
    return branch, git(top, "rev-parse", "-q", "--verify", "HEAD", env=there, check=False)


def with_nested(main: Repository) -> dict[str, Repository]:
    """By prefix, outermost first: it, its submodules and the clones in its folder."""
    found, folders = {"": main}, [""]
    for folder in folders:
        try:
            with os.scandir(main.top / folder) as listing:
                entries = {each.name: each.is_dir(follow_symlinks=False) for each in listing}
        except OSError:
            continue
        if folder and ".git" in entries and (nested := _nested_at(found, folder)):
            if nested.common_dir == main.common_dir:
                main.inner_worktrees.append(folder[:-1])
                continue
            found[folder] = nested
        if not folder or entries.keys().isdisjoint(("pyvenv.cfg", "CACHEDIR.TAG")):
            names = (name for name, is_folder in entries.items() if is_folder and name != ".git")
            folders += (f"{folder}{name}/" for name in names if not is_dependency(name))
    return found


def _nested_at(found: dict[str, Repository], prefix: str) -> Repository | None:
    outer = max((each for each in found if prefix.startswith(each)), key=len)
    try:
        nested = Repository(found[""].top / prefix)
    except RalphError:
        return None
    inside = f":(literal){prefix.removeprefix(outer)}"
    tracked = git(found[outer].top, "ls-files", "--stage", "--", inside)
    if not tracked and (is_built(prefix) or re.search(r"(^|/)(_?deps|[._]build)/", prefix)):
        return None  # a build has fetched it
    is_apart = nested.top == found[""].top / prefix and tracked[:6] in ("", "160000")
    return (
        nested
        if is_apart and prefix.isprintable() and nested.algorithm == found[""].algorithm
        else None
    )

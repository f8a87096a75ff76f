"""The checkout's .git: like the user's in all that git does there, and made afresh for each call.

It borrows objects and nothing else. Ralph keeps nothing in it.
"""

import os
import re
import shutil
from functools import cached_property
from pathlib import Path

from ralph_supervisor.git.command import git
from ralph_supervisor.git.copying import moved, remove
from ralph_supervisor.git.paths import quoted
from ralph_supervisor.git.repository import Repository, head_of

# These describe the user's repository as it is stored, or are in the list of what is in force.
_NOT_CARRIED = re.compile(
    r"core\.(worktree|bare|repositoryformatversion|fsmonitor|splitindex|logallrefupdates)$"
    r"|extensions\.(?!partialclone)|include(if)?\.|lfs\.storage|(gc|maintenance|safe)\."
)
_COPIED = ("info/exclude", "info/attributes", "shallow", "git-crypt", "hooks")


class OwnRepository:
    def __init__(self, users: Repository, top: Path, objects: list[Path]) -> None:
        self.git_dir, self._users, self._top, self._objects = top / ".git", users, top, objects

    def reset(self, branch: str, head: str, index: Path, changes: bytes) -> None:
        """`index` knows the files' dates, and `changes` make it match `head`."""
        is_folder = self.git_dir.is_dir() and not self.git_dir.is_symlink()
        for old in [*self.git_dir.iterdir()] if is_folder else [self.git_dir]:
            if old.name != "modules":  # of submodules that a task has added
                remove(old)
        files = self._unchanging | {"HEAD": f"ref: refs/heads/{branch}" if branch else head}
        if branch and head:
            files[f"refs/heads/{branch}"] = head
        for name, text in files.items():
            (self.git_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (self.git_dir / name).write_bytes(os.fsencode(f"{text}\n"))
        (self.git_dir / "refs/tags").mkdir(parents=True)
        self._carry(self._users.git_dir, "info/sparse-checkout")
        for name in _COPIED:
            self._carry(self._users.common_dir, name)
        shutil.copy2(index, self.git_dir / "index")
        if changes:
            options = ("update-index", "-z", "--index-info")
            git(self._top, *options, stdin=changes, config=["index.skipHash=true"])

    def head(self) -> str:
        return head_of(self._top, self.git_dir, self.git_dir)[1]

    @cached_property
    def hooks(self) -> Path:
        """The folder that says which hooks there are."""
        if named := dict(self._users.config).get("core.hookspath"):
            return self._top / Path(moved(named, self._users.top, self._top)).expanduser()
        return self._users.common_dir / "hooks"

    @cached_property
    def _unchanging(self) -> dict[str, str]:
        refs = self._users.refs("refs/heads", "refs/tags", "refs/remotes")
        packed = ["# pack-refs with: sorted", *(f"{oid} {ref}" for ref, oid in refs.items())]
        own = [
            ("core.repositoryformatversion", "1"),
            *[("extensions.objectformat", "sha256")] * (self._users.algorithm == "sha256"),
            *(("core.logallrefupdates", "true"), ("gc.auto", "0"), ("maintenance.auto", "false")),
            *(tuple(setting.split("=")) for setting in self._users.identity),
        ]
        carried = (entry for entry in self._users.config if not _NOT_CARRIED.match(entry[0]))
        mended = [(key, moved(value, self._users.top, self._top)) for key, value in carried]
        return {
            "config": "\n".join(_setting(key, value) for key, value in (*mended, *own)),
            "packed-refs": "\n".join(packed),
            "objects/info/alternates": "\n".join(_alternate(each) for each in self._objects),
        }

    def _carry(self, folder: Path, name: str) -> None:
        source, target = folder / name, self.git_dir / name
        if name == "hooks" and source.is_dir():
            for hook in (each for each in source.iterdir() if each.suffix != ".sample"):
                self._carry(folder, f"hooks/{hook.name}")
            return
        if source.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
        if (
            source.is_symlink()
            and source.is_file()
            and source.resolve().is_relative_to(self._users.top)
        ):
            target.symlink_to(moved(str(source.resolve()), self._users.top, self._top))
        elif source.is_dir():
            shutil.copytree(source, target)
        elif source.exists():
            shutil.copy(source, target)


def _alternate(path: Path) -> str:
    """Git LFS reads these too, and knows less of quoting."""
    return str(path) if str(path).isprintable() else quoted(str(path))


def _setting(key: str, value: str) -> str:
    def in_quotes(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'

    section, _, rest = key.partition(".")
    subsection, has_one, name = rest.rpartition(".")
    heading = f"{section} {in_quotes(subsection)}" if has_one else section
    return f"[{heading}]\n\t{name} = {in_quotes(value)}"

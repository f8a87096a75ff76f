"""Bringing a copy of the user's folder up to date, at the cost of a walk and of what changed."""

import errno
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Callable, Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.kinds import is_dependency
from ralph_supervisor.git.paths import folders_above, nul_ended, nul_split

_CLONE = ("cp", "-pRc") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")
_LARGEST_MENDED = 1_000_000
_BATCH = 200
_SPARE_BYTES = 50_000_000

# Of a file in the user's folder and in the copy (None if it is not there), and of the copy's folder
Rule = Callable[[os.stat_result | None, os.stat_result | None, os.stat_result], bool]


def everything(*_: object) -> bool:
    return True


def changed_by_the_user(
    theirs: os.stat_result | None, ours: os.stat_result | None, _: object
) -> bool:
    """Keeps what unfinished work has installed or built."""
    return theirs is not None and (ours is None or theirs.st_ctime > ours.st_ctime)


def changed_since(instant: float) -> Rule:
    return lambda _, ours, folder: (ours or folder).st_ctime >= instant


class Copier:
    def __init__(self, source: Path, target: Path, left_out: Iterable[str], rule: Rule) -> None:
        self._source, self._target, self._rule = source, target, rule
        self._left_out = set(left_out)
        self._above = {folder for path in self._left_out for folder in folders_above(path)}
        self._missing: list[tuple[str, str]] = []  # each as its folder and its name
        self._small: list[str] = []
        self._links: list[str] = []
        self.files = self.bytes = 0

    def copy(
        self, in_tree: Callable[[list[str]], Container[str]], within: Iterable[str] = ("",)
    ) -> list[str]:
        """Returns the files that named the user's folder, and now name the copy."""
        folders = list(within)
        for folder in folders:
            (self._target / folder).mkdir(parents=True, exist_ok=True)
        for folder in folders:
            folders += self._compare(folder)
        self._require_room()
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1) + 1) as pool:
            naming = pool.submit(self._naming_the_source)
            groups = ((f, [name for _, name in each]) for f, each in groupby(self._missing, _first))
            batches = [
                (f, names[at : at + _BATCH])
                for f, names in groups
                for at in range(0, len(names), _BATCH)
            ]
            list(pool.map(lambda batch: self._clone(*batch), batches))
        links = {path: new for path in self._links if (new := self._new_target(path))}
        fixed = in_tree([*naming.result(), *links])
        for path in links.keys() - {path for path in links if path in fixed}:
            with suppress(OSError):
                (self._target / path).unlink()
                (self._target / path).symlink_to(links[path])
        return [path for path in naming.result() if path not in fixed and self._mend(path)]

    def _compare(self, folder: str) -> list[str]:
        """Returns the folders in it that both sides have."""
        theirs, ours = _listing(f"{self._source}/{folder}"), _listing(f"{self._target}/{folder}")
        here, inner = (self._target / folder).stat(), []
        for name in theirs.keys() | ours.keys():
            path, wanted, present = folder + name, theirs.get(name), ours.get(name)
            if path in self._left_out or _is_same(wanted, present):
                continue
            if not wanted and self._rule is not everything and is_dependency(path):
                continue  # accepted work may have installed it
            if _is_folder(present) and (
                _is_folder(wanted) or (not wanted and self._rule is not everything)
            ):
                inner.append(f"{path}/")
            elif self._rule(wanted, present, here):
                if present:
                    remove(self._target / path)
                if _is_folder(wanted) and path in self._above:
                    (self._target / path).mkdir()
                    inner.append(f"{path}/")
                elif wanted:
                    self._missing.append((folder, name))
                    self._count(path, wanted)
        return inner

    def _count(self, path: str, found: os.stat_result) -> None:
        pending = [(path, found)]
        while pending:
            path, found = pending.pop()
            self.files += 1
            self.bytes += found.st_blocks * 512
            if stat.S_ISDIR(found.st_mode):
                inner = _listing(f"{self._source}/{path}").items()
                pending += ((f"{path}/{name}", each) for name, each in inner)
            elif stat.S_ISLNK(found.st_mode):
                self._links.append(path)
            elif stat.S_ISREG(found.st_mode) and 0 < found.st_size <= _LARGEST_MENDED:
                self._small.append(path)

    def _require_room(self) -> None:
        usage = shutil.disk_usage(self._target)
        if (
            self.bytes
            and usage.total
            and usage.free < self.bytes + _SPARE_BYTES
            and not self._shares_blocks()
        ):
            raise RalphError(
                f"{self._target}: the agent's copy of the project needs {size(self.bytes)}, and "
                f"{size(usage.free)} is free. Make room (see `ralph clean`), or use --in-place."
            )

    def _shares_blocks(self) -> bool:
        if sys.platform == "darwin" or not self._small:
            return self._source.stat().st_dev == self._target.stat().st_dev
        probe = self._target.with_name("probe")
        argv = ["cp", "--reflink=always", f"{self._source}/{self._small[0]}", str(probe)]
        shares = subprocess.run(argv, capture_output=True, check=False).returncode == 0
        probe.unlink(missing_ok=True)
        return shares

    def _clone(self, folder: str, names: list[str]) -> None:
        """What cannot be read, or has just gone, is left out. The checks show if that matters."""
        argv = [*_CLONE, "--", *names, f"{self._target}/{folder}"]
        with suppress(FileNotFoundError):
            if re.search(b"No space left|quota exceeded", _run(argv, self._source / folder).stderr):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._target))

    def _naming_the_source(self) -> list[str]:
        argv = ["xargs", "-0", "grep", "-lIF", "--null", "-e", str(self._source), "--"]
        found = _run(argv, self._source, nul_ended(self._small)).stdout if self._small else b""
        return list(nul_split(os.fsdecode(found)))

    def _new_target(self, link: str) -> Path | None:
        """None for a link that leads, in the copy, where it should."""
        with suppress(OSError):
            written = (self._source / link).readlink()
            target = Path(os.path.normpath((self._source / link).parent / written))
            if not target.is_relative_to(self._source):
                return None if written.is_absolute() else target
            if written.is_absolute():
                return self._target / target.relative_to(self._source)
        return None

    def _mend(self, path: str) -> bool:
        file = self._target / path
        try:
            old, mode = os.fsdecode(file.read_bytes()), file.stat().st_mode
        except OSError:
            return False
        file.unlink()  # it may be read-only, or one of several hard links
        file.write_bytes(os.fsencode(moved(old, self._source, self._target)))
        file.chmod(mode)
        return True


def moved(text: str, old: Path, new: Path) -> str:
    """With the new folder's path for the old one's, but not for a longer name's."""
    whole = rf"(?<![\w.~-]){re.escape(str(old))}(?![\w-]|\.\w)"
    return re.sub(whole, lambda _: str(new), text)


def remove(path: Path) -> None:
    """Also folders that a tool has made read-only, as Go does."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        _run(["chmod", "-R", "u+rwX", str(path)], path.parent)
        shutil.rmtree(path)


def size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def _run(argv: list[str], folder: Path, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    env = os.environ | {"LC_ALL": "C"}
    return subprocess.run(
        argv, cwd=folder, env=env, input=stdin, capture_output=True, start_new_session=True
    )


def _listing(folder: str) -> dict[str, os.stat_result]:
    found = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            try:
                found[entry.name] = entry.stat(follow_symlinks=False)
            except OSError:  # it has just gone
                continue
    return found


def _first(pair: tuple[str, str]) -> str:
    return pair[0]


def _is_folder(found: os.stat_result | None) -> bool:
    return found is not None and stat.S_ISDIR(found.st_mode)


def _is_same(theirs: os.stat_result | None, ours: os.stat_result | None) -> bool:
    """npm gives all files one date, so only the change time tells of a new version."""
    if (
        not (theirs and ours)
        or stat.S_ISDIR(theirs.st_mode)
        or theirs.st_ctime_ns > ours.st_ctime_ns
    ):
        return False
    same_time = theirs.st_mtime_ns == ours.st_mtime_ns
    return same_time and theirs.st_size == ours.st_size and theirs.st_mode == ours.st_mode

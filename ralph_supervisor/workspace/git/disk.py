"""Moving chosen files between the disk and git, through a small index of their own."""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ralph_supervisor.workspace.git.command import git, succeeds
from ralph_supervisor.workspace.git.paths import folders_above, nul_ended, nul_split
from ralph_supervisor.workspace.git.repository import SUBMODULE, Edits, Entry, Repository
from ralph_supervisor.workspace.kinds import MAX_FILE_BYTES

_PLAIN_INDEX = ("core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreStat=false")


def look_at(root: Path, path: str) -> os.stat_result | None:
    """What is at the path as git sees it: nothing lies beyond a symbolic link."""
    try:  # with strings, as pathlib would take most of the time where many files are uncommitted
        if any(stat.S_ISLNK(os.lstat(f"{root}/{each}").st_mode) for each in folders_above(path)):
            return None
        return os.lstat(f"{root}/{path}")
    except OSError:
        return None


def can_be_kept(root: Path, path: str, found: os.stat_result | None) -> bool:
    """False for a file that is too large or unreadable, and for a socket or the like."""
    if not found or stat.S_ISLNK(found.st_mode) or stat.S_ISDIR(found.st_mode):
        return True
    fits = stat.S_ISREG(found.st_mode) and found.st_size <= MAX_FILE_BYTES
    return fits and os.access(f"{root}/{path}", os.R_OK)


def read_files(repository: Repository, known: Edits) -> dict[str, Entry | None]:
    """Store the files as `git add` would, were `known` in the index. Ignored ones too."""
    entries: dict[str, Entry | None] = dict.fromkeys(known)
    present = {path: was for path, was in known.items() if _is_entry(repository.root, path, was)}
    if present:
        with _scratch_index(repository, present) as run:
            names = nul_ended(repository.prefix + path for path in present)
            run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names)
            for line in nul_split(run("ls-files", "--stage", "-z")):
                header, _, path = line.partition("\t")
                entries[path.removeprefix(repository.prefix)] = Entry(*header.split()[:2])
    return entries


def store_verbatim(repository: Repository, path: str, stored: Entry | None) -> Entry | None:
    """The file's very bytes, where git's line-end conversion or a filter stored others."""
    with suppress(OSError):
        if stored and stored.is_file and id_on_disk(repository, path) != stored.oid:
            return Entry(stored.mode, repository.store((repository.root / path).read_bytes()))
    return None


def id_on_disk(repository: Repository, path: str) -> str | None:
    with suppress(OSError):
        return repository.object_id("blob", (repository.root / path).read_bytes())
    return None


def write_files(repository: Repository, edits: Edits, verbatim: Mapping[str, Entry] = {}) -> None:
    """Make the files match. The caller has saved them; what else is in the way is renamed."""
    root = repository.root
    for path in (path for path, new in edits.items() if not new):
        _remove(root, path)
    files = {path: new for path, new in edits.items() if new and new.mode != SUBMODULE}
    for path in files:
        _make_room(root, path)
    earlier = {path: look_at(root, path) for path in files}
    if files:
        with _scratch_index(repository, files) as run:
            run("checkout-index", "--all", "--force")
    contents = repository.blobs(verbatim.get(path) for path in files)
    sees_modes = git(root, "config", "--type=bool", "--default=true", "core.fileMode") == "true"
    for path, new in files.items():
        if new.is_file and (content := contents.get(verbatim.get(path))) is not None:
            (root / path).write_bytes(content)
        if new.is_file and (was := earlier[path]) and stat.S_ISREG(was.st_mode):
            _keep_permissions(root / path, stat.S_IMODE(was.st_mode), sees_modes)
    for path, module in edits.items():
        if module and module.mode == SUBMODULE and (root / path / ".git").exists():
            # Git refuses this if it would lose anything, and then the submodule stays as it is.
            succeeds(root / path, "switch", "--detach", "--no-overwrite-ignore", module.oid)


def stage(repository: Repository, edits: Edits) -> None:
    """Set those entries in the repository's own index, and no others."""
    if edits:
        git(repository.top, "update-index", "-z", "--index-info", stdin=_lines(repository, edits))


@contextmanager
def _scratch_index(repository: Repository, entries: Edits) -> Iterator[Callable[..., str]]:
    with tempfile.TemporaryDirectory(prefix="ralph-index-") as folder:

        def run(*args: str, stdin: bytes = b"") -> str:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            return git(repository.top, *args, stdin=stdin, env=env, config=_PLAIN_INDEX)

        if any(entries.values()):
            run("update-index", "-z", "--index-info", stdin=_lines(repository, entries))
        yield run


def _lines(repository: Repository, edits: Edits) -> bytes:
    absent = Entry("0", "0" * len(repository.empty_tree))
    entries = sorted((new or absent, path) for path, new in edits.items())  # removals first
    return nul_ended(f"{new.mode} {new.oid}\t{repository.prefix}{path}" for new, path in entries)


def _is_entry(root: Path, path: str, known: Entry | None) -> bool:
    found = look_at(root, path)
    is_submodule = known is not None and known.mode == SUBMODULE
    return found is not None and (is_submodule or not stat.S_ISDIR(found.st_mode))


def _remove(root: Path, path: str) -> None:
    if _is_entry(root, path, None):
        (root / path).unlink()
    with suppress(OSError):
        for folder in reversed([*folders_above(path)]):
            (root / folder).rmdir()


def _make_room(root: Path, path: str) -> None:
    """Git would delete a folder that stands in a file's place, ignored files and all."""
    for folder in folders_above(path):
        if _is_entry(root, folder, None):
            _move_aside(root / folder)
    is_folder = (found := look_at(root, path)) and stat.S_ISDIR(found.st_mode)
    if is_folder and any(
        each.is_symlink() or not each.is_dir() for each in (root / path).rglob("*")
    ):
        _move_aside(root / path)


def _move_aside(place: Path) -> None:
    names = (place.with_name(f"{place.name}.moved-by-ralph-{number}") for number in count(1))
    place.rename(next(name for name in names if not os.path.lexists(name)))


def _keep_permissions(file: Path, earlier: int, git_sees_modes: bool) -> None:
    """Git knows only the executable bit, and would open a private file to everyone."""
    executable = (earlier & 0o444) >> 2 if file.stat().st_mode & stat.S_IXUSR else 0
    file.chmod(earlier & ~0o111 | executable if git_sees_modes else earlier)

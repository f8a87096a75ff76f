"""What a confined command can leave in the project that must not stay there."""

import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

# To keep a name from being created, Linux's sandbox puts an empty read-only file there.
_IN_CLAUDE_FOLDER = (
    *("agents", "commands", "hooks", "launch.json", "loop.md", "output-styles", "routines"),
    *("scheduled_tasks.json", "settings.json", "settings.local.json", "skills", "workflows"),
)
PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ralphrc", ".ripgreprc", ".vscode", ".zprofile", ".zshrc"),
    *(f".claude/{name}" for name in _IN_CLAUDE_FOLDER),
)
_BESIDE_THE_PLAN = ("cost_log.txt", "progress.txt", ".last-branch")


def remove_placeholders(paths: Iterable[Path]) -> None:
    """A killed command leaves them, and git would trip over them."""
    for path in paths:
        with suppress(OSError):
            found = path.lstat()
            if stat.S_ISREG(found.st_mode) and not found.st_size and not found.st_mode & 0o222:
                path.unlink()


class OwnLinks:
    """Ralph is not confined: it would follow a link put in place of a file that it writes."""

    def __init__(self, root: Path, own_files: Sequence[Path]) -> None:
        own = [path.relative_to(root) for path in own_files if path.is_relative_to(root)]
        own += [path.with_name(name) for path in own[:1] for name in _BESIDE_THE_PLAN]
        folders = {folder for path in own for folder in path.parents[:-1]}
        self._names = sorted({Path(".ralph"), *folders, *own})
        self._the_users = set(self._links(root))

    def remove_new(self, root: Path) -> None:
        for name, target in self._links(root):
            if (name, target) not in self._the_users:
                (root / name).unlink()

    def _links(self, root: Path) -> Iterator[tuple[Path, Path]]:
        """Lazily and outermost first, so that a link which is removed is never followed."""
        for name in self._candidates(root):
            with suppress(OSError):
                yield name, (root / name).readlink()

    def _candidates(self, root: Path) -> Iterator[Path]:
        yield from self._names
        yield from (path.relative_to(root) for path in root.glob(".ralph/*"))

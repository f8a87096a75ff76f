"""What a confined command can leave in the project that must not stay there."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ralph_supervisor.files import write_text
from ralph_supervisor.git.command import git
from ralph_supervisor.git.paths import literal
from ralph_supervisor.project import Project
from ralph_supervisor.sandbox.folders import folders_of
from ralph_supervisor.text import plain

# To keep a name from being created, Linux's sandbox puts an empty read-only file there.
_IN_CLAUDE_FOLDER = (
    *("agents", "commands", "hooks", "launch.json", "loop.md", "output-styles", "routines"),
    *("scheduled_tasks.json", "settings.json", "settings.local.json", "skills", "workflows"),
)
_PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ralphrc", ".ripgreprc", ".vscode", ".zprofile", ".zshrc"),
    *(f".claude/{name}" for name in _IN_CLAUDE_FOLDER),
)
_BESIDE_THE_PLAN = ("progress.txt", ".last-branch")


def placeholders(project: Project, root: Path) -> list[Path]:
    """They appear in each folder that is writable, from the project's up."""
    folders = folders_of(project, root)
    above = [] if folders.in_place else [f for f in root.parents if f.is_relative_to(folders.top)]
    return [folder / name for folder in (root, *above) for name in _PLACEHOLDERS]


def list_placeholders(project: Project, root: Path) -> None:
    """Write the ignore file for confined commands. It replaces the user's, so it repeats that."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    named = git(project.root, "config", "--path", "core.excludesFile", check=False)
    top = folders_of(project, root).top
    lines = [plain(literal(str(path.relative_to(top)))) for path in placeholders(project, root)]
    with suppress(OSError):
        lines.insert(0, (project.root / (named or usual)).read_text("utf-8", "replace"))
    write_text(_ignore_file(project), "\n".join(lines))


def ignoring_placeholders(project: Project, environment: Mapping[str, str]) -> dict[str, str]:
    """Without this `git add -A` fails there. In info/exclude they would hide the user's files."""
    count = int(environment.get("GIT_CONFIG_COUNT") or 0)
    return {
        **environment,
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": "core.excludesFile",
        f"GIT_CONFIG_VALUE_{count}": str(_ignore_file(project)),
    }


def _ignore_file(project: Project) -> Path:
    return project.git_dir / f"ralph-ignore-{project.key}"  # the state folder is hidden


def remove_placeholders(paths: Iterable[Path]) -> None:
    """A killed command leaves them, and git would trip over them."""
    for path in paths:
        with suppress(OSError):
            found = path.lstat()
            if stat.S_ISREG(found.st_mode) and not found.st_size and not found.st_mode & 0o222:
                path.unlink()


class OwnLinks:
    """Ralph is not confined: a link in place of its own folders or the plan would lead it out."""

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
        yield from (path.relative_to(root) for path in root.glob(".ralph/**/*"))

"""Confining the checks with Anthropic's sandbox-runtime, and clearing up after both sandboxes."""

import json
import os
import shutil
import stat
import subprocess
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import write_text
from ralph_supervisor.project import Project
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import one_line
from ralph_supervisor.workspace.sandbox_policy import make_caches, policy_for, shared_git_dir

if TYPE_CHECKING:
    from ralph_supervisor.workspace.tree import Workspace

_RUNTIME = "@anthropic-ai/sandbox-runtime@0.0.78"  # the last that runs on Node 20
_LINUX_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"}
_TRIAL_SECONDS = 60
# To keep a name from being created, Linux's sandbox puts an empty read-only file there.
_PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ralphrc", ".ripgreprc", ".vscode", ".zprofile", ".zshrc"),
)
_CLAUDE_PLACEHOLDERS = (
    *("agents", "commands", "hooks", "launch.json", "loop.md", "output-styles", "routines"),
    *("scheduled_tasks.json", "settings.json", "settings.local.json", "skills", "workflows"),
)


def missing() -> list[str]:
    """What to install or change; empty where the sandbox works."""
    needed = []
    if sys.platform == "linux":
        needed = [
            f"{package} (apt install {package})"
            for program, package in _LINUX_PACKAGES.items()
            if not shutil.which(program)
        ]
    if not shutil.which("srt"):
        needed.append(f"sandbox-runtime (npm install -g {_RUNTIME})")
    if sys.platform == "linux" and not needed:
        argv = ["bwrap", "--ro-bind", "/", "/", "--unshare-all", "--proc", "/proc", "true"]
        if reason := _failure(argv, dict(os.environ), Path("/")):
            needed.append(f"a system that lets bubblewrap make namespaces ({reason})")
    return needed


class Sandbox:
    def __init__(self, settings: Settings, project: Project) -> None:
        self._settings, self._project = settings, project

    def start(self, workspace: "Workspace") -> None:
        """Proves that a confined command runs, or raises RalphError."""
        if needed := missing():
            raise RalphError(f"The sandbox needs {'; '.join(needed)}. Or run without --sandbox.")
        root = self._project.root
        self.tidy(root)
        make_caches()
        if reason := _failure(*self.confine(["true"], dict(os.environ), root), root):
            raise RalphError(
                f"The sandbox cannot start: {reason}. Check SANDBOX_HOSTS, or reinstall it with "
                f"`npm install -g {_RUNTIME}`."
            )
        if sys.platform == "linux":
            workspace.exclude(f"/{name}" for name in _placeholders() if _is_not_tracked(root, name))

    def tidy(self, root: Path) -> None:
        """Remove the placeholders that a killed command leaves, and that git would trip over."""
        paths = [root / name for name in _placeholders()]
        if root == self._project.root:
            paths.append(shared_git_dir(self._project) / "config.lock")
        for path in paths:
            with suppress(OSError):
                found = path.lstat()
                if stat.S_ISREG(found.st_mode) and not found.st_size and not found.st_mode & 0o222:
                    path.unlink()

    def confine(
        self, argv: list[str], env: dict[str, str], root: Path
    ) -> tuple[list[str], dict[str, str]]:
        """The command and environment that run `argv` in the sandbox."""
        self._project.state_dir.mkdir(parents=True, exist_ok=True)  # so that it can be hidden
        policy = policy_for(self._settings, self._project, root)
        scratch = Path(self._scratch.name).resolve()
        rules = {
            "filesystem": policy.filesystem(commits=False, scratch=[scratch]),
            "network": {
                "allowedDomains": policy.hosts,
                "deniedDomains": [],
                "allowLocalBinding": True,
            },
        }
        file = self._project.state_dir / f"sandbox-{zlib.crc32(os.fsencode(root)):08x}.json"
        write_text(file, json.dumps(rules))
        outside = {name: value for name, value in env.items() if name not in policy.variables}
        outside |= {
            "PATH": _path_beyond(root, self._project.root),
            "CLAUDE_CODE_TMPDIR": str(scratch),
        }
        # srt exits 0 when a signal ends its child, so a shell stands between them.
        inside = ["/bin/sh", "-c", 'PATH="$0"; "$@"; exit', env.get("PATH", os.defpath), *argv]
        return ["srt", "--settings", str(file), "--", *inside], outside

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="ralph-checks-", ignore_cleanup_errors=True)


def _placeholders() -> list[str]:
    return [*_PLACEHOLDERS, *(f".claude/{name}" for name in _CLAUDE_PLACEHOLDERS)]


def _is_not_tracked(root: Path, name: str) -> bool:
    return not (root / name).exists()


def _path_beyond(*folders: Path) -> str:
    """srt and its helpers run unconfined, so none may come from where the agent can write."""
    entries: Iterable[Path] = map(Path, os.get_exec_path())
    return os.pathsep.join(
        str(entry)
        for entry in entries
        if entry.is_absolute() and not any(map(entry.is_relative_to, folders))
    )


def _failure(argv: list[str], env: dict[str, str], folder: Path) -> str:
    """Why the command fails; empty if it does not."""
    try:
        done = subprocess.run(
            argv,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TRIAL_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return one_line(str(error))
    return (one_line(done.stderr, 300) or f"exit code {done.returncode}") if done.returncode else ""

"""Confining the checks with Anthropic's sandbox-runtime, and clearing up after both sandboxes."""

import json
import os
import shutil
import subprocess
import sys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import write_text
from ralph_supervisor.project import Project
from ralph_supervisor.sandbox.folders import folders_of
from ralph_supervisor.sandbox.leftovers import (
    OwnLinks,
    ignoring_placeholders,
    list_placeholders,
    placeholders,
    remove_placeholders,
)
from ralph_supervisor.sandbox.policy import Policy, make_caches, policy_for
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import one_line

_RUNTIME = "@anthropic-ai/sandbox-runtime@0.0.78"  # the last that runs on Node 20
_LINUX_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"}
_TRIAL_SECONDS = 60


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
        self._links: OwnLinks | None = None

    def start(self, root: Path, own_files: Sequence[Path]) -> None:
        """Proves that a confined command runs, or raises RalphError."""
        if needed := missing():
            raise RalphError(f"The sandbox needs {'; '.join(needed)}. Or run without --sandbox.")
        _refuse_wildcards(policy_for(self._settings, self._project, root))
        self.tidy(root)
        make_caches()
        if reason := _failure(*self.confine(["true"], dict(os.environ), root), root):
            raise RalphError(
                f"The sandbox cannot start: {reason}. Check SANDBOX_HOSTS, or reinstall it with "
                f"`npm install -g {_RUNTIME}`."
            )
        list_placeholders(self._project, root)
        self._links = OwnLinks(root, own_files)

    def tidy(self, root: Path) -> None:
        """After each call and each check."""
        remove_placeholders(placeholders(self._project, root))
        remove_placeholders([folders_of(self._project, root).git_dir / "config.lock"])
        if self._links:
            self._links.remove_new(root)

    def confine(
        self, argv: list[str], env: dict[str, str], root: Path, commits: bool = False
    ) -> tuple[list[str], dict[str, str]]:
        """The command and environment that run `argv` in the sandbox. `commits` opens `.git`."""
        self._project.state_dir.mkdir(parents=True, exist_ok=True)  # so that it can be hidden
        policy = policy_for(self._settings, self._project, root)
        with suppress(OSError):  # srt mounts over this, and cannot make it in a read-only .git
            (policy.git_dir / "hooks").mkdir(exist_ok=True)
        scratch = Path(self._scratch.name).resolve()
        rules = {
            "filesystem": policy.filesystem(commits, scratch=[scratch]),
            "network": {
                "allowedDomains": policy.hosts,
                "deniedDomains": [],
                "allowLocalBinding": True,
            },
        }
        name = f"sandbox-{zlib.crc32(os.fsencode(root)):08x}{'-commits' * commits}.json"
        file = self._project.state_dir / name
        write_text(file, json.dumps(rules))
        outside = {name: value for name, value in env.items() if name not in policy.variables}
        outside |= {
            "PATH": _path_beyond(policy.root, self._project.root),
            "CLAUDE_CODE_TMPDIR": str(scratch),
        }
        # srt exits 0 when a signal ends its child, so a shell stands between them.
        inside = ["/bin/sh", "-c", 'PATH="$0"; "$@"; exit', env.get("PATH", os.defpath), *argv]
        return ["srt", "--settings", str(file), "--", *inside], ignoring_placeholders(
            self._project, outside
        )

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="ralph-checks-", ignore_cleanup_errors=True)


def _refuse_wildcards(policy: Policy) -> None:
    """srt would take the path for a pattern, and neither open nor hide what is there."""
    for path in (policy.root, policy.git_dir, *policy.protected, *policy.hidden):
        if set(str(path)) & set("*?[]"):
            raise RalphError(
                f"{path}: the sandbox cannot confine a path with *, ?, [ or ] in it. "
                "Rename the folder, or run without --sandbox."
            )


def _path_beyond(*folders: Path) -> str:
    """srt and its helpers run unconfined, so none may come from where the agent can write."""
    entries = map(Path, os.get_exec_path())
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

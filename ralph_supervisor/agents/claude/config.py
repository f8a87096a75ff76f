"""Claude Code's own files, as they apply in the user's folder. Ralph never writes them."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from ralph_supervisor.agents.fields import Fields, parse
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import locate
from ralph_supervisor.sandbox.folders import folders_of

SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
_MANAGED = (
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


def config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def read_json(path: Path) -> Fields:
    """Empty if the file is missing or broken."""
    with suppress(OSError):
        return parse(path.read_text("utf-8-sig", "replace"))
    return Fields()


def settings_files(root: Path) -> list[Path]:
    """For a call in `root`. The user's, the project's, then the administrator's, which wins."""
    local = [folder / LOCAL for folder in dict.fromkeys([root, *_tops(root)])]
    managed = Path(_MANAGED, "managed-settings.json")
    return [config_folder() / "settings.json", root / SHARED, *local, managed]


def project_entry(root: Path) -> Fields:
    """What ~/.claude.json holds for the repository: its trust, and its local MCP servers."""
    file = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    return read_json(file).child("projects").child(str(_tops(root)[-1]))


def _tops(root: Path) -> list[Path]:
    """The top of the worktree, then that of the main one."""
    try:
        folders = folders_of(locate(root, here=True), root)
    except RalphError:  # outside git
        return [root]
    shared = folders.users_git_dir
    return [folders.users_top, shared.parent if shared.name == ".git" else folders.users_top]

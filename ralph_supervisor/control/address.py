"""Where a project's socket is."""

import os
import stat
from hashlib import sha256
from pathlib import Path

from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project


def socket_path(project: Project) -> Path:
    # A socket's path may have only about 100 bytes, so it cannot be in the project. TMPDIR and
    # XDG_RUNTIME_DIR differ from shell to shell, and the second is removed at logout.
    name = sha256(os.fsencode(project.state_dir.resolve())).hexdigest()[:24]
    return Path(f"/tmp/ralph-{os.geteuid()}/{name}.sock")


def require_private(folder: Path) -> None:
    """Anyone can make a folder in /tmp, so its name does not prove whose it is."""
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise RalphError(
            f"{folder}: holds Ralph's sockets, but is not a folder that only you can open. "
            "Remove it and try again."
        )

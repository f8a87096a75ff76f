"""Keeping files out of commits through info/exclude, which is not one of the user's files."""

import os
import re
from collections.abc import Iterable

from ralph_supervisor.errors import RalphError
from ralph_supervisor.workspace.git.command import succeeds
from ralph_supervisor.workspace.git.repository import Repository


def literal(path: str) -> str:
    """A pattern for that path alone."""
    return "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", path)


def exclude(repository: Repository, patterns: Iterable[str]) -> None:
    """The patterns mean what they would in a .gitignore at the project's root."""
    file = repository.common_dir / "info" / "exclude"
    file.parent.mkdir(exist_ok=True)
    lines = dict.fromkeys(os.fsencode(_from_top(repository.prefix, each)) for each in patterns)
    with file.open("a+b") as stream:
        stream.seek(0)
        present = stream.read()
        known = {*present.splitlines()}
        if missing := [line + b"\n" for line in lines if line not in known]:
            gap = b"\n" if present and not present.endswith(b"\n") else b""
            stream.write(gap + b"".join(missing))


def refuse_ignored_project(repository: Repository) -> None:
    folder = f"./{repository.prefix[:-1]}"
    if repository.prefix and succeeds(repository.top, "check-ignore", "--quiet", "--", folder):
        raise RalphError(
            f"{repository.root}: the repository at {repository.top} ignores this folder, so no "
            "work in it could be seen or saved. Run `git init` in it, or stop ignoring it."
        )


def _from_top(prefix: str, pattern: str) -> str:
    if not prefix:
        return pattern
    anchored = "/" in pattern.rstrip("/")
    return literal(prefix) + (pattern.removeprefix("/") if anchored else f"**/{pattern}")

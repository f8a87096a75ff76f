"""What is checked of an agent before a run: that it is there, and can do what is asked of it."""

import hashlib
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from ralph_supervisor.errors import RalphError
from ralph_supervisor.settings.table import Settings, table

_ANSWER_SECONDS = 120  # npx may have to download it first


def require_program(program: str, fix: str) -> None:
    if not shutil.which(program):
        raise RalphError(f"{program}: not found, or not executable. {fix}")


def ask(
    *argv: str, root: Path | None = None, environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """All that the program says is in `stdout`."""
    try:
        return subprocess.run(
            argv,
            cwd=root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_ANSWER_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise RalphError(f"`{shlex.join(argv)}` does not answer. Try it by hand.") from error


def refuse_settings(settings: Settings, fields: Iterable[str]) -> None:
    """A setting that the agent cannot honour stops the start, rather than being ignored."""
    asked = [field for field in fields if getattr(settings, field)]
    if asked:
        raise RalphError(
            f"--tool {settings.tool} cannot honour {', '.join(map(_spelling, asked))}. "
            f"Remove {'them' if asked[1:] else 'it'} (`ralph config` shows what is set where), "
            "or use --tool claude."
        )


def account_key(*identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def _spelling(field: str) -> str:
    row = table()[field]
    return f"{row.name} ({row.flags.partition('/')[0]})" if row.flags else row.name

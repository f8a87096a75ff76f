"""What the agents do in the same way: starting their programs, and telling of them."""

import hashlib
import json
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from ralph_supervisor.agents.events import Request
from ralph_supervisor.files import write_text
from ralph_supervisor.text import one_line


def environment(request: Request) -> dict[str, str]:
    variables = os.environ | request.env
    return {name: value for name, value in variables.items() if name != "NOTIFY_URLS"}


def from_root(root: Path, command: Sequence[str]) -> list[str]:
    """A relative program is the one in the user's folder, which the agent cannot change."""
    program, *arguments = command
    return [str(root / program) if "/" in program else program, *arguments]


def brief(argument: str, root: Path) -> str:
    """Agents name files in full, and a narrow screen would show only the project's path."""
    return one_line(argument.removeprefix(f"cd {root} && ").replace(f"{root}/", ""))


def how_it_ended(exit_code: int) -> str:
    return f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"


def rules_then_prompt(request: Request) -> str:
    """For a program that has no system prompt to add to."""
    form = f"\nEnd with one line of JSON in this form: {json.dumps(request.schema)}"
    return f"{request.rules}{form if request.schema else ''}\n\n{request.prompt}\n"


class JsonFiles:
    """For what a CLI takes only from a file. They are private, and go when Ralph exits."""

    def holding(self, value: object) -> str:
        text = json.dumps(value, indent=2)
        path = Path(self._folder.name, f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.json")
        write_text(path, text)  # each time, as the system clears old temporary files
        return str(path)

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="ralph-agent-", ignore_cleanup_errors=True)

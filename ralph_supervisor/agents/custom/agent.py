"""Any program that takes a prompt on stdin, edits the project and says how it went on stdout."""

from collections import deque
from collections.abc import Iterable
from datetime import datetime

from ralph_supervisor.agents.base import Launch
from ralph_supervisor.agents.custom.echo import Echo
from ralph_supervisor.agents.events import Account, Event, Request, Said
from ralph_supervisor.agents.fields import parse
from ralph_supervisor.agents.launching import (
    environment,
    from_root,
    how_it_ended,
    rules_then_prompt,
)
from ralph_supervisor.agents.limit_messages import read_limit
from ralph_supervisor.agents.requirements import (
    account_key,
    refuse_settings,
    require_program,
)
from ralph_supervisor.core.outcome import Ending, Failed, Finished, Interrupted, Outcome
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import one_line, plain

_IMPOSSIBLE = ("model", "effort", "fallback_model", "max_tokens_per_hour", "sandbox")
_TAIL_LINES = 200
_LINE_WIDTH = 2000


class Custom:
    name = "custom"
    reports_cost = False

    def __init__(self, settings: Settings, project: Project) -> None:
        self._settings, self._project = settings, project

    def account(self) -> Account:
        refuse_settings(self._settings, _IMPOSSIBLE)
        require_program(self._argv()[0], "Correct AGENT_COMMAND, or make the file executable.")
        return Account("unknown", account_key(self.name, self._project.root, *self._argv()))

    def launch(self, request: Request) -> Launch:
        return Launch(self._argv(), environment(request), rules_then_prompt(request))

    def reader(self, request: Request) -> "TextReader":
        return TextReader(request)

    def _argv(self) -> list[str]:
        if not self._settings.agent_command:
            raise RalphError(
                "--tool custom needs AGENT_COMMAND. "
                "Set it in .ralphrc to a program that takes a prompt on stdin."
            )
        return from_root(self._project.root, self._settings.agent_command)


class TextReader:
    def __init__(self, request: Request) -> None:
        self._echo = Echo(plain(rules_then_prompt(request)))
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._output_size, self._last_object = 0, ""

    def read(self, line: str) -> Iterable[Event]:
        words = plain(line.rpartition("\r")[2])  # what a progress display left on the line
        if self._echo.includes(words):
            return []
        self._output_size += len(words)
        self._last_object = words if words.startswith("{") else self._last_object
        words = words[:_LINE_WIDTH]
        if not words.strip():
            return []
        self._tail.append(words)
        return [Said(words)]

    def outcome(self, exit_code: int | None, stderr: str, now: datetime) -> Outcome:
        return Outcome(
            ending=self._ending(exit_code, stderr, now),
            # A saved stream is replayed without its prompt, so an echo in it would go unnoticed.
            final_message="" if exit_code is None else "\n".join(self._tail),
            output_size=self._output_size,
            turns=int(bool(self._tail)),
            answer=parse(self._last_object).raw or None,
        )

    def _ending(self, exit_code: int | None, stderr: str, now: datetime) -> Ending:
        if exit_code is None:
            return Interrupted()
        if exit_code == 0:
            return Finished()
        # Anything but a failing program's last complaint, or its only line, may be a model's prose.
        only_line = self._tail[0] if len(self._tail) == 1 else ""
        complaint = stderr.strip().rpartition("\n")[2] or only_line
        error = f"AGENT_COMMAND {how_it_ended(exit_code)}. {one_line(complaint, 400)}".strip()
        return read_limit(complaint, now) or Failed(error)

"""Amp, as `amp --execute --stream-json`, whose stream has the shape of Claude Code's."""

import os
import re
from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from ralph_supervisor.agents.amp.settings import users_settings, with_permissions
from ralph_supervisor.agents.base import Launch
from ralph_supervisor.agents.claude.permissions import permissions_for
from ralph_supervisor.agents.claude.stream import StreamReader
from ralph_supervisor.agents.events import Account, Event, Request
from ralph_supervisor.agents.launching import JsonFiles, environment, rules_then_prompt
from ralph_supervisor.agents.requirements import account_key, ask, refuse_settings, require_program
from ralph_supervisor.core.outcome import (
    Ending,
    Failed,
    Futile,
    NeedsPerson,
    Outage,
    Outcome,
    Refusal,
    SessionLost,
)
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import one_line

_IMPOSSIBLE = ("model", "fallback_model", "review", "sandbox")
_LOG_IN = "Amp is not logged in. Run `amp login`, or set AMP_API_KEY."
_NO_LOGIN = r"(?i)invalid or missing API key|no API key found|unauthorized|failed: 40[13]\b"
_NO_CREDIT = r"(?i)(out of|insufficient|paid) credit|failed: 402\b"
_NO_SESSION = r"(?i)thread\b.{0,60}(not found|does not exist|archived)|context (window|limit)"
_UNEXPLAINED = "Unexpected error inside Amp"
_NO_NETWORK = r"(?i)couldn't connect|network timeout|fetch failed"
_BRIEF = r"(?i)failed: (429|5\d\d)\b|server returned an error|overloaded|rate limit"


class Amp:
    name = "amp"
    reports_cost = False

    def __init__(self, settings: Settings, project: Project) -> None:
        self._settings, self._project, self._files = settings, project, JsonFiles()

    def account(self) -> Account:
        refuse_settings(self._settings, _IMPOSSIBLE)
        require_program("amp", "Install it with `npm install -g @ampcode/cli`.")
        users_settings()
        usage = ask("amp", "usage")  # a lost network is for the run to wait out
        if usage.returncode and re.search(_NO_LOGIN, usage.stdout):
            raise RalphError(_LOG_IN)
        return Account("unknown", account_key(self.name, os.environ.get("AMP_API_KEY")))

    def launch(self, request: Request) -> Launch:
        argv = ["amp", *(("threads", "continue", request.resume) if request.resume else ())]
        argv += ["--execute", "--stream-json", "--no-ide", "--no-archive-after-execute"]
        if request.effort:
            argv += ["--mode", request.effort]
        if self._settings.skip_permissions:
            argv.append("--dangerously-allow-all")
        else:
            permissions = permissions_for(self._settings, self._project, request)
            settings = with_permissions(users_settings(), permissions)
            argv += ["--settings-file", self._files.holding(settings)]
        return Launch(argv, environment(request), rules_then_prompt(request))

    def reader(self, request: Request) -> "AmpReader":
        return AmpReader(request)


class AmpReader(StreamReader):
    def read(self, line: str) -> Iterable[Event | Futile]:
        if line.startswith("No API key found"):  # it goes on to wait for a login
            return [NeedsPerson(_LOG_IN)]
        return super().read(line)

    def ending(self, exit_code: int | None, stderr: str, now: datetime) -> Ending:
        ending = super().ending(exit_code, stderr, now)
        if not isinstance(ending, Failed):
            return ending
        error = ending.error
        if re.search(_NO_LOGIN, error):
            return NeedsPerson(_LOG_IN)
        if re.search(_NO_CREDIT, error):
            return NeedsPerson(f"{error.rstrip('.')}. Add credit to the Amp account.")
        # Amp does not say why it cannot fetch a thread. With a new one, it does.
        if re.search(_NO_SESSION, error) or (_UNEXPLAINED in error and not self.result):
            return SessionLost(error)
        if re.search(_NO_NETWORK, error):
            return Outage(error, answered=False)
        return Outage(error, answered=True) if re.search(_BRIEF, error) else ending

    def outcome(self, exit_code: int | None, stderr: str, now: datetime) -> Outcome:
        """Amp lists its refusals as text, from which no rule can be told."""
        refused = dict.fromkeys(map(one_line, self.result.texts("permission_denials")))
        refusals = tuple(Refusal(action, "") for action in refused)
        return replace(super().outcome(exit_code, stderr, now), refusals=refusals)

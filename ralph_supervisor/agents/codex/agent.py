"""OpenAI's Codex CLI, as `codex exec --json`."""

import json
import os
import tomllib
from pathlib import Path

from ralph_supervisor.agents.base import Launch
from ralph_supervisor.agents.codex.stream import LOG_IN, CodexReader
from ralph_supervisor.agents.events import Account, Request
from ralph_supervisor.agents.fields import Fields
from ralph_supervisor.agents.launching import JsonFiles, environment
from ralph_supervisor.agents.requirements import (
    account_key,
    ask,
    refuse_settings,
    require_program,
)
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text
from ralph_supervisor.project import Project
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import BOM

_IMPOSSIBLE = ("fallback_model", "sandbox")


class Codex:
    name = "codex"
    reports_cost = False

    def __init__(self, settings: Settings, project: Project) -> None:
        self._settings, self._files = settings, JsonFiles()
        self._home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")

    def account(self) -> Account:
        refuse_settings(self._settings, _IMPOSSIBLE)
        require_program("codex", "Install it with `npm install -g @openai/codex`.")
        if gateway := self._gateway():
            return gateway
        login = _login()
        if key := os.environ.get("CODEX_API_KEY"):
            overriding = "CODEX_API_KEY" if login else ""
            return Account("api_key", account_key(self.name, key), overriding)
        if not login:
            raise RalphError(f"Codex is not logged in. {LOG_IN}")
        stored = account_key(self.name, self._home, "API key" in login)
        return Account("api_key" if "API key" in login else "subscription", stored)

    def launch(self, request: Request) -> Launch:
        argv = ["codex", "exec", "--json", *self._access(request)]
        for key, value in self._configuration(request).items():
            argv += ["--config", f"{key}={json.dumps(value, ensure_ascii=False)}"]
        if request.model:
            argv.append(f"--model={request.model}")
        if request.schema is not None:
            argv += ["--ephemeral", "--output-schema", self._files.holding(request.schema)]
        if request.resume:
            argv += ["resume", request.resume]
        return Launch([*argv, "-"], environment(request), request.prompt)

    def reader(self, request: Request) -> CodexReader:
        return CodexReader(request, self._home)

    def _access(self, request: Request) -> list[str]:
        if request.schema is not None:
            return ["--sandbox", "read-only"]
        if self._settings.skip_permissions:
            return ["--dangerously-bypass-approvals-and-sandbox"]
        return ["--sandbox", "workspace-write"]

    def _configuration(self, request: Request) -> dict[str, str | bool]:
        effort = {"model_reasoning_effort": request.effort} if request.effort else {}
        return {
            "approval_policy": "never",  # what the sandbox forbids fails, and nobody is asked
            "features.unbounded_connection_retries": False,  # Ralph does the waiting, visibly
            **effort,
            "developer_instructions": request.rules,
        }

    def _gateway(self) -> Account | None:
        """A provider of the user's own needs no login."""
        path = self._home / "config.toml"
        try:
            config = Fields(tomllib.loads(read_text(path).lstrip(BOM)) if path.exists() else None)
        except tomllib.TOMLDecodeError as error:
            raise RalphError(f"{path}: {error}. Correct that, as Codex cannot start.") from error
        name = config.text("model_provider")
        provider = config.child("model_providers").child(name)
        if name in ("", "openai") or provider.flag("requires_openai_auth"):
            return None
        variable = provider.text("env_key")
        if variable and not os.environ.get(variable):
            raise RalphError(f"{path}: the provider {name} takes its key from {variable}. Set it.")
        identity = name, provider.text("base_url"), os.environ.get(variable)
        return Account("gateway", account_key(self.name, *identity))


def _login() -> str:
    """What Codex says of its stored login; empty if it has none."""
    status = ask("codex", "login", "status")
    if status.returncode and "not logged in" not in status.stdout.lower():
        reason = status.stdout.strip().rpartition("\n")[2]
        raise RalphError(f"`codex login status` failed: {reason}. Run `codex doctor`.")
    return "" if status.returncode else status.stdout

"""Whether Claude Code can work here, and who pays for it."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ralph_supervisor.agents.claude.versions import predates
from ralph_supervisor.agents.events import Account
from ralph_supervisor.agents.fields import Fields, parse
from ralph_supervisor.agents.requirements import account_key, ask, require_program
from ralph_supervisor.errors import RalphError
from ralph_supervisor.text import one_line

INSTALL = "npm install -g @anthropic-ai/claude-code"
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")  # in the order in which they win


def config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def read_config(name: str) -> Fields:
    """One of Claude Code's own JSON files; empty if it is missing or broken."""
    with suppress(OSError):
        return parse((config_folder() / name).read_text("utf-8-sig", "replace"))
    return Fields()


def configured_variables() -> dict[str, str]:
    """What the user's settings add to the environment, often a gateway and its token."""
    variables = read_config("settings.json").child("env")
    return {name: variables.text(name) for name in variables.raw}


def find_account(command: Sequence[str], root: Path, minimum: str) -> Account:
    require_program(command[0], f"Install it with `{INSTALL}`, or set CLAUDE_CODE_CMD.")
    _require_version(command, ask(*command, "--version", root=root).stdout, minimum)
    key = next((name for name in _KEYS if os.environ.get(name)), "")
    keyless = {name: value for name, value in os.environ.items() if name not in _KEYS}
    with ThreadPoolExecutor() as pool:
        other = pool.submit(_status, command, root, keyless) if key else None
        status = _status(command, root, os.environ)
    if not status.flag("loggedIn"):
        raise RalphError(
            "Claude Code is not logged in. Run `claude auth login`, or set ANTHROPIC_API_KEY."
        )
    variables = {**os.environ, **configured_variables()}
    without_key = {name: value for name, value in variables.items() if name not in _KEYS}
    beats_login = other and _account(other.result(), without_key).payer == "subscription"
    return _account(status, variables, key if beats_login else "")


def _account(status: Fields, variables: Mapping[str, str], overriding: str = "") -> Account:
    def key(*names: str) -> str:
        return account_key("claude", *(variables.get(name) or status.text(name) for name in names))

    if not status.flag("loggedIn"):
        return Account("unknown", key())
    if status.text("authMethod") == "third_party":
        return Account("gateway", key("apiProvider"))
    if variables.get("ANTHROPIC_AUTH_TOKEN"):
        return Account("gateway", key("ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"), overriding)
    if status.text("apiKeySource"):
        return Account("api_key", key("ANTHROPIC_API_KEY", "apiKeySource", "orgId"), overriding)
    if status.text("authMethod") == "claude.ai":
        return Account("subscription", key("email", "orgId"))
    if variables.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return Account("subscription", key("CLAUDE_CODE_OAUTH_TOKEN"))
    return Account("gateway", key("configDirectory"))  # a token from settings we do not read


def _require_version(command: Sequence[str], answer: str, minimum: str) -> None:
    found = re.search(r"(\d+\.\d+\.\d+)\S* \(Claude Code\)", answer)
    if found and predates(found[1], minimum):
        raise RalphError(
            f"`{shlex.join(command)}` is Claude Code {found[1]}, and this run needs {minimum} or "
            f"later. Update it with `claude update` or `{INSTALL}`."
        )


def _status(command: Sequence[str], root: Path, environment: Mapping[str, str]) -> Fields:
    argv = [*command, "auth", "status"]
    answer = ask(*argv, root=root, environment=environment).stdout
    status = parse(answer[answer.find("{") : answer.rfind("}") + 1])  # a wrapper may talk too
    if "loggedIn" not in status.raw:
        raise RalphError(
            f"`{shlex.join(argv)}` does not answer as Claude Code does ({one_line(answer)!r}). "
            f"Check CLAUDE_CODE_CMD, or reinstall it with `{INSTALL}`."
        )
    return status

"""Whether Claude Code can work here, and who pays for it."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ralph_supervisor.agents.claude.config import read_json, settings_files
from ralph_supervisor.agents.claude.versions import predates
from ralph_supervisor.agents.events import Account
from ralph_supervisor.agents.fields import Fields, parse
from ralph_supervisor.agents.requirements import account_key, ask, require_program
from ralph_supervisor.errors import RalphError
from ralph_supervisor.text import one_line

INSTALL = "npm install -g @anthropic-ai/claude-code"
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")  # in the order in which they win
_ON_WHO_PAYS = ("ANTHROPIC_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_OAUTH_TOKEN")


def configured_variables(root: Path) -> dict[str, str]:
    """What the user's and the project's settings add to the environment, often a key."""
    added = (read_json(file).child("env") for file in settings_files(root))
    return {name: variables.text(name) for variables in added for name in variables.raw}


def find_account(command: Sequence[str], root: Path, minimum: str) -> Account:
    require_program(command[0], f"Install it with `{INSTALL}`, or set CLAUDE_CODE_CMD.")
    _require_version(command, ask(*command, "--version", root=root).stdout, minimum)
    # In an untrusted folder a call reads the project's settings but `auth status` may not.
    configured = configured_variables(root).items()
    variables = os.environ | {n: v for n, v in configured if n.startswith(_ON_WHO_PAYS)}
    key = next((name for name in _KEYS if os.environ.get(name)), "")
    keyless = {name: value for name, value in variables.items() if name not in _KEYS}
    with ThreadPoolExecutor() as pool:
        other = pool.submit(_status, command, root, keyless) if key else None
        status = _status(command, root, variables)
    beats_login = other and _account(other.result(), keyless).payer == "subscription"
    account = _account(status, variables, key if beats_login else "")
    helpers = [name for f in settings_files(root) if (name := read_json(f).text("apiKeyHelper"))]
    if helpers and account.payer in ("subscription", "unknown"):
        return Account("api_key", account_key("claude", helpers[-1]))
    if not status.flag("loggedIn"):
        raise RalphError(
            "Claude Code is not logged in. Run `claude auth login`, or set ANTHROPIC_API_KEY."
        )
    return account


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

"""Claude Code, as `claude -p`."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ralph_supervisor.agents.base import Launch
from ralph_supervisor.agents.claude.account import find_account
from ralph_supervisor.agents.claude.carried import Carried, carried_to, with_users_rules
from ralph_supervisor.agents.claude.config import config_folder, read_json
from ralph_supervisor.agents.claude.gate import Gate
from ralph_supervisor.agents.claude.permissions import (
    READING,
    Permissions,
    granted,
    named_in,
    path_rule,
    permissions_for,
    tool_of,
)
from ralph_supervisor.agents.claude.stream import StreamReader
from ralph_supervisor.agents.claude.versions import OLDEST, OLDEST_FOR_SANDBOX
from ralph_supervisor.agents.events import Account, Request
from ralph_supervisor.agents.launching import environment, from_root
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import write_text
from ralph_supervisor.project import Project
from ralph_supervisor.sandbox.folders import folders_of
from ralph_supervisor.sandbox.leftovers import ignoring_placeholders
from ralph_supervisor.sandbox.policy import Policy, policy_for
from ralph_supervisor.settings.table import Settings, ladder

_TOOLS = ("Bash", "Read", "Edit", "Write", "Glob", "Grep", "ToolSearch")
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_UNLESS_SET = {"BASH_DEFAULT_TIMEOUT_MS": "600000", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}


class Claude:
    name = "claude"
    reports_cost = True

    def __init__(self, settings: Settings, project: Project) -> None:
        self._settings, self._project = settings, project
        self._command = from_root(project.root, settings.claude_command)
        self._has_settings = any(word.startswith("--settings") for word in self._command)

    def account(self) -> Account:
        self._refuse_impossible_settings()
        oldest = OLDEST_FOR_SANDBOX if self._settings.sandbox else OLDEST
        return find_account(self._command, self._project.root, oldest)

    def launch(self, request: Request) -> Launch:
        argv = [*self._command, "-p", "--output-format", "stream-json", "--verbose"]
        budget = request.budget_usd
        for flag, value in {
            "--resume": request.resume,
            "--model": request.model,
            "--fallback-model": self._settings.fallback_model,
            "--effort": request.effort.lower(),
            "--max-budget-usd": None if budget is None else f"{max(budget, 0.0001):.4f}",
            "--append-system-prompt": request.rules,
        }.items():
            argv += [flag, value] if value else []
        permissions = permissions_for(self._settings, self._project, request)
        carried = carried_to(request.root, self._project, granted(self._settings, request))
        if request.schema is None:
            argv += self._working(request, permissions, carried)
        else:
            argv += _reading(request, permissions, carried)
        # The CLI would take a prompt that opens with a slash for one of its own commands.
        prompt, asks = re.sub("^/", "\n/", request.prompt), self._asks(request, permissions)
        if asks:
            message = {"role": "user", "content": prompt.encode(errors="replace").decode()}
            prompt = json.dumps({"type": "user", "message": message}) + "\n"
        return Launch(argv, self._environment(request), prompt, asks)

    def reader(self, request: Request) -> StreamReader:
        if request.schema is not None:
            return StreamReader(request)
        gate = Gate(request.root, lambda: self._all_rules(request))
        return StreamReader(request, gate, self._settings.sandbox)

    def _environment(self, request: Request) -> dict[str, str]:
        variables = _UNLESS_SET | environment(request)
        variables["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
        variables.pop("CLAUDE_CODE_RETRY_WATCHDOG", None)  # it sleeps through a spent window
        return (
            ignoring_placeholders(self._project, variables) if self._settings.sandbox else variables
        )

    def _refuse_impossible_settings(self) -> None:
        settings = self._settings
        if not {*ladder(settings.effort.lower())} <= {"", *_EFFORTS}:
            raise RalphError(f"--effort is {settings.effort!r}. Use one of {', '.join(_EFFORTS)}.")
        if settings.skip_permissions and settings.sandbox:
            raise RalphError(
                "--dangerously-skip-permissions would let the agent's file tools past the sandbox. "
                "Leave it out: --sandbox already allows every command."
            )
        if settings.sandbox and self._has_settings:
            raise RalphError(
                "--sandbox would replace the --settings in CLAUDE_CODE_CMD. "
                "Move those settings to ~/.claude/settings.json."
            )
        if settings.skip_permissions and os.geteuid() == 0 and os.environ.get("IS_SANDBOX") != "1":
            raise RalphError(
                "Claude Code refuses --dangerously-skip-permissions as root. Run as another user, "
                "or, inside a container that you can throw away, set IS_SANDBOX=1."
            )

    def _asks(self, request: Request, permissions: Permissions) -> bool:
        """Whether the CLI brings to Ralph the commands that its rules do not settle."""
        any_command = self._settings.skip_permissions or "Bash" in permissions.allow
        return request.schema is None and not any_command

    def _all_rules(self, request: Request) -> Permissions:
        ours = permissions_for(self._settings, self._project, request)
        carried = carried_to(request.root, self._project, granted(self._settings, request))
        return with_users_rules(ours, carried, request.root, self._project, self._command)

    def _working(self, request: Request, permissions: Permissions, carried: Carried) -> list[str]:
        argv = [] if self._settings.claude_tools == "all" else self._tools(permissions, request)
        settings, deny = _servers_off(carried), [*permissions.deny]
        if self._settings.sandbox:
            policy = policy_for(self._settings, self._project, request.root)
            settings["sandbox"] = _sandbox(policy)
            deny += _out_of_reach(policy, request.root)
        if settings and not self._has_settings:  # a second --settings would replace the user's
            argv += ["--settings", json.dumps(settings)]
        if carried.servers:
            # They may hold tokens, which `ps` would show. The sandbox hides this folder.
            file = folders_of(self._project, request.root).top.with_name("mcp-servers.json")
            file.touch(0o600)
            write_text(file, carried.servers)
            argv += ["--mcp-config", str(file)]
        if self._settings.skip_permissions and not self._settings.sandbox:
            return [*argv, "--dangerously-skip-permissions", *_rules((), (), carried)]
        mode = "acceptEdits" if permissions.edits else "manual"
        argv += _mode(mode, self._asks(request, permissions))
        return argv + _rules(permissions.allow, deny, carried)

    def _tools(self, permissions: Permissions, request: Request) -> list[str]:
        named = [tool_of(rule) for rule in (*named_in(self._settings), *permissions.allow)]
        skill = ["Skill"] if _has_skills(request.root, self._project) else []
        tools = dict.fromkeys([*_TOOLS, *sorted(named), *skill])
        return ["--tools", ",".join(tool for tool in tools if not tool.startswith("mcp__"))]


def _mode(mode: str, asks: bool = False) -> list[str]:
    of_ralph = ["--input-format", "stream-json", "--permission-prompt-tool", "stdio"]
    return ["--permission-mode", mode, *(of_ralph if asks else ["--permission-prompts", "none"])]


def _rules(allow: Iterable[str], deny: Iterable[str], carried: Carried) -> list[str]:
    lists = {
        "--allowedTools": [*allow, *carried.allow],
        "--disallowedTools": [*deny, *carried.deny],
        "--add-dir": carried.directories,
    }
    return [word for flag, each in lists.items() if each for word in (flag, *dict.fromkeys(each))]


def _servers_off(carried: Carried) -> dict[str, object]:
    lists = {
        "deniedMcpServers": [{"serverName": name} for name in carried.disabled_servers],
        "disabledMcpjsonServers": carried.disabled_shared_servers,
    }
    return {name: each for name, each in lists.items() if each}


def _reading(request: Request, permissions: Permissions, carried: Carried) -> list[str]:
    return [
        *("--json-schema", json.dumps(request.schema)),
        *("--tools", ",".join(READING), "--strict-mcp-config", "--no-session-persistence"),
        *_mode("manual"),
        *_rules((rule for rule in permissions.allow if rule.startswith("Read(")), (), carried),
    ]


def _has_skills(root: Path, project: Project) -> bool:
    folders = [config_folder(), *(each / ".claude" for each in (root, *project.root.parents))]
    patterns = ("skills/*/SKILL.md", "commands/**/*.md")
    plugins = read_json(config_folder() / "plugins/installed_plugins.json").child("plugins")
    return bool(plugins) or any(any(folder.glob(each)) for folder in folders for each in patterns)


def _sandbox(policy: Policy) -> dict[str, object]:
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "filesystem": policy.filesystem(commits=True),
        "network": {"allowedDomains": policy.hosts, "strictAllowlist": True},
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in policy.variables]},
    }


def _out_of_reach(policy: Policy, root: Path) -> Iterable[str]:
    """The sandbox holds only commands. The file tools need rules of their own."""
    for path in policy.hidden:
        if not root.is_relative_to(path):
            yield path_rule("Read", path, "/**" if path.is_dir() else "")

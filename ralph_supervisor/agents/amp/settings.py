"""Amp checks no permission unless its settings ask it to, so Ralph gives it settings that do."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ralph_supervisor.agents.claude.default_commands import by_text_alone
from ralph_supervisor.agents.claude.permissions import Permissions, commands_of
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text
from ralph_supervisor.text import BOM

_SHELLS = {"Bash": "cmd", "shell_command": "command", "async_shell_command": "command"}
_STRING = r'("(?:\\.|[^"\\])*")'
# A rejection with a message lets the call go on. Amp's own rules would ask, and nobody is there.
_REJECT = {"action": "reject", "message": "This command is not allowed here. Find another way."}


def users_settings() -> dict[str, Any]:
    path = _settings_file()
    if path is None:
        return {}
    text = re.sub(rf"{_STRING}|//.*|/\*[\s\S]*?\*/", _string_or_line_ends, read_text(path))
    text = re.sub(rf"{_STRING}|,(?=\s*[]}}])", _string_or_line_ends, text).lstrip(BOM)
    try:
        settings = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise RalphError(f"{path}: line {error.lineno}: {error.msg}. Correct it.") from error
    if not isinstance(settings, dict) or not isinstance(settings.get("amp.permissions", []), list):
        raise RalphError(f'{path}: must be an object, in which "amp.permissions" is a list.')
    return settings


def with_permissions(settings: dict[str, Any], permissions: Permissions) -> dict[str, Any]:
    """The first rule that matches decides, so the user's own come first."""
    more, fewer = by_text_alone() if permissions.by_default else ([], [])
    named = commands_of(permissions.allow)
    fewer = [each for each in fewer if not any(n.startswith(each.split()[0]) for n in named)]
    allowed = _patterns([*named, *more])
    refused = _patterns([*commands_of(permissions.deny), *fewer])
    # Amp matches the whole line, not each command in it.
    joined = ("", "*&& ", "*; ", "*| ")
    denied = [f"{before}{each}" for each in refused for before in joined]
    rules = list(settings.get("amp.permissions", []))
    for tool, argument in _SHELLS.items():
        for verdict, patterns in (_REJECT, denied), ({"action": "allow"}, allowed):
            rules += (
                [{"tool": tool, "matches": {argument: patterns}, **verdict}] if patterns else []
            )
        rules.append({"tool": tool, **_REJECT})
    return settings | {"amp.dangerouslyAllowAll": False, "amp.permissions": rules}


def _settings_file() -> Path | None:
    if named := os.environ.get("AMP_SETTINGS_FILE"):
        return Path(named)
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "amp")
    return next(filter(Path.exists, (folder / "settings.json", folder / "settings.jsonc")), None)


def _string_or_line_ends(found: re.Match[str]) -> str:
    """Drops a comment or a trailing comma, and keeps the line numbers."""
    return found[1] or "\n" * found[0].count("\n")


def _patterns(patterns: Iterable[str]) -> list[str]:
    """To Amp, a closing ` *` needs an argument, and a backslash escapes nothing."""
    commands = [re.sub(r"\\(.)", r"\1", command) for command in patterns]
    return list(
        dict.fromkeys(form for each in commands for form in (each, each.removesuffix(" *")))
    )

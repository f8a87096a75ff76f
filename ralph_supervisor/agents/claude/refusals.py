"""For a tool use that Claude Code refused, the rule that would allow it."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from ralph_supervisor.agents.claude.default_commands import CHANGING, LOOKING
from ralph_supervisor.agents.claude.permissions import (
    EDITING,
    READING,
    SETTINGS_FILE,
    Permissions,
    check_rule,
    command_rule,
    commands_of,
    matches,
    path_rule,
)
from ralph_supervisor.agents.claude.shell import Simple, simple_commands
from ralph_supervisor.agents.fields import Fields
from ralph_supervisor.core.outcome import EVERY_COMMAND
from ralph_supervisor.errors import RalphError
from ralph_supervisor.text import plain

_NEVER = r"which is a sensitive file|permissions to write to .*/\.claude/"
_BY_DENY_RULE = r"has been denied\.$"
_FOR_WANT_OF_A_RULE = r"requires? approval(:|$)|working directories|ask mode|has been denied\.$"
# These run other commands, so only the whole command makes a rule that is safe to suggest.
_RUNNERS = ("bash", "sh", "zsh", "env", "xargs", "timeout", "nohup", "source", ".", "eval", "exec")
_SUBCOMMAND = r"[a-z][a-z:-]*"


def rule_for(tool: str, given: Fields, why: str, permissions: Permissions, root: Path) -> str:
    """`why` is the CLI's message, which it leaves out for a hook and for a denied file.

    Several rules have commas between them. Empty when no rule can help.
    """
    path = plain(given.text("file_path") or given.text("notebook_path") or given.text("path"))
    if tool in EDITING and root / path == root / SETTINGS_FILE:
        return f"Edit({SETTINGS_FILE})"
    if not why or re.search(_NEVER, why):
        return ""
    if tool == "Bash":
        return _for_line(given.text("command"), why, permissions, root)
    if re.search(_BY_DENY_RULE, why):
        return ""  # by the user's own settings for Claude Code
    if tool in EDITING:
        return next(_if_outside("Edit", path, root), "Edit")
    if tool in READING:
        return next(_if_outside("Read", path, root), "Read")
    host = re.match(r"\w+://[\w.-]+", given.text("url"))
    return f"WebFetch(domain:{urlsplit(host[0]).hostname})" if tool == "WebFetch" and host else tool


def _for_line(line: str, why: str, permissions: Permissions, root: Path) -> str:
    commands, denied = simple_commands(plain(line)), commands_of(permissions.deny)
    if re.search(_BY_DENY_RULE, why):
        words = re.split(r"[;&|(`\n]+\s*(?:\w+=\S*\s+)*", f";{line}")
        if not any(matches(part.strip(" )"), denied) for part in words):
            return ""  # by a protected file, or the user's own settings for Claude Code
    if not commands or not re.search(_FOR_WANT_OF_A_RULE, why) or _cannot_be_checked(commands):
        return EVERY_COMMAND
    allowed = [*commands_of(permissions.allow), *(f"{program} *" for program in LOOKING)]
    rules: list[str] = []
    for command in commands:
        if matches(command.text, denied) or not matches(command.text, allowed):
            rules.append(_for_command(command))
        rules += _for_files(command, permissions, root)
    try:
        return check_rule(",".join(dict.fromkeys(rules)))
    except RalphError:  # no narrower rule can be written
        return EVERY_COMMAND


def _cannot_be_checked(commands: list[Simple]) -> bool:
    """What the CLI refuses under every rule but `Bash` itself."""
    programs = {command.words[0] for command in commands}
    writes = any(set(command.written) - {"/dev/null"} for command in commands)
    if "cd" in programs and (writes or programs & {"git", *CHANGING}):
        return True
    return any(
        (command.words[0] in CHANGING and re.search(r" [^'\" ]*[*?[]", command.text))
        or (command.words[0] == "find" and re.search(r" -(delete|exec)", command.text))
        for command in commands
    )


def _for_command(command: Simple) -> str:
    start = next((at for at, word in enumerate(command.words) if "=" not in word), 0)
    program, *arguments = command.words[start:]
    subcommand = bool(arguments and re.fullmatch(_SUBCOMMAND, arguments[0]))
    hides_its_verb = program == "git" and not subcommand
    if program in _RUNNERS or hides_its_verb or re.search(r"[\\()]|\*", program):
        return command_rule(command.text)
    length = arguments.index("publish") + 1 if "publish" in arguments else subcommand
    return command_rule(" ".join(command.words[: start + 1 + length]), " *")


def _for_files(command: Simple, permissions: Permissions, root: Path) -> Iterator[str]:
    program, *arguments = command.words
    written = command.written + (arguments if program in CHANGING else [])
    read = command.read + (arguments if program in LOOKING and program != "echo" else [])
    for tool, words in (("Edit", written), ("Read", read)):
        for word in words:
            yield from _if_outside(tool, "".join(shlex.split(word)), root)
    if set(written) - {"/dev/null"} and not permissions.edits:
        yield "Edit"


def _if_outside(tool: str, name: str, root: Path) -> Iterator[str]:
    home = re.sub(r"^~(?=/|$)", lambda _: str(Path.home()), name)
    path = Path(os.path.normpath(root / home))
    if not path.is_relative_to(root) and path != Path("/dev/null"):
        yield path_rule(tool, path, "/**" if os.path.isdir(path) else "")  # noqa: PTH112 (never raises)

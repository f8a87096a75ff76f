"""Decides the commands that Claude Code would ask a person about, and advises on refusals."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from msgspec import Struct

from ralph_supervisor.agents.claude.default_commands import HARMLESS, WITH_EDITS
from ralph_supervisor.agents.claude.permissions import (
    EDITING,
    READING,
    SETTINGS_FILE,
    Permissions,
    check_rule,
    command_rule,
    commands_of,
    covers,
    matches,
    may_match,
    path_rule,
)
from ralph_supervisor.agents.claude.programs import files_of, local_curl, run_by
from ralph_supervisor.agents.claude.shell import (
    LAST_JOB,
    Simple,
    UndecidedError,
    is_known,
    simple_commands,
)
from ralph_supervisor.agents.fields import Fields
from ralph_supervisor.errors import RalphError
from ralph_supervisor.text import one_line, plain

# What Claude Code never lets a command change, whatever the rules.
_SENSITIVE = (
    r"(?i)(^|/)\.(git|claude|vscode|idea|husky|devcontainer|mcp\.json|claude\.json|npmrc|yarnrc.*"
    r"|gitconfig|gitmodules|pre-commit-config\.yaml|ripgreprc|(bash|zsh)rc|(bash_|z)?profile)(/|$)"
)
_NEVER = r"which is a sensitive file|permissions to write to .*/\.claude/"
_BY_DENY_RULE = r"has been denied\.$"
_OWN_SCRIPT = r"(bash|sh)( -[enux]+)? [^-\s]\S*\.sh( .*)?|(source|\.) [\w./-]*bin/activate"
_MOST_PATHS = 2000


class Obstacle(Struct, frozen=True):
    why: str  # for the agent
    rule: str = ""  # that would remove it


_CLEAR = Obstacle("")


class Gate:
    """For one call. The rules are read at the first question, as most calls ask none."""

    def __init__(self, root: Path, rules: Callable[[], Permissions]) -> None:
        self._root, self._read_rules = Path(os.path.realpath(root)), rules
        self._folders = {self._root}  # where the shell may be, as a `cd` outlasts its command
        self.session = ""

    @cached_property
    def _rules(self) -> Permissions:
        return self._read_rules()

    def follow(self, line: str) -> None:
        """Takes note of a line that the agent ran."""
        with suppress(UndecidedError, RecursionError, ValueError):
            for command in simple_commands(line) if re.search(r"\bcd\b", line) else ():
                if command.words[:1] == ["cd"]:
                    reached = filter(os.path.isdir, _paths(command.words[-1], self._folders))
                    self._folders |= {each for each in reached if each.is_relative_to(self._root)}

    def objection(self, asked: Fields) -> str:
        """To the CLI's `can_use_tool` request. Empty if the tool may be used."""
        if asked.text("decision_reason_type") == "rule":
            return "The user wants to be asked about this, and nobody is there. Do without it."
        reason = asked.text("decision_reason")
        if asked.text("tool_name") != "Bash" or _is_final(asked):
            return f"This is not allowed here, and nobody can approve it. {reason}".strip()
        whys = [each.why for each in self._obstacles(asked.child("input").text("command"))]
        return " ".join(["Nothing was run.", *list(dict.fromkeys(whys))[:5]]) if whys else ""

    def advice(self, tool: str, given: Fields, refusal: Fields) -> str:
        """The narrowest rules that allow it, with commas between. Empty when none can.

        `refusal` is the CLI's question or notice, which it leaves out for a hook or a denied file.
        """
        name = plain(given.text("file_path") or given.text("notebook_path") or given.text("path"))
        if tool in EDITING and _paths(name, [self._root]) == {self._root / SETTINGS_FILE}:
            return self._at_path("Edit", self._root / SETTINGS_FILE).rule
        denied = re.search(_BY_DENY_RULE, refusal.text("message"))
        by_rule = denied or refusal.text("decision_reason_type") == "rule"
        if not refusal or _is_final(refusal) or (by_rule and not (denied and tool == "Bash")):
            return ""
        if tool == "Bash":
            rules = [each.rule for each in self._obstacles(plain(given.text("command")))]
        elif tool in (*EDITING, *READING):
            access = "Edit" if tool in EDITING else "Read"
            rules = [self._at_path(access, path).rule for path in _paths(name, [self._root])]
        elif tool == "WebFetch" and (host := re.match(r"\w+://[\w.-]+", given.text("url"))):
            rules = [f"WebFetch(domain:{urlsplit(host[0]).hostname})"]
        else:
            rules = [tool]
        with suppress(RalphError):
            return check_rule(",".join(dict.fromkeys(rules))) if all(rules) else ""
        return ""

    def _obstacles(self, line: str) -> list[Obstacle]:
        try:
            return list(self._in_line(simple_commands(line)))
        except UndecidedError as error:
            return [Obstacle(f"This line cannot be checked before it runs. {error}")]
        except (RecursionError, ValueError, OSError):
            return [Obstacle("This line cannot be checked before it runs. Split it up.")]

    def _in_line(self, commands: list[Simple]) -> Iterator[Obstacle]:
        folders = set(self._folders)
        printed = [w for c in commands if c.words[:1] in (["echo"], ["printf"]) for w in c.words]
        pending = commands[::-1]
        while pending:
            command = pending.pop()
            uses = [("Edit", name) for name in command.written]
            uses += [("Read", name) for name in command.read]
            if words := command.words:
                yield from self._denied(command)
                if (inner := self._stands_for(command)) is not None:
                    pending += inner[::-1]
                    continue
                yield from self._not_allowed(command)
                uses += files_of(command)
            for access, name in uses:
                # A file to read that is named only later may be one that the line itself prints.
                for each in [name] if is_known(name) or access == "Edit" else printed:
                    yield from self._at_name(access, each, folders, words[:1] in (["rm"], ["mv"]))
            if words[:1] == ["cd"]:
                if not is_known(words[-1]) or "-" in words or len(folders) > _MOST_PATHS:
                    raise UndecidedError("Name the folder, as in (cd FOLDER && COMMAND).")
                folders |= _paths(words[-1], folders)

    def _stands_for(self, command: Simple) -> list[Simple] | None:
        """What to judge in place of a wrapper, or of a command that needs no rule of its own."""
        program, *arguments = command.words
        if program == "kill" and not self._is_allowed(command):
            targets = re.sub(r"^(-s \w+|-\w+) ", "", " ".join(arguments)).split()
            if not all(map(self._is_own_process, targets)):
                raise UndecidedError("Kill only what you started: by $!, %1 or its number.")
            return []
        if program == "curl" and self._rules.by_default and (files := local_curl(arguments)):
            return [files]
        if self._rules.by_default and re.fullmatch(_OWN_SCRIPT, " ".join(command.words)):
            return []
        return run_by(command)

    def _is_own_process(self, word: str) -> bool:
        with suppress(psutil.Error, ValueError, OverflowError):
            started_in = psutil.Process(int(word)).environ().get("CLAUDE_CODE_SESSION_ID")
            return started_in == self.session
        return word == LAST_JOB or word.startswith("%")

    def _is_allowed(self, command: Simple) -> bool:
        allowed = commands_of(self._rules.allow)
        free = (*HARMLESS, *(WITH_EDITS if self._rules.edits else ()))
        return command.words[0] in free or any(matches(s, allowed) for s in _spellings(command))

    def _denied(self, command: Simple) -> Iterator[Obstacle]:
        if not is_known(command.words[0]):
            raise UndecidedError("Write the program's name, not a variable.")
        users, ours = commands_of(self._rules.forbidden), commands_of(self._rules.deny)
        if any(matches(each, users) for each in _spellings(command)):
            yield Obstacle(f"The user's settings forbid `{_shown(command)}`.")
        elif any(matches(each, ours) for each in _spellings(command)):
            yield Obstacle(f"`{_shown(command)}` is not allowed here.", _rule_for(command))
        elif any(may_match(command.words, pattern) for pattern in (*users, *ours)):
            raise UndecidedError(f"Write out the arguments of {command.words[0]}, or quote them.")

    def _not_allowed(self, command: Simple) -> Iterator[Obstacle]:
        if not self._is_allowed(command):
            local = command.words[0] == "curl" and self._rules.by_default
            hint = " With its usual options, curl may reach localhost." if local else ""
            yield Obstacle(f"`{_shown(command)}` is not allowed here.{hint}", _rule_for(command))

    def _at_name(
        self, access: str, name: str, folders: set[Path], removes: bool
    ) -> Iterator[Obstacle]:
        if access == "Edit" and not is_known(name):
            raise UndecidedError("Name the files that it changes, or loop over a wildcard.")
        if re.fullmatch(r"/dev/(null|stdin|stdout|stderr|fd/\d|zero|urandom)", name):
            return
        found: list[Obstacle] = []
        for path in sorted(_paths(name, folders)):
            if removes and self._root.is_relative_to(path):
                raise UndecidedError("Name the files inside the project's folder.")
            if access == "Edit" or os.path.lexists(path) or name.startswith("/dev/"):
                found.append(self._at_path(access, path))
        if ".." in name and len(folders) > 1 and _CLEAR in found and set(found) != {_CLEAR}:
            raise UndecidedError("After a cd, write full paths, or use (cd FOLDER && COMMAND).")
        yield from (each for each in found if each != _CLEAR)

    def _at_path(self, access: str, path: Path) -> Obstacle:
        rules, root, edits = self._rules, self._root, access == "Edit"
        inside = path.is_relative_to(root)
        sensitive = edits and re.search(_SENSITIVE, os.path.relpath(path, root))
        if sensitive or covers(rules.forbidden, {access, "Read"}, path, root):
            return Obstacle(f"{path} is protected.")
        if covers(rules.deny, {access}, path, root):
            return Obstacle(f"{path} is protected.", f"Edit({SETTINGS_FILE})")
        if (inside and (rules.edits or not edits)) or covers(
            rules.allow, {access, "Edit"}, path, root
        ):
            return _CLEAR
        if inside:
            return Obstacle(f"{path} may not be changed.", "Edit")
        rule = path_rule(access, path, "/**" if os.path.isdir(path) else "")  # noqa: PTH112
        return Obstacle(f"{path} is outside the project. Use a path inside it.", rule)


def _is_final(refusal: Fields) -> bool:
    words = f"{refusal.text('decision_reason')} {refusal.text('message')}"
    return refusal.text("decision_reason_type") == "hook" or bool(re.search(_NEVER, words))


def _paths(name: str, folders: Iterable[Path]) -> set[Path]:
    """What the name may lead to, through wildcards and links."""
    name = os.path.expanduser(name)  # noqa: PTH111 (never raises)
    return {
        Path(os.path.realpath(folder / each))
        for folder in folders
        for each in [*islice(glob.iglob(name, root_dir=folder), _MOST_PATHS)] or [name]  # noqa: PTH207
    }


def _spellings(command: Simple) -> Sequence[str]:
    return [*filter(None, (" ".join(command.words), command.text))]


def _shown(command: Simple) -> str:
    return one_line(plain(" ".join(command.words)), 80)


def _rule_for(command: Simple) -> str:
    program, *arguments = words = command.words
    subcommand = bool(arguments and re.fullmatch(r"[a-z][a-z:-]*", arguments[0]))
    # With other arguments these could do anything at all.
    exact = program in ("bash", "sh", "zsh", "source", ".", "curl", "env", "sudo")
    if exact or (program == "git" and not subcommand):
        return command_rule(" ".join(words)) if all(map(is_known, words)) else ""
    length = arguments.index("publish") + 1 if "publish" in arguments else subcommand
    start = " ".join(words[: 1 + length])
    return command_rule(start, " *") if program and is_known(start) else ""

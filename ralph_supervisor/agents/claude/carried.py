"""What Claude Code ties to the path of the user's folder, restated for a checkout."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.agents.claude.config import SHARED, project_entry, read_json, settings_files
from ralph_supervisor.agents.claude.permissions import Permissions, command_rule, path_rule
from ralph_supervisor.agents.fields import parse
from ralph_supervisor.git.command import git
from ralph_supervisor.project import Project
from ralph_supervisor.sandbox.folders import Folders, folders_of


class Carried(Struct, frozen=True):
    allow: list[str] = []
    deny: list[str] = []
    directories: list[str] = []
    servers: str = ""  # the JSON for --mcp-config
    disabled_servers: list[str] = []
    disabled_shared_servers: list[str] = []  # of .mcp.json


def carried_to(root: Path, project: Project, named: Iterable[str]) -> Carried:
    """`named` are the user's allow rules for Ralph. Nothing is read from what the agent writes."""
    folders = folders_of(project, root)
    if folders.in_place:
        return Carried()
    entry = project_entry(project.root)
    trusted = entry.flag("hasTrustDialogAccepted")
    allow, deny, directories = [*_moved_rules(named, folders)], list[str](), list[str]()
    deny += (path_rule("Edit", path, "/**") for path in folders.off_limits)
    files = settings_files(project.root)
    for file in files:
        rules, is_the_projects = read_json(file).child("permissions"), file in files[1:-1]
        refusing = [*rules.texts("deny"), *rules.texts("ask")]  # nobody is there to ask
        deny += _moved_rules(refusing, folders)
        if is_the_projects and not file.is_relative_to(folders.users_top):
            deny += refusing  # the main worktree's file, of which the checkout has no copy
        if trusted or not is_the_projects or (file != project.root / SHARED and _is_own(file)):
            allow += rules.texts("allow") if is_the_projects else []
            allow += _moved_rules(rules.texts("allow"), folders)
            for name in rules.texts("additionalDirectories"):
                path = os.path.normpath(project.root / os.path.expanduser(name))  # noqa: PTH111
                directories.append(_moved(path, folders.users_top, folders.top))
    disabled = entry.texts("disabledMcpServers")
    servers = entry.child("mcpServers").raw
    return Carried(
        # The CLI would split a rule in two at a space or comma after a parenthesis.
        allow=[rule for rule in allow if not re.search(r"(?s)^-|\).*[ ,]", rule)],
        deny=deny,
        directories=[*filter(os.path.isdir, directories)],
        servers=_servers({n: s for n, s in servers.items() if n not in disabled}, folders),
        disabled_servers=disabled,
        disabled_shared_servers=entry.texts("disabledMcpjsonServers"),
    )


def with_users_rules(
    ours: Permissions, carried: Carried, root: Path, project: Project, command: Sequence[str]
) -> Permissions:
    """Every rule that the CLI goes by, for the commands that it leaves to Ralph."""
    files = settings_files(project.root)
    allow, forbidden, folders = [*ours.allow, *carried.allow], [*carried.deny], carried.directories
    trusted = project_entry(project.root).flag("hasTrustDialogAccepted")
    for file in dict.fromkeys([*files, *settings_files(root)]):
        rules = read_json(file).child("permissions")
        forbidden += [*rules.texts("deny"), *rules.texts("ask")]
        if file in (files[0], files[-1]) or (trusted and file in files):
            allow += rules.texts("allow")
            folders = [*folders, *rules.texts("additionalDirectories")]
    for flag, value in re.findall(r"\0--([\w-]+)[=\0](.*?)(?=\0--|\Z)", "\0".join(command), re.S):
        if flag == "settings":
            rules = (parse(value) or read_json(root / value)).child("permissions")
            forbidden += [*rules.texts("deny"), *rules.texts("ask")]
        elif flag.startswith("disallowed"):
            forbidden += re.findall(r"\w+(?:\(.*?\))?", value)
    for name in folders:
        folder = Path(os.path.realpath(root / os.path.expanduser(name)))  # noqa: PTH111
        allow.append(path_rule("Edit" if ours.edits else "Read", folder, "/**"))
    if (managed := read_json(files[-1])).flag("allowManagedPermissionRulesOnly"):
        ours, allow = replace(ours, by_default=False), managed.child("permissions").texts("allow")
    return replace(ours, allow=tuple(allow), forbidden=tuple(forbidden))


def _is_own(file: Path) -> bool:
    """Local settings need no trust, unless they came with the repository."""
    return file.exists() and not git(file.parent, "ls-files", file.name, check=False)


def _servers(servers: dict[str, object], folders: Folders) -> str:
    """A server that is pointed at the user's folder would read and change the wrong files."""
    old, new = (json.dumps(str(top))[1:-1] for top in (folders.users_top, folders.top))
    return _moved(json.dumps({"mcpServers": servers}), old, new) if servers else ""


def _moved(text: str, old: Path | str, new: Path | str) -> str:
    return re.sub(rf"(?<![\w.-]){re.escape(str(old))}(?![\w.-])", lambda _: str(new), text)


def _moved_rules(rules: Iterable[str], folders: Folders) -> Iterator[str]:
    """For each rule that reaches into the user's folder, the same for the checkout."""
    for rule in rules:
        tool, _, pattern = rule.removesuffix(")").partition("(")
        if tool == "Bash":
            old, new = (command_rule(str(top))[5:-1] for top in (folders.users_top, folders.top))
            if (moved := _moved(rule, old, new)) != rule:
                yield moved
        elif pattern.startswith(("//", "~/")):
            spelled = re.sub(r"\\+(.)", r"\1", pattern[1:])
            path = Path(f"{Path.home()}{spelled}" if pattern[0] == "~" else spelled)
            for each in dict.fromkeys([path, Path(os.path.realpath(path))]):
                for rest in _below(each.parts, folders.users_top.parts):
                    yield path_rule(tool, folders.top, "/" + re.sub("[()]", "?", rest))


def _below(pattern: Sequence[str], folder: Sequence[str]) -> Iterator[str]:
    """What is left of a pattern once it has matched the folder, in each way that it can."""
    if not pattern or not folder:
        yield "/".join(pattern) or "**"
    elif pattern[0] == "**":
        yield from _below(pattern[1:], folder)
        yield from _below(pattern, folder[1:])
    elif pattern[0] == folder[0] or fnmatchcase(folder[0], pattern[0]):
        yield from _below(pattern[1:], folder[1:])

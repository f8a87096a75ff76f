"""Claude Code's permission rules for one call: Ralph's defaults, and what the user has named."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import cast

from msgspec import Struct

from ralph_supervisor.agents.claude import default_commands
from ralph_supervisor.agents.claude.shell import (
    ANY_WORDS,
    UndecidedError,
    is_known,
    simple_commands,
)
from ralph_supervisor.agents.events import Request
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.sandbox.folders import folders_of
from ralph_supervisor.settings.kinds import TOOLS
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import one_line, plain

READING = ("Read", "Glob", "Grep")
EDITING = ("Edit", "Write", "MultiEdit", "NotebookEdit")
SETTINGS_FILE = ".ralphrc"
_RULE = r"(?s)(?:[A-Z][A-Za-z]*|mcp__[\w*.-]+)(?:\(.*\S.*\))?"


class Permissions(Struct, frozen=True):
    edits: bool  # anywhere inside the project
    allow: tuple[str, ...]
    deny: tuple[str, ...]
    by_default: bool = False  # the user gave no list of their own
    forbidden: tuple[str, ...] = ()  # by Claude Code's own settings, which no allow rule beats


def check_rule(rule: str) -> str:
    """The rule, or several with commas between them."""
    try:
        rules = _split([rule])
    except ValueError:
        rules = []
    if rules and all(re.fullmatch(_RULE, each) for each in rules):
        return ",".join(rules)
    words = one_line(rule, 60)
    example = words if re.fullmatch(r"[a-z./][\w ./-]*", words) else "docker compose"
    raise RalphError(
        f'"{words}" is not a permission rule. Write one such as "Bash({example} *)" or WebFetch.', 2
    )


def permissions_for(settings: Settings, project: Project, request: Request) -> Permissions:
    named = granted(settings, request)
    named += [rule for command in request.check_commands for rule in _for_check(plain(command))]
    by_default = settings.allowed_tools is None
    edits = by_default or settings.sandbox or any(rule in EDITING for rule in named)
    # Named bare, these reach outside the project. The permission mode allows them inside it.
    unbounded = (*EDITING, *READING) if settings.sandbox else EDITING
    allow = [rule for rule in named if rule not in unbounded]
    allow += _beyond_the_root(project, request.root, edits)
    deny = [] if _names_settings_file(named) else [path_rule("Edit", request.root / SETTINGS_FILE)]
    if settings.sandbox:
        allow.append("Bash")
    elif by_default and "Bash" not in named:
        allowed, denied = _defaults_beside(commands_of(named))
        allow += [f"Bash({pattern})" for pattern in allowed]
        allow += _by_full_path(request.root)
        deny += [f"Bash({pattern})" for pattern in denied]
    return Permissions(edits, tuple(dict.fromkeys(allow)), tuple(deny), by_default)


def named_in(settings: Settings) -> tuple[str, ...]:
    return (*(settings.allowed_tools or ()), *settings.extra_allowed_tools)


def granted(settings: Settings, request: Request) -> list[str]:
    return [*named_in(settings), *_split(request.allow)]


def tool_of(rule: str) -> str:
    return rule.partition("(")[0]


def commands_of(rules: Iterable[str]) -> list[str]:
    """The command patterns among the rules, with the older `:*` spelled ` *`."""
    patterns = ("*" if rule == "Bash" else rule[5:-1] for rule in rules if tool_of(rule) == "Bash")
    return [re.sub(r":\*$", " *", pattern) for pattern in patterns]


def matches(command: str, patterns: Iterable[str]) -> bool:
    return any(
        re.fullmatch(_as_regex(each.removesuffix(" *")) + "( .*)?" * each.endswith(" *"), command)
        for each in patterns
        if each[:1] in (command[:1], "*", "\\")  # spares compiling most of them
    )


def may_match(words: Sequence[str], pattern: str) -> bool:
    """Whether the words that are not known yet could turn out to match."""
    if all(map(is_known, words)):
        return False
    wanted = pattern.removesuffix(" *").split()
    for word, part in zip(words, wanted, strict=False):
        if ANY_WORDS in word:
            return True
        if is_known(word) and not fnmatchcase(word, part):
            return False
        if "*" in part:
            return True
    return len(words) >= len(wanted)


def covers(rules: Iterable[str], tools: set[str], path: Path, root: Path) -> bool:
    """Whether a rule for one of these tools names the path, or a folder above it."""
    for rule in (rule for rule in rules if tool_of(rule) in tools):
        pattern = re.sub(r"\\(.)", r"[\1]", rule.partition("(")[2][:-1]) or "//"
        if pattern.startswith(("//", "~/")):
            start, pattern = Path("/" if pattern[0] == "/" else Path.home().resolve()), pattern[2:]
        else:
            at_any_depth = "/" not in pattern.rstrip("/")
            start, pattern = root, "**/" * at_any_depth + pattern.lstrip("/")
        if path.is_relative_to(start) and _leads_to(
            Path(pattern).parts, path.relative_to(start).parts
        ):
            return True
    return False


def _leads_to(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    if not pattern or not parts:
        return set(pattern) <= {"**"}
    if pattern[0] == "**":
        return _leads_to(pattern[1:], parts) or _leads_to(pattern, parts[1:])
    same = parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])
    return same and _leads_to(pattern[1:], parts[1:])


def _as_regex(pattern: str) -> str:
    parts = re.findall(r"(?s)\\[\\()*]|.", pattern)
    return "(?s)" + "".join(".*" if part == "*" else re.escape(part[-1]) for part in parts)


def command_rule(command: str, more: str = "") -> str:
    pattern = re.sub(r"[\\()*]", r"\\\g<0>", command) + more
    if re.search(r"(?s)\).*[ ,]", pattern):  # where the CLI would split the rule in two
        pattern = re.sub(r"\\[()]", "*", pattern)
    return f"Bash({pattern})"


def path_rule(tool: str, path: Path, more: str = "") -> str:
    """`?` stands in for the characters that rules give a meaning to."""
    pattern = re.sub(r"[][()*\\]", "?", str(path))
    return f"{tool}(/{pattern}{more})"


def _split(lists: Iterable[str]) -> list[str]:
    return [rule for rules in lists for rule in cast(Iterable[str], TOOLS.parse(rules))]


def _for_check(line: str) -> Iterator[str]:
    yield command_rule(line.strip())
    with suppress(UndecidedError):
        yield from (command_rule(each.text, " *") for each in simple_commands(line) if each.text)


def _by_full_path(root: Path) -> Iterator[str]:
    yield command_rule(f"{root}/", "*")
    for command in default_commands.GIT_BY_PATH:
        yield command_rule(f"git -C {root} {command}", " *")


def _beyond_the_root(project: Project, root: Path, edits: bool) -> Iterator[str]:
    """In a checkout: the logs that the prompt points to, and the packages beside the project."""
    if root != project.root:
        yield path_rule("Read", project.logs_dir, "/**")
        if (top := folders_of(project, root).top) != root:
            yield from (path_rule(tool, top, "/**") for tool in ("Read", "Edit")[: 1 + edits])


def _names_settings_file(rules: Iterable[str]) -> bool:
    return any(tool_of(rule) == "Edit" and rule.endswith(f"{SETTINGS_FILE})") for rule in rules)


def _defaults_beside(named: list[str]) -> tuple[list[str], list[str]]:
    """A deny rule beats every allow rule, so one that is in the way of the user's has to go."""
    allowed, denied = default_commands.allowed(), []
    for command, patterns in default_commands.denied().items():
        program = command.split()[0]
        if matches(f"{command} anything", named):
            continue
        if not any(_is_use(each, command, patterns) for each in named):
            denied += patterns
        elif f"{program} *" in allowed and " -m " not in command:
            allowed.remove(f"{program} *")
            allowed += default_commands.building_with(program)
    return allowed, denied


def _is_use(pattern: str, command: str, denying: list[str]) -> bool:
    bare = re.sub(r"^(\w+=\S* )+", "", pattern)
    return bare.startswith(f"{command} ") or matches(command, [bare]) or matches(bare, denying)

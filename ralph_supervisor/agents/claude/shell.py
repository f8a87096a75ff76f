"""A shell line taken apart far enough to write permission rules for it."""

import re

from msgspec import Struct

_WORD = r"""(?:[^\s'"\\;&|<>(){}$`]|\\.|'[^']*'|"(?:[^"\\$`]|\\.)*+")++"""
_TOKEN = rf"""(?sx) [ \t]*+ (?:
    (?P<end> && | \|\| | [;|\n] )
  | \d?>&\d
  | (?:\d|&)?>>? [ \t]* (?P<written>{_WORD})
  | < [ \t]* (?P<read>{_WORD})
  | (?P<word>{_WORD}) )"""
_KEYWORDS = ("if", "for", "while", "until", "case", "function", "!", "[[")


class Simple(Struct, frozen=True):
    """One program and its arguments. Words keep their quotes, as rules match the text."""

    words: list[str]
    written: list[str]
    read: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.words)


def simple_commands(line: str) -> list[Simple] | None:
    """None if the line has more than words, redirections, pipes and lists."""
    line, token = line.strip(), re.compile(_TOKEN)
    commands, position = [Simple([], [], [])], 0
    while position < len(line):
        if not (found := token.match(line, position)):
            return None
        position, last = found.end(), commands[-1]
        if found["end"]:
            commands.append(Simple([], [], []))
        elif kind := found.lastgroup:
            {"word": last.words, "written": last.written, "read": last.read}[kind].append(
                found[kind]
            )
    commands = [command for command in commands if command.words]
    return None if any(command.words[0] in _KEYWORDS for command in commands) else commands

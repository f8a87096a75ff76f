"""Reading .ralphrc: what a shell would assign, without running anything."""

import os
import re
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from msgspec import Struct

from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import MAX_TEXT_BYTES
from ralph_supervisor.text import BOM

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_BLANK = r"(?:[ \t]|\\\n)"
_WORD_ENDS = " \t\n;&|<>()"
_DEEPEST = 20
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


class Assignment(Struct, frozen=True):
    value: str
    line: int


def parse(text: str, path: Path, environment: Mapping[str, str]) -> dict[str, Assignment]:
    """The last assignment to each key. `$NAME` is an earlier key, else from `environment`."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix(BOM))
    return _Reader(text, path, environment).assignments()


def _home() -> str:
    return os.path.expanduser("~")  # noqa: PTH111 (Path.home raises for a user without one)


class _Reader:
    def __init__(self, text: str, path: Path, environment: Mapping[str, str]) -> None:
        self._text, self._path = text, path
        self._variables = ChainMap({}, dict(environment))
        self._at = self._counted = self._expanded = self._depth = 0
        self._line = 1
        self._key = ""

    def assignments(self) -> dict[str, Assignment]:
        found: dict[str, Assignment] = {}
        while self._take(rf"(?:{_BLANK}|\n|#.*)*") and self._at < len(self._text):
            found |= self._statement()
        return found

    def _statement(self) -> dict[str, Assignment]:
        found: dict[str, Assignment] = {}
        exported = self._take(f"export{_BLANK}+")
        self._start("")
        while True:
            if not (exported and self._take(rf"{_NAME}(?=[ \t\n;]|\Z)")):
                value = self._assignment()
                found[self._key] = Assignment(value, self._line)
                if not exported:  # `export` expands all its words before it assigns any
                    self._variables[self._key] = value
            if self._take(rf"{_BLANK}*(?:;|\n|\Z)|{_BLANK}+#.*"):
                self._variables.update({key: each.value for key, each in found.items()})
                return found
            self._take(f"{_BLANK}*")

    def _assignment(self) -> str:
        start = self._take(rf"({_NAME})(\+?)=")
        if not start and "\n" in self._text[self._counted : self._at]:
            self._refuse("runs on over later lines. Look for an unclosed quote")
        if not start and self._key:
            self._refuse("is followed by more than an assignment. Put quotes around its value")
        if not start:
            self._refuse("is not an assignment. Write KEY=value, with no space around the =")
        self._start(start[1])
        earlier = self._variable(self._key) if start[2] else ""
        return earlier + self._word(_WORD_ENDS, quoted=False)

    def _start(self, key: str) -> None:
        """Note the key and the line that an error would be about."""
        self._line += self._text.count("\n", self._counted, self._at)
        self._key, self._counted = key, self._at

    def _word(self, ends: str, quoted: bool) -> str:
        parts: list[str] = []
        while self._at < len(self._text) and self._text[self._at] not in ends:
            may_be_home = not quoted and (not parts or self._text[self._at - 1] == ":")
            at_home = may_be_home and self._take(rf"~(?=[/:{ends}]|\Z)")
            parts.append(_home() if at_home else self._part(ends, quoted))
        return "".join(parts)

    def _part(self, ends: str, quoted: bool) -> str:
        if literal := self._take(rf"""[^\\$`"':{ends}]+|:""" + "|'" * (ends == '"')):
            return literal[0]
        if escape := self._take(rf'\\([\\$`"\n{ends}])' if quoted else r"(?s)\\(.)"):
            return escape[1].strip("\n")
        if self._take('"'):
            return self._enclosed('"', quoted=True)
        if quoted and self._take("'"):  # as in "${A:-'b'}", where the quotes stay
            return "'" + (self._take(r"""[^'"$`\\}]*'""") or self._unclosed("'"))[0]
        if self._take("'"):
            return (self._take("([^']*)'") or self._unclosed("'"))[1]
        if self._take(r"`|\$\("):
            self._refuse("would run a command, but this file is only data. Write the value out")
        if self._take(r"\$"):
            return self._expansion(quoted)
        self._at += 1
        return "\\"

    def _enclosed(self, closer: str, quoted: bool) -> str:
        self._depth += 1
        if self._depth > _DEEPEST:
            self._refuse("is nested too deeply. Write the value out")
        value = self._word(closer, quoted)
        if not self._take(closer):
            self._unclosed(closer)
        self._depth -= 1
        return value

    def _expansion(self, quoted: bool) -> str:
        if name := self._take(rf"({_NAME})|\{{({_NAME})\}}"):
            return self._variable(name[1] or name[2])
        if choice := self._take(rf"\{{({_NAME})(:?)([-+=])"):
            return self._choice(choice[1], bool(choice[2]), choice[3], quoted)
        if not quoted and self._take("'"):
            body = self._take(r"(?s)((?:[^'\\]|\\.)*)'") or self._unclosed("'")
            return re.sub(r"(?s)\\(.)", self._unescaped, body[1])
        # A shell reads MAX_COST=$20 as 0, which is no cap at all.
        if self._take(r"[\d{[$?!#@*-]|\\\n" + '|"' * (not quoted)):
            self._refuse("has a $ other than $NAME or ${NAME:-default}. Use single quotes")
        return "$"

    def _choice(self, name: str, empty_is_unset: bool, operator: str, quoted: bool) -> str:
        """${NAME:-default}, ${NAME:=default} or ${NAME:+alternative}."""
        value = self._variable(name)
        is_set = bool(value) if empty_is_unset else name in self._variables
        other = self._enclosed("}", quoted)
        if operator == "+":
            return other if is_set else ""
        if operator == "=" and not is_set:
            self._variables[name] = other
        return value if is_set else other

    def _unescaped(self, escape: re.Match[str]) -> str:
        return _ESCAPES.get(escape[1]) or self._refuse("has an unknown escape. Write it out")

    def _variable(self, name: str) -> str:
        value = self._variables.get(name, "")
        self._expanded += len(value)
        if self._expanded > MAX_TEXT_BYTES:
            self._refuse("grows past the limit of 10 MB of text. Write the value out")
        return value

    def _take(self, pattern: str) -> re.Match[str] | None:
        if match := re.compile(pattern).match(self._text, self._at):
            self._at = match.end()
        return match

    def _unclosed(self, closer: str) -> NoReturn:
        what = "brace" if closer == "}" else "quote"
        self._refuse(f"has an unclosed {what}. Add the closing {closer}")

    def _refuse(self, problem: str) -> NoReturn:
        # The line itself is never shown: it may hold a credential.
        place = f"line {self._line}: {self._key}" if self._key else f"line {self._line}"
        raise RalphError(f"{self._path}: {place} {problem}.")

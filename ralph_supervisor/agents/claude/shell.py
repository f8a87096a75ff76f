"""The programs that a shell line runs and the files that it redirects, by the bash grammar."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# In a word, these stand for what is known only once the line runs.
ONE_WORD, ANY_WORDS, LAST_JOB = "\x01", "\x02", "\x03"
_SPACE = "\x04"  # where the shell splits a value into words
_MOST_VALUES = 500
_HIDDEN_COMMAND = r"(?<!\\)(\\\\)*(`|\$\()"
_HOLDING_A_COMMAND = r"(GIT_\w*)?(EDITOR|PAGER)|GIT_(SSH|SSH_COMMAND|EXTERNAL_DIFF|ASKPASS)"
_DIVERTING = r"(?i)(https?|all)_proxy|LD_PRELOAD|BASH_ENV|CDPATH"
_WRITE_PLAINLY = "Split it into plainer commands, or put it in a script inside the project."
_SPECIAL = {"HOME": "~", "PWD": ".", "!": LAST_JOB, "?": "0", "#": "0", "RANDOM": "0"}

Variables = dict[str, list[str]]  # every value that each may have


class UndecidedError(Exception):
    """Says how to rewrite the line."""


class Simple(Struct, frozen=True):
    """A program with its arguments, or a redirection."""

    text: str = ""  # as written, with its quotes and variables
    words: Sequence[str] = ()  # as the program gets them
    written: Sequence[str] = ()
    read: Sequence[str] = ()
    variables: Variables = {}  # of the line, for a script among the arguments


def is_known(word: str) -> bool:
    return ONE_WORD not in word and ANY_WORDS not in word


def simple_commands(line: str, variables: Variables | None = None) -> list[Simple]:
    """In order. A command comes once for each value that the line gives its variables."""
    from ast_grep_py import SgRoot

    if re.search(r"[\0\x04\r\ud800-\udfff]", line):
        raise UndecidedError("It holds a control character. Write it as an escape.")
    return list(_Walk(dict(variables or {})).commands(SgRoot(line, "bash").root()))


class _Walk:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables

    def commands(self, node: "SgNode", more: Sequence["SgNode"] = ()) -> Iterator[Simple]:
        _require_understood(node)
        kind, children = node.kind(), node.children()
        if kind == "for_statement":
            values = [
                word for each in node.field_children("value") for word in self._all_words(each)
            ]
            self._assign(_text(node.field("variable")), values or [ONE_WORD])
        if kind == "redirected_statement":
            more = [word for each in children for word in each.field_children("destination")[1:]]
            if more and children[0].kind() != "command":
                raise UndecidedError("Put each redirection after the command's arguments.")
        # The second round of a loop sees what the first assigned.
        for child in children * (2 if kind in ("do_group", "while_statement") else 1):
            yield from self.commands(child, more if kind == "redirected_statement" else ())
        if kind == "variable_assignment":
            yield from self._assignment(node)
        elif kind == "command" and (name := node.field("name")):
            yield from self._command(node, [name, *node.field_children("argument"), *more])
        elif kind == "file_redirect" and (target := node.field("destination")):
            sign = next(child.text() for child in children if not child.is_named())
            if not (sign.endswith("&") and target.kind() == "number"):
                paths = self._all_words(target)
                yield Simple(written=paths) if ">" in sign else Simple(read=paths)

    def _assignment(self, node: "SgNode") -> Iterator[Simple]:
        name, sign, *value = node.children()
        values = self._values(value[0], quoted=True) if value else [""]
        self._assign(name.text().partition("[")[0], values if sign.text() == "=" else [ONE_WORD])
        if any(values) and re.fullmatch(_DIVERTING, name.text()):
            raise UndecidedError(f"Leave {name.text()} as it is.")
        if re.fullmatch(_HOLDING_A_COMMAND, name.text()):
            yield from (command for each in values for command in simple_commands(each))

    def _command(self, node: "SgNode", parts: list["SgNode"]) -> Iterator[Simple]:
        assigned = [each for each in node.children() if each.kind() == "variable_assignment"]
        text = " ".join(each.text() for each in (*assigned, *parts))
        for values in _combinations(map(self._values, parts)):
            words = [word for value in values for word in _split(value)]
            if words[:1] == ["read"] or words[:2] == ["printf", "-v"]:
                for name in words[1:]:
                    self._assign(name, [ONE_WORD])
            yield Simple(text, words, variables=self._variables)

    def _assign(self, name: str, values: list[str]) -> None:
        self._variables[name] = [*dict.fromkeys([*self._variables.get(name, ()), *values])]

    def _all_words(self, node: "SgNode") -> list[str]:
        return [word for value in self._values(node) for word in _split(value)]

    def _values(self, node: "SgNode", quoted: bool = False) -> list[str]:
        text, kind = node.text(), node.kind()
        match kind:
            case "word" | "number" | "$" | "==" | "=~":
                return [re.sub(r"(?s)\\(.)", r"\1", text)]
            case "raw_string":
                return [text[1:-1]]
            case "string":
                return self._string(node)
            case "command_name" | "concatenation":
                parts = [self._values(child, quoted) for child in node.children()]
                joined = ["".join(each) for each in _combinations(parts)]
                has_braces = any(child.text() == "{" for child in node.children())
                return [*map(_unbraced, joined)] if has_braces and not quoted else joined
            case "arithmetic_expansion" | "brace_expression":
                return ["0"]
            case "process_substitution":
                return ["/dev/null"]
        name = "PWD" if text == "$(pwd)" else text.strip()[1:].removeprefix("{").removesuffix("}")
        known = kind in ("simple_expansion", "expansion") or name == "PWD"
        values = (known and self._variables.get(name)) or [_SPECIAL.get(name, ONE_WORD)]
        if quoted and "@" not in name:
            return values
        return [re.sub(r"\s+", _SPACE, each).replace(ONE_WORD, ANY_WORDS) for each in values]

    def _string(self, node: "SgNode") -> list[str]:
        """The grammar leaves some spaces out of a string's parts, and adds others to them."""
        rest, parts = node.text()[1:-1], list[list[str]]()
        for child in node.children():
            if child.is_named() and child.kind() != "string_content":
                before, _, rest = rest.partition(child.text().strip())
                parts += [[_unescaped(before)], self._values(child, quoted=True)]
        return ["".join(each) for each in _combinations([*parts, [_unescaped(rest)]])]


def _require_understood(node: "SgNode") -> None:
    """The grammar passes over some commands without an error, so its gaps are refused here."""
    kind, text, children = node.kind(), node.text(), node.children()
    if kind == "heredoc_redirect":
        parts = {child.kind(): child for child in children}
        if "ERROR" in parts or node.field("argument"):
            raise UndecidedError("End the line after <<'END', and go on below the here-document.")
        body = parts.get("heredoc_body")
        if body and not re.search(r"['\"\\]", _text(parts.get("heredoc_start"))):
            rest = body.text()
            for child in body.children():
                rest = rest.replace(child.text(), "", child.kind() != "heredoc_content")
            if re.search(_HIDDEN_COMMAND, rest):
                raise UndecidedError("The here-document would run commands. Open it with <<'END'.")
    elif kind == "ERROR" or not (text or kind.startswith("heredoc") or kind == "program"):
        raise UndecidedError(f"It cannot be parsed. {_WRITE_PLAINLY}")
    elif kind == "function_definition":
        raise UndecidedError(f"It defines a function. {_WRITE_PLAINLY}")
    elif kind == "command" and re.search(r"\w\\\n\w", text):
        raise UndecidedError("Put a space before the backslash that continues the line.")
    elif kind == "test_command" and re.match(r"\[ [^'\"]*[<>]", text):
        raise UndecidedError("In [ ], < and > are redirections. Use [[ ]].")
    elif (text.startswith("`") and "\\" in text) or (
        kind in ("word", "regex", "extglob_pattern", "string_content")
        and re.search(_HIDDEN_COMMAND, text)
    ):
        raise UndecidedError("Assign the inner command to a variable first, with name=$(command).")


def _combinations(choices: Iterable[list[str]]) -> list[tuple[str, ...]]:
    found = list(islice(product(*choices), _MOST_VALUES + 1))
    if len(found) > _MOST_VALUES:
        raise UndecidedError(f"Its variables have too many values. {_WRITE_PLAINLY}")
    return found


def _unbraced(word: str) -> str:
    parts = re.split(r"\{([^{}]*,[^{}]*)\}", word)
    choices = (part.split(",") if at % 2 else [part] for at, part in enumerate(parts))
    words = _SPACE.join(map("".join, _combinations(choices)))
    return ANY_WORDS if re.search(r"\{.*,.*\}", words) else words


def _split(value: str) -> list[str]:
    words = filter(None, value.split(_SPACE)) if _SPACE in value else [value]
    return [re.sub(r"^~(?=/|$)", lambda _: str(Path.home()), word) for word in words]


def _unescaped(text: str) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", text)


def _text(node: "SgNode | None") -> str:
    return node.text() if node else ""

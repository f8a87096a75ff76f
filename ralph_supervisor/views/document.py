"""A long text in blocks, written plainly or as Markdown. What is in a block is never markup."""

import re
from collections.abc import Iterable
from typing import NamedTuple, assert_never

from ralph_supervisor.text import plain
from ralph_supervisor.views.wording import columns


class Heading(NamedTuple):
    level: int
    text: str


class Paragraph(NamedTuple):
    text: str


class Fact(NamedTuple):
    label: str
    text: str
    code: str = ""  # follows the text, and is meant to be copied


class Facts(NamedTuple):
    facts: list[Fact]


class Verbatim(NamedTuple):
    text: str


Block = Heading | Paragraph | Facts | Verbatim

_MARKUP = "|".join(
    (
        r"[\\`*\[\]<>|~&#]|^[-+]",
        r"(?<![^\W_])_|_(?![^\W_])",  # an underscore inside a word is only that
        r"\$(?!\d)|(?<!\w):(?=[\w+-]{1,40}:)|(?<!\w)@\w[\w/-]*",  # formulas, emoji and mentions
    )
)


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_text, blocks))


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_markdown, blocks))


def _text(block: Block) -> str:
    match block:
        case Heading(level, text) if level < 3:
            return f"{_line(text)}\n{'=-'[level - 1] * min(columns(_line(text)), 80)}"
        case Heading(_, text) | Paragraph(text):
            return _line(text)
        case Facts(facts):
            rows = (f"  {label:<10} {_line(f'{text} {code}')}" for label, text, code in facts)
            return "\n".join(rows)
        case Verbatim(text):
            return "\n".join(f"    {line}".rstrip() for line in _lines(text))
        case _:
            assert_never(block)


def _markdown(block: Block) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {_escaped(text)}"
        case Paragraph(text):
            return _escaped(text)
        case Facts(facts):
            return "\n".join(map(_markdown_fact, facts))
        case Verbatim(text):
            fence = _backticks(plain(text), at_least=3)
            return "\n".join([f"{fence}text", *_lines(text), fence])
        case _:
            assert_never(block)


def _markdown_fact(fact: Fact) -> str:
    code = _line(fact.code)
    fence, space = _backticks(code, at_least=1), " " * ("`" in code)
    parts = (_escaped(fact.text), code and f"{fence}{space}{code}{space}{fence}")
    return f"{f'- **{fact.label}:**' if fact.label else '  -'} {' '.join(filter(None, parts))}"


def _escaped(text: str) -> str:
    line = re.sub(_MARKUP, lambda found: _disarmed(found[0]), _line(text))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)


def _disarmed(markup: str) -> str:
    """GitHub notifies whoever is mentioned, backslash or not, unless the name is code."""
    return f"`{markup}`" if markup.startswith("@") else f"\\{markup}"


def _backticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _line(text: str) -> str:
    return " ".join(plain(text).split())


def _lines(text: str) -> list[str]:
    return plain(text).strip("\n").splitlines()

"""The boxes and headings of a Markdown file, line by line.

A CommonMark parser would hide a box that is indented too far as code. People mean it as a task.
"""

import re
from functools import lru_cache
from typing import Final

from msgspec import Struct

from ralph_supervisor.text import BOM

DEEPEST: Final = 32  # each box's detail repeats its children's, so depth must not be endless
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Pasted text may start with a zero-width space or a terminal's colour code.
_MARGIN = re.compile(rf"{BOM}?((?:> ?)*)([\s>]*)(?:\u200b|\x1b\[[0-9;]*m)*")
_BULLETS = re.compile(r"(?:(?:[-*+]|[0-9]{1,9}[.)])\s+)+")
_BOX = re.compile(r"\[([xX_\W])\]\s+(?=\S)")
_HEADING = re.compile(r"(#{1,6})(?:\s|$)")
_RULE = re.compile(r"=+|-{2,}|([-*_])(?: *\1){2,}")
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_CODE_SPAN = re.compile(r"``.*?``|`[^`]*`")


class Heading(Struct, frozen=True):
    line: int
    level: int
    title: str
    optional_level: int = 0  # of the optional heading that it is, or is under


class Box(Struct):
    line: int
    end: int  # the line after its last, sub-boxes included
    indent: int
    mark_at: int
    title: str
    parent: int | None  # the line of the box that it is under
    section: int  # index of its heading
    notes: list[str]  # its own lines outside fences and comments, without margin and bullets


class Outline(Struct, frozen=True):
    lines: list[str]  # with their line ends
    boxes: list[Box]
    headings: list[Heading]  # the first stands for the top of the file


@lru_cache(maxsize=2)
def outline_of(text: str, optional: frozenset[str]) -> Outline:
    return _Scanner(_LINE.findall(text), optional).scan()


def heading_name(title: str) -> str:
    return " ".join(title.casefold().split())


def _split(line: str) -> tuple[bool, int, int]:
    """Whether the line is quoted, how far it is indented, and where its text starts."""
    margin = _MARGIN.match(line)
    assert margin
    return bool(margin[1]), len(margin[2].replace("\u3000", "  ").expandtabs(4)), margin.end()


class _Scanner:
    def __init__(self, lines: list[str], optional: frozenset[str]) -> None:
        self._outline = Outline(lines, [], [Heading(-1, 0, "")])
        self._lines, self._optional = lines, optional
        self._open: list[Box] = []
        self._outside_quote: Heading | None = None
        self._after_text = False

    def scan(self) -> Outline:
        number = 0
        while number < len(self._lines):
            number = self._read(number)
        return self._outline

    def _read(self, number: int) -> int:
        """Take in the line and any fence or comment that it opens. Returns the next line."""
        line = self._lines[number]
        quoted, indent, start = _split(line)
        if self._outside_quote and not quoted:
            self._leave_quote(number, self._outside_quote)
        continues, self._after_text = self._after_text, start < len(line)
        if not self._after_text:
            return number + 1
        text = line[start:].rstrip()
        bullets = None if _RULE.fullmatch(text) else _BULLETS.match(text)
        if bullets:
            self._close(indent)
            text, start = text[bullets.end() :], start + bullets.end()
        elif not self._inside(indent) and self._ends_list(number, text, indent, quoted):
            self._open.clear()
            self._after_text = False
        elif not continues or self._inside(indent):
            self._close(indent + 1)
        if bullets and (box := _BOX.match(text)):
            self._add_box(number, indent, start + 1, text[box.end() :])
        elif self._open:
            self._open[-1].notes.append(text)
        end = self._fence_end(number, text, indent, quoted) or self._comment_end(number, text)
        for each in self._open:
            each.end = end
        return end

    def _inside(self, indent: int) -> bool:
        return bool(self._open) and indent >= self._open[0].indent + 2

    def _close(self, indent: int) -> None:
        while self._open and (indent < self._open[-1].indent + 2 or len(self._open) > DEEPEST):
            self._open.pop()

    def _add_box(self, number: int, indent: int, mark_at: int, title: str) -> None:
        parent = self._open[-1].line if self._open else None
        section = len(self._outline.headings) - 1
        box = Box(number, number + 1, indent, mark_at, title, parent, section, [])
        self._outline.boxes.append(box)
        self._open.append(box)

    def _ends_list(self, number: int, text: str, indent: int, quoted: bool) -> bool:
        """True for a rule, and for a heading, which it takes in."""
        if _RULE.fullmatch(text):
            return True
        if indent > 3 or _FENCE.match(text) or text.startswith("<!--"):
            return False
        if hashes := _HEADING.match(text):
            title = text[hashes.end() :].partition("<!--")[0].strip()
            bare = title.rstrip("#")
            level, title = len(hashes[1]), bare.strip() if bare[-1:].isspace() else title
        else:
            level, title = self._underline(number + 1), text
        if level:
            self._add_heading(number, level, title, quoted)
        return bool(level)

    def _underline(self, number: int) -> int:
        line = self._lines[number] if number < len(self._lines) else ""
        rule = re.fullmatch(r"[> ]*(?:(=+)|--+)\s*", line)
        return (1 if rule[1] else 2) if rule else 0

    def _add_heading(self, number: int, level: int, title: str, quoted: bool) -> None:
        last = self._outline.headings[-1]
        if quoted:
            self._outside_quote = self._outside_quote or last
        optional_level = last.optional_level if last.optional_level < level else 0
        if not optional_level and heading_name(title) in self._optional:
            optional_level = level
        self._outline.headings.append(Heading(number, level, title, optional_level))

    def _leave_quote(self, number: int, outside: Heading) -> None:
        """A heading in a block quote holds only to the end of the quote."""
        resumed = Heading(number, outside.level, outside.title, outside.optional_level)
        self._outline.headings.append(resumed)
        self._outside_quote = None

    def _fence_end(self, opener: int, text: str, indent: int, quoted: bool) -> int | None:
        if not (fence := _FENCE.match(text)):
            return None
        holder = self._open[-1].indent if self._open and indent > self._open[-1].indent else -1
        for number in range(opener + 1, len(self._lines)):
            still_quoted, depth, start = _split(self._lines[number])
            text = self._lines[number][start:].rstrip()
            bullets = _BULLETS.match(text) if depth <= holder else None
            if (quoted and not still_quoted) or (bullets and _BOX.match(text, bullets.end())):
                return number  # it ends with its quote or its box
            closes = text.startswith(fence[0]) and not text.strip(fence[0][0])
            if closes and depth < indent + 4 and quoted == still_quoted:
                return number + 1
        return len(self._lines)

    def _comment_end(self, opener: int, text: str) -> int:
        if "<!--" not in text or not _opens_comment(_CODE_SPAN.sub("", text)):
            return opener + 1
        # In the middle of a line, "<!--" may be a task's subject, and a later "-->" an arrow.
        certain = text.startswith("<!--")
        for number in range(opener + 1, len(self._lines)):
            line = self._lines[number].rstrip()
            if not certain and "<!--" in line:
                break
            if "-->" in line and not _opens_comment(line):
                return number + 1 if certain or line.endswith("-->") else opener + 1
        return len(self._lines) if certain else opener + 1


def _opens_comment(line: str) -> bool:
    return line.rfind("<!--") > line.rfind("-->")

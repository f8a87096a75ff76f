"""The boxes and headings of a Markdown file, line by line.

A CommonMark parser would hide a box that is indented too far as code. People mean it as a task.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Final

from msgspec import Struct

from ralph_supervisor.text import BOM

DEEPEST: Final = 32  # each box's detail repeats its children's, so depth must not be endless
_LEVELS: Final = 7
_LONGEST: Final = 300  # of a line's start, where a box is looked for
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Pasted text may start with a zero-width space or a terminal's colour code.
_MARGIN = re.compile(rf"{BOM}?((?:> ?)*)([\s>]*)(?:\u200b|\x1b\[[0-9;]*m)*")
_BULLETS = re.compile(r"(?:(?:[-*+]|[0-9]{1,9}[.)])\s+)+")
_MARK = r"\[(?P<mark>[xX_\W])\](?P<star>\\?\*)?\s+(?=\S)"
_BOX = re.compile(_MARK)
_HEADING_BOX = re.compile(rf"(?:(?:[^\W\d]+\s+)?[^\s\d]*\d\S*\s+(?:[-–—]\s+)?|\w[.)]\s+)?{_MARK}")
# An open box after at most two words, or anywhere in a heading or a table; or a drawn one.
_LOOKALIKE = re.compile(
    r"(?:[#|].*|(?:\S+\s+){0,2}\S*?)(?<![\w\]])\\?[\[［【]\s+\\?[\]］】](?!\()"
    r"|[\W\d_]*(?:\[\](?!\()|[☐□⬜]|\[[~>/]\])"
)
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
    indent: int  # below zero for a heading: see `depth_of`
    mark_at: int
    title: str
    parent: int | None  # the line of the box that it is under
    section: int  # index of its heading
    required: bool
    notes: list[str]  # its own lines outside fences and comments, without margin and bullets


class Outline(Struct, frozen=True):
    lines: list[str]  # with their line ends
    boxes: list[Box]
    headings: list[Heading]  # the first stands for the top of the file
    unread: list[int]  # the lines that look like an open box, and are not read as one


@lru_cache(maxsize=2)
def outline_of(text: str, optional: frozenset[str]) -> Outline:
    return _Scanner(_LINE.findall(text), optional).scan()


def heading_name(title: str) -> str:
    return " ".join(title.casefold().split())


def depth_of(line: str) -> int:
    """A box holds the deeper ones after it, and any heading is less deep than a list item."""
    hashes = _HEADING.match(line.lstrip(" "))
    return len(hashes[1]) - _LEVELS if hashes else len(line) - len(line.lstrip(" \t"))


def _split(line: str) -> tuple[bool, int, int]:
    """Whether the line is quoted, how far it is indented, and where its text starts."""
    margin = _MARGIN.match(line)
    assert margin
    return bool(margin[1]), len(margin[2].replace("\u3000", "  ").expandtabs(4)), margin.end()


class _Scanner:
    def __init__(self, lines: list[str], optional: frozenset[str]) -> None:
        self._outline = Outline(lines, [], [Heading(-1, 0, "")], [])
        self._lines, self._optional = lines, optional
        self._open: list[Box] = []
        self._headed: list[Box] = []  # the boxes in headings whose sections go on
        self._above = [0]  # the indexes of the other headings whose sections go on
        self._starred: set[int] = set()  # the lines of boxes with a star, and of those under them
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
        boxes = self._outline.boxes
        if bullets and (box := _BOX.match(text)):
            self._open.append(self._add_box(number, indent, start, box))
        elif not boxes or boxes[-1].line != number:
            self._add_note(number, text)
        end = self._fence_end(number, text, indent, quoted) or self._comment_end(number, text)
        for each in () if _RULE.fullmatch(text) and not self._open else self._headed + self._open:
            each.end = end
        return end

    def _add_note(self, number: int, text: str) -> None:
        if holders := self._open or ([] if _RULE.fullmatch(text) else self._headed):
            holders[-1].notes.append(text if self._open else text.lstrip("# "))
        prose = _CODE_SPAN.sub("", text[:_LONGEST]).partition("<!--")[0]
        is_key = "[x]" in prose.lower() and prose[0] != "|"
        if _LOOKALIKE.match(prose) and not is_key:
            # A box with no text is no task, unless the text has slipped to the next line.
            following = "".join(self._lines[number + 1 : number + 2])
            if re.search(r"[^\W\d]", text) or re.match(r"\s+\w", following):
                self._note_unread([number])

    def _note_unread(self, numbers: Iterable[int]) -> None:
        if not self._outline.headings[-1].optional_level:
            self._outline.unread.extend(numbers)

    def _never_closed(self, opener: int) -> int:
        """The rest of the file is in a fence or a comment, which is seldom what was meant."""
        rest = range(opener + 1, len(self._lines))
        self._note_unread(n for n in rest if _LOOKALIKE.match(self._lines[n][:_LONGEST].strip()))
        return len(self._lines)

    def _inside(self, indent: int) -> bool:
        return bool(self._open) and indent >= self._open[0].indent + 2

    def _close(self, indent: int) -> None:
        while self._open and (indent < self._open[-1].indent + 2 or len(self._open) > DEEPEST):
            self._open.pop()

    def _add_box(self, number: int, indent: int, start: int, found: re.Match[str]) -> Box:
        """`found` is a match on the line's text from `start` on."""
        holders = self._open or self._headed
        parent = holders[-1].line if holders else None
        if found["star"] or parent in self._starred:
            self._starred.add(number)
        required = number not in self._starred and not self._outline.headings[-1].optional_level
        mark_at, title = start + found.start("mark"), found.string[found.end() :]
        box = Box(number, number + 1, indent, mark_at, title, parent, self._above[-1], required, [])
        self._outline.boxes.append(box)
        return box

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
        headings = self._outline.headings
        headings.append(Heading(number, level, title, optional_level))
        self._open.clear()
        self._headed = [box for box in self._headed if box.indent < level - _LEVELS]
        self._above = [index for index in self._above if headings[index].level < level]
        if box := _HEADING_BOX.match(title):
            start = self._lines[number].index(title)
            self._headed.append(self._add_box(number, level - _LEVELS, start, box))
        else:
            self._above.append(len(headings) - 1)

    def _leave_quote(self, number: int, outside: Heading) -> None:
        """A heading in a block quote holds only to the end of the quote."""
        resumed = Heading(number, outside.level, outside.title, outside.optional_level)
        self._above.append(len(self._outline.headings))
        self._outline.headings.append(resumed)
        self._headed = [box for box in self._headed if box.line <= outside.line]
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
        return self._never_closed(opener)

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
        return self._never_closed(opener) if certain else opener + 1


def _opens_comment(line: str) -> bool:
    return line.rfind("<!--") > line.rfind("-->")

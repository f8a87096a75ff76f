"""A Word document as Markdown: its headings, lists, tables and text, in reading order.

This reads the XML itself, as python-docx skips content controls (where checkboxes are) and tracked
insertions, and unpacks every part whatever its size.
"""

import re
from collections.abc import Iterator
from io import BytesIO
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from ralph_supervisor.errors import RalphError

_MAX_XML_BYTES = 50_000_000
_UNSEEN = ("pPr", "del", "moveFrom", "Fallback")  # formatting, tracked deletions, second copies
_CHARACTERS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def word_lines(file: BytesIO) -> Iterator[str]:
    with ZipFile(file) as archive:
        body, styles = _part(archive, "document"), _part(archive, "styles")
    return _Reader(styles).blocks(body)


def _part(archive: ZipFile, name: str) -> Element:
    for entry in archive.infolist():
        if re.fullmatch(rf"word/{name}\d*\.xml", entry.filename):
            if entry.file_size > _MAX_XML_BYTES:
                raise RalphError("unpacks to more than the limit of 50 MB. Save it as text.")
            with archive.open(entry) as part:
                return fromstring(part.read(entry.file_size))  # No more, even if the size lies.
    return Element(name)


class _Reader:
    def __init__(self, styles: Element) -> None:
        self._styles = {_attribute(style, "styleId"): style for style in styles}

    def blocks(self, parent: Element) -> Iterator[str]:
        for element in _within(parent, "p", "tbl"):
            if _name(element) == "tbl":
                yield from self._table(element)
            elif text := _text(element).strip():
                yield self._paragraph(element, text)

    def _paragraph(self, paragraph: Element, text: str) -> str:
        style = self._styles.get(_value(paragraph, "pPr/pStyle"), Element("style"))
        name = _value(style, "name").lower()  # Built-in names are English in every language.
        outline = _value(paragraph, "pPr/outlineLvl") or _value(style, "pPr/outlineLvl")
        if heading := re.fullmatch(r"heading (\d)|title", name):
            outline = str(int(heading[1] or 1) - 1)
        if outline and outline != "9":  # 9 is body text
            return f"\n{'#' * min(int(outline) + 1, 6)} {' '.join(text.split())}\n"
        numbering = _value(paragraph, "pPr/numPr/numId") or _value(style, "pPr/numPr/numId")
        if numbering in ("", "0"):
            return f"\n{text}\n"
        by_style = re.fullmatch(r"list \w+ (\d)", name)
        depth = int(by_style[1]) - 1 if by_style else int(_value(paragraph, "pPr/numPr/ilvl") or 0)
        indent, bullet = "    " * min(depth, 8), "1." if "number" in name else "-"
        return f"{indent}{bullet} " + text.replace("\n", f"\n{indent}   ")

    def _table(self, table: Element) -> Iterator[str]:
        yield ""
        for number, row in enumerate(_within(table, "tr")):
            cells = list(_within(row, "tc"))
            if len(cells) == 1:  # a frame around ordinary text
                yield from self.blocks(cells[0])
                continue
            yield f"| {' | '.join(map(_cell, cells))} |"
            if number == 0:
                yield "|" + " --- |" * len(cells)
        yield ""


def _cell(cell: Element) -> str:
    lines = (line.strip() for part in _within(cell, "p") for line in _text(part).split("\n"))
    return "<br>".join(filter(None, lines)).replace("|", r"\|")


def _text(paragraph: Element) -> str:
    pieces = _within(paragraph, "t", "p", *_CHARACTERS)
    return "".join(
        f"\n{_text(piece)}\n"  # a text box
        if _name(piece) == "p"
        else _CHARACTERS.get(_name(piece), piece.text or "")
        for piece in pieces
    )


def _within(parent: Element, *names: str) -> Iterator[Element]:
    """The outermost visible elements with one of the names."""
    for child in parent:
        if _name(child) in names:
            yield child
        elif _name(child) not in _UNSEEN:
            yield from _within(child, *names)


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _value(parent: Element, path: str) -> str:
    element = parent.find("/".join(f"{{*}}{step}" for step in path.split("/")))
    return "" if element is None else _attribute(element, "val")


def _attribute(element: Element, name: str) -> str:
    return element.get(element.tag.removesuffix(_name(element)) + name, "")

"""Scrolling text of which only the rows in sight are drawn, so that its length costs nothing."""

from collections.abc import Iterable
from typing import NamedTuple

from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual


class Passage(NamedTuple):
    body: Content
    margin: Content = Content()  # beside the first row
    ruled: bool = False  # and beside the others too


class Scroller(ScrollView, can_focus=True):
    ALLOW_SELECT = False

    def row(self, index: int, width: int) -> Content:
        raise NotImplementedError

    @property
    def width(self) -> int:
        return max(self.scrollable_content_region.width, 1)

    def set_length(self, rows: int) -> None:
        self.virtual_size = Size(0, rows)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.width
        if index >= self.virtual_size.height:
            return Strip.blank(width, self.rich_style)
        row = self.row(index, width).truncate(width, ellipsis=True, pad=True)
        return Visual.to_strips(self, row, width, 1, self.visual_style)[0]


class Prose(Scroller):
    """Passages, wrapped to the width at hand."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Content] = []

    def passages(self) -> Iterable[Passage]:
        raise NotImplementedError

    def row(self, index: int, width: int) -> Content:
        return self._rows[index]

    def on_resize(self) -> None:
        self.rewrap()

    def rewrap(self) -> None:
        self._rows = []
        self.extend(self.passages())

    def extend(self, passages: Iterable[Passage]) -> None:
        if self.size.width:  # or else it is hidden, and wraps when it gets a size
            self._rows += [row for passage in passages for row in _rows(passage, self.width)]
        self.set_length(len(self._rows))


def _rows(passage: Passage, width: int) -> Iterable[Content]:
    margin, room = passage.margin, max(width - passage.margin.cell_length, 10)
    for text in passage.body.split(allow_blank=True):
        for row in [text] if text.cell_length <= room else text.wrap(room):
            yield margin + row
            margin = margin if passage.ruled else Content.blank(margin.cell_length)

"""A few rows of facts about the run."""

from collections.abc import Iterable

from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from ralph_supervisor.dashboard.looks import toned
from ralph_supervisor.views.board import RunBoard

LABEL_WIDTH = 8


class Panel(Widget):
    board: reactive[RunBoard | None] = reactive(None)

    def rows(self, board: RunBoard, width: int) -> Iterable[Content]:
        raise NotImplementedError

    def render(self) -> Content:
        return Content("\n").join(self.rows(self.board, self.size.width) if self.board else ())


def labelled(label: str, *parts: Content | str) -> Content:
    return Content.assemble(toned(f"{label:<{LABEL_WIDTH}}", "quiet"), *parts)

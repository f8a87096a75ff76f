"""The morning's status, where the activity is while a run goes on."""

from collections.abc import Iterator

from textual.reactive import var

from ralph_supervisor.dashboard.looks import toned
from ralph_supervisor.dashboard.scroller import Passage, Prose
from ralph_supervisor.views.board import Board, IdleBoard
from ralph_supervisor.views.status import LABEL_WIDTH, body, idle_body

_LABELS = {"Notice": "warn", "Parked": "bad", "Refused": "warn", "Flagged": "warn", "Next": "busy"}


class Summary(Prose):
    BORDER_TITLE = "Summary"
    board: var[Board | None] = var(None)

    def watch_board(self) -> None:
        self.rewrap()

    def passages(self) -> Iterator[Passage]:
        if self.board is None:
            return
        width = max(self.width, 2 * LABEL_WIDTH)
        if isinstance(self.board, IdleBoard):
            lines = idle_body(self.board.idle, width)
        else:
            lines = body(self.board.overview, self.board.results, width, self.size.height)
        for number, text in enumerate(lines, start=1):
            label, rest = text[:LABEL_WIDTH], text[LABEL_WIDTH:]
            tones = ("busy", "strong") if number == len(lines) else ()
            yield Passage(toned(rest, *tones), toned(label, _LABELS.get(label.strip(), "quiet")))

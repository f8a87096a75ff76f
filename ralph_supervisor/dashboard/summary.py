"""The morning's status, where the activity is while a run goes on."""

from collections.abc import Iterator

from msgspec.structs import replace
from textual.reactive import var

from ralph_supervisor.dashboard.looks import line, toned
from ralph_supervisor.dashboard.scroller import Passage, Prose
from ralph_supervisor.views.board import Board, IdleBoard
from ralph_supervisor.views.status import LABEL_WIDTH, body, idle_body

_HEIGHT = 60  # it scrolls, so it can tell more than one screen holds
_LABELS = dict.fromkeys(("Deliver", "Notice", "Refused", "Flagged"), "warn")
_LABELS |= {"Parked": "bad", "Next": "busy"}


class Summary(Prose):
    BORDER_TITLE = "Summary"
    board: var[Board | None] = var(None)

    def watch_board(self) -> None:
        self.rewrap()

    def passages(self) -> Iterator[Passage]:
        lines = self._lines(max(self.width, 2 * LABEL_WIDTH))
        # The command to run next stays in sight.
        below_the_fold = len(lines) > self.size.height
        self.border_subtitle = line(f"Next: {lines[-1]}") if lines and below_the_fold else ""
        for number, text in enumerate(lines, start=1):
            label, rest = text[:LABEL_WIDTH], text[LABEL_WIDTH:]
            tones = ("busy", "strong") if number == len(lines) else ()
            yield Passage(toned(rest, *tones), toned(label, _LABELS.get(label.strip(), "quiet")))

    def _lines(self, width: int) -> list[str]:
        if isinstance(self.board, IdleBoard):
            return idle_body(self.board.idle, width)
        if not self.board:
            return []
        # The tasks' proofs take only spare room, so that what needs a person stays in sight.
        overview, results = self.board.overview, self.board.results
        bare = body(overview, replace(results, last_accepted=[]), width, _HEIGHT)
        return (
            body(overview, results, width, self.size.height)
            if len(bare) < self.size.height
            else bare
        )

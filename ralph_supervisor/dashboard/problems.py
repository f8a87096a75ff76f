"""The run's latest errors."""

from collections.abc import Iterator

from textual.content import Content

from ralph_supervisor.dashboard.looks import line, toned
from ralph_supervisor.dashboard.panel import Panel
from ralph_supervisor.views.board import RunBoard
from ralph_supervisor.views.wording import clock


class Problems(Panel):
    BORDER_TITLE = "Recent errors"

    def rows(self, board: RunBoard, width: int) -> Iterator[Content]:
        problems = board.overview.run.problems
        for problem in reversed(problems):
            yield toned(f"{clock(problem.at, board.overview.now)} ", "warn") + line(problem.message)
        if not problems:
            yield toned("None", "quiet")

"""Whether the run is getting anywhere, and at what price."""

from collections.abc import Iterator

from textual.content import Content

from ralph_supervisor.core.rails.breaker import Breaker, Closed, HalfOpen
from ralph_supervisor.core.records import Run
from ralph_supervisor.dashboard.looks import WIDE, line, sparkline, toned
from ralph_supervisor.dashboard.panel import Panel, labelled
from ralph_supervisor.text import counted
from ralph_supervisor.views import account
from ralph_supervisor.views.board import RunBoard
from ralph_supervisor.views.wording import clock, dollars


class Health(Panel):
    BORDER_TITLE = "Health"

    def rows(self, board: RunBoard, width: int) -> Iterator[Content]:
        run = board.overview.run
        yield _cost(board, width)
        yield labelled("Checks", _checks(run))
        yield labelled("Breaker", _breaker(board.overview.breaker))
        if self.app.size.width >= WIDE:
            yield labelled("Time", line(account.time_spent(run)))
        elif run.problems:
            at = clock(run.problems[-1].at, board.overview.now)
            yield labelled("Error", toned(f"{at} ", "warn"), line(run.problems[-1].message))
        else:
            yield labelled("Errors", toned("none", "quiet"))


def _cost(board: RunBoard, width: int) -> Content:
    run = board.overview.run
    if not run.cost_usd:
        return labelled("Cost", toned("none reported", "quiet"))
    cap = f" of {dollars(run.caps.cost_usd)} " if run.caps.cost_usd else " "
    words = labelled("Cost", toned(dollars(run.cost_usd), "strong"), toned(cap, "quiet"))
    return words + sparkline(board.costs, width - words.cell_length)


def _checks(run: Run) -> Content:
    if any(result.failing for result in run.checks):
        return line(f"✗ {account.checks(run)}", "bad")
    if any(result.present for result in run.checks):
        return toned("✓ ", "good") + line(account.checks(run))
    return toned("none: work is unverified", "warn")


def _breaker(breaker: Breaker) -> Content:
    if not isinstance(breaker, Closed):
        tone = "warn" if isinstance(breaker, HalfOpen) else "bad"
        return Content.assemble(
            toned(account.breaker_word(breaker), tone, "strong"), " ", line(breaker.reason)
        )
    idle = f" {counted(breaker.idle, 'call')} without progress" if breaker.idle else ""
    return toned(account.breaker_word(breaker), "good") + toned(idle, "warn")

"""The head of the dashboard: the state, what each agent is on, and how far the plan has come."""

from collections.abc import Iterator

from textual.content import Content
from textual.geometry import Size
from textual.reactive import reactive
from textual.widget import Widget

from ralph_supervisor.core.records import Assignment, Run, Running
from ralph_supervisor.dashboard.looks import MARKS, bar, line, spread, toned
from ralph_supervisor.plans.model import Summary
from ralph_supervisor.text import counted, duration
from ralph_supervisor.views import account
from ralph_supervisor.views.board import Board, IdleBoard, RunBoard
from ralph_supervisor.views.overview import Overview
from ralph_supervisor.views.wording import wrapped

_TONES = {"running": "busy", "completed": "good", "halted": "bad", "crashed": "bad"}
_ROWS_PER_AGENT = 6  # of the screen; agents beyond that share are summed up


class Banner(Widget):
    board: reactive[Board | None] = reactive(None, layout=True)

    def __init__(self) -> None:
        super().__init__()
        self.context_sizes: dict[int, int] = {}  # tokens, by agent

    def render(self) -> Content:
        return Content("\n").join(self._rows(self.size.width))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(list(self._rows(width)))

    def _rows(self, width: int) -> Iterator[Content]:
        if isinstance(self.board, IdleBoard):
            idle = self.board.idle
            yield _title("idle", "", idle.root.name, idle.plan_file)
            yield toned("Ralph has not run here yet. A run shows up here as soon as it starts.")
            yield _progress(idle.tasks, 0, "", width)
        elif self.board:
            overview, run = self.board.overview, self.board.overview.run
            tone = _TONES.get(overview.status, "warn")
            title = _title(
                overview.status,
                tone,
                overview.root.name,
                f"{run.plan_file} · {account.worker(run)}",
            )
            age = toned(f" run {run.id} · {duration(overview.seconds)}", "quiet")
            yield spread(title, age, width)
            yield from self._doing(overview, width)
            yield _progress(run.tasks, self.board.results.parked, _outlook(self.board), width)
            if overview.evidence or run.reviews or run.flaky:
                yield spread(_evidence(overview.evidence), _extras(run), width)

    def _doing(self, overview: Overview, width: int) -> Iterator[Content]:
        working = sorted(overview.run.assignments.items()) if overview.live else []
        if overview.run.pending or not (working and isinstance(overview.run.phase, Running)):
            yield from (toned(row, "strong") for row in wrapped(account.answer(overview), width, 3))
        most = max(self.app.size.height // _ROWS_PER_AGENT, 1)
        for agent, work in working[:most]:
            mark = toned(f"▶ {agent} " if working[-1][0] > 1 else "▶ ", "busy")
            effort = toned(self._effort(agent, work, overview), "quiet")
            yield spread(mark + line(work.title, "strong"), effort, width)
        if len(working) > most:
            yield toned(f"  and {len(working) - most} more", "quiet")

    def _effort(self, agent: int, work: Assignment, overview: Overview) -> str:
        facts = [f" attempt {work.attempt}", duration((overview.now - work.since).total_seconds())]
        if tokens := self.context_sizes.get(agent):
            facts.append(f"context {max(tokens / 1000, 1):.0f}k")
        return " · ".join(facts)


def _title(status: str, tone: str, name: str, whereabouts: str) -> Content:
    pill = toned(f" {account.status_word(status).upper()} ", tone, "strong").stylize("reverse")
    return Content(" ").join([pill, line(name, "strong"), line(whereabouts, "quiet")])


def _progress(tasks: Summary, parked: int, outlook: str, width: int) -> Content:
    if not tasks.total:
        return toned("No tasks in the plan", "quiet")
    required = tasks.done + tasks.open_required
    words = Content.assemble(
        toned(f" {tasks.done:,} of {tasks.total:,} done", "strong"),
        toned(f" · {parked:,} parked" if parked else "", "bad"),
        toned(f" · {tasks.total - required:,} optional" if tasks.total > required else "", "quiet"),
        toned(f" · {outlook}" if outlook else "", "quiet"),
    )
    stuck = min(parked, tasks.open_required)
    shares = (tasks.done / max(required, 1), "good"), (stuck / max(required, 1), "bad")
    return bar(max(width - words.cell_length, 5), *shares) + words


def _evidence(counts: dict[str, int]) -> Content:
    return Content("   ").join(
        toned(f"{MARKS[level][0]} ", MARKS[level][1]) + toned(f"{number:,} {level}", "strong")
        for level, number in counts.items()
    )


def _extras(run: Run) -> Content:
    counts = ((len(run.flaky), "flaky test", "warn"), (run.reviews, "review", "quiet"))
    return Content("  ").join(toned(counted(n, noun), tone) for n, noun, tone in counts if n)


def _outlook(board: RunBoard) -> str:
    if board.overview.plan_changed:
        return "the plan has changed since"
    if board.seconds_left is None:
        return ""
    minutes = max(round(board.seconds_left / 60), 1)
    return f"about {duration(minutes * 60).removesuffix(' 00s')} left"

"""The main screen: where each widget stands, and which part of the board it gets."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from ralph_supervisor.dashboard.banner import Banner
from ralph_supervisor.dashboard.feed import Feed
from ralph_supervisor.dashboard.health import Health
from ralph_supervisor.dashboard.help import Help
from ralph_supervisor.dashboard.key_bar import KeyBar
from ralph_supervisor.dashboard.limits import Limits
from ralph_supervisor.dashboard.looks import TONES, WIDE
from ralph_supervisor.dashboard.plan_list import PlanList
from ralph_supervisor.dashboard.problems import Problems
from ralph_supervisor.dashboard.steering import Steering
from ralph_supervisor.dashboard.summary import Summary
from ralph_supervisor.dashboard.task_pane import TaskPane
from ralph_supervisor.dashboard.task_screen import TaskScreen
from ralph_supervisor.project import Project
from ralph_supervisor.views.board import Board, RunBoard


class BoardScreen(Steering):
    COMPONENT_CLASSES: ClassVar[set[str]] = TONES
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (32, "-high")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "switch_view", show=False),
        Binding("question_mark", "help", "Help"),
        Binding("q", "app.quit", "Detach"),
    ]

    def __init__(self, project: Project, board: Board) -> None:
        super().__init__(project)
        self.banner, self.plan, self.feed, self.summary = Banner(), PlanList(), Feed(), Summary()
        self._task_pane = TaskPane(project)
        self._panels = (Limits(), Health(), Problems())
        self._board = board
        self._note_liveness(board)
        self.set_class(self.live_run is None, "-summary")

    def compose(self) -> ComposeResult:
        yield self.banner
        yield Horizontal(self.plan, self.feed, self.summary, self._task_pane, id="panes")
        yield Horizontal(*self._panels, id="panels")
        yield KeyBar()

    def on_mount(self) -> None:
        self.show(self._board)

    def show(self, board: Board) -> None:
        was_live = self.live_run is not None
        self._note_liveness(board)
        if was_live != (self.live_run is not None):
            self.set_class(was_live, "-summary")
            self.refresh_bindings()
        self.plan.show(board.entries)
        self.on_plan_list_moved()
        self.show_time(board)

    def show_time(self, board: Board) -> None:
        """What counts up or down by the second."""
        self.banner.board = self.summary.board = board
        for panel in self._panels:
            panel.board = board if isinstance(board, RunBoard) else None

    def selected_key(self) -> str | None:
        return self.plan.selected.task.key if self.plan.selected else None

    def on_plan_list_moved(self) -> None:
        self._task_pane.show(self.plan.selected.task if self.plan.selected else None)

    def on_plan_list_opened(self, message: PlanList.Opened) -> None:
        self.app.push_screen(TaskScreen(self.project, message.entry.task))

    def action_switch_view(self) -> None:
        self.toggle_class("-summary")

    def action_help(self) -> None:
        self.app.push_screen(Help())

    def _note_liveness(self, board: Board) -> None:
        overview = board.overview if isinstance(board, RunBoard) else None
        self.live_run = overview.run if overview and overview.live else None
        self.set_class(overview is None, "-idle")

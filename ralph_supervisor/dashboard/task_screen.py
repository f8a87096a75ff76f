"""A task on the whole screen."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from ralph_supervisor.dashboard.key_bar import KeyBar
from ralph_supervisor.dashboard.looks import TONES
from ralph_supervisor.dashboard.task_pane import TaskPane
from ralph_supervisor.plans.model import Task
from ralph_supervisor.project import Project


class TaskScreen(Screen[None]):
    COMPONENT_CLASSES: ClassVar[set[str]] = TONES
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,q", "dismiss", "Back")]

    def __init__(self, project: Project, task: Task) -> None:
        super().__init__()
        self._pane = TaskPane(project, task)

    def compose(self) -> ComposeResult:
        yield self._pane
        yield KeyBar()

"""A question that one key answers."""

from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from ralph_supervisor.dashboard.looks import TONES, line, toned

T = TypeVar("T")


class Choice(ModalScreen[T], Generic[T]):
    COMPONENT_CLASSES: ClassVar[set[str]] = TONES

    def __init__(self, question: str, answers: dict[str, tuple[str, T]]) -> None:
        """`answers` holds, by key, what each says and what it stands for."""
        super().__init__()
        self._question, self._answers = question, answers

    def compose(self) -> ComposeResult:
        words = {key: words for key, (words, _) in self._answers.items()} | {"esc": "Never mind"}
        rows = [toned(f"{key:>5}  ", "busy", "strong") + toned(words[key]) for key in words]
        question = line(self._question, "strong")
        yield Static(Content("\n").join([question, Content(), *rows]), classes="dialog")

    def on_key(self, event: events.Key) -> None:
        event.stop()  # or the screen behind would take the answer for a key of its own
        if event.key in self._answers:
            self.dismiss(self._answers[event.key][1])
        elif event.key in ("escape", "q"):
            self.dismiss()

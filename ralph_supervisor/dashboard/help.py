"""What the keys do and what the marks mean."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from ralph_supervisor.dashboard.looks import MARKS, TONES, toned

_KEYS = {
    "p  r": "Pause after this call; resume, or try now in a wait",
    "s": "Stop the run, after this call or at once",
    "x": "Skip: park the task that is being worked on",
    "a": "Allow a refused command from the next call on",
    "m  M": "Say something in the next prompt; in every prompt",
    "↑ ↓ enter": "Choose a task; see its record, checks and diff",
    "esc": "Let the cursor follow the work again",
    "tab": "Go to the next pane, to scroll it",
    "v": "View the summary or the activity",
    "t": "Light or dark theme",
    "q": "Detach: the run goes on. So does Ctrl+B, then D",
}


class Help(ModalScreen[None]):
    COMPONENT_CLASSES: ClassVar[set[str]] = TONES
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,enter,question_mark", "dismiss")]

    def compose(self) -> ComposeResult:
        keys = [toned(f"{key:>9}  ", "busy", "strong") + words for key, words in _KEYS.items()]
        marks = [toned(f"{mark} ", tone) + f"{words:<30}" for mark, tone, words in MARKS.values()]
        pairs = [Content.assemble(*marks[at : at + 2]).rstrip() for at in range(0, len(marks), 2)]
        with VerticalScroll(classes="dialog"):
            yield Static(Content("\n").join([*keys, Content(), *pairs]))

"""The plan, with each task's mark. The cursor follows the work until a person moves it."""

from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region
from textual.message import Message

from ralph_supervisor.dashboard.looks import MARKS, line, toned
from ralph_supervisor.dashboard.scroller import Scroller
from ralph_supervisor.views.board import Entry

_ALL = 10**9
_DEEPEST = 6
_WORTH_A_LOOK = ("current", "parked", "flagged", "open")
_TITLE_TONES = {"current": "strong", "done": "quiet", "optional": "quiet", "cancelled": "quiet"}


class PlanList(Scroller):
    BORDER_TITLE = "Plan"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", f"move({-_ALL})", show=False),
        Binding("end", f"move({_ALL})", show=False),
        Binding("escape", "follow", show=False),
        Binding("enter", "open", "Task"),
    ]

    class Moved(Message):
        pass

    @dataclass
    class Opened(Message):
        entry: Entry

    def __init__(self) -> None:
        super().__init__()
        self._entries: list[Entry] = []
        self._rows: list[int | str] = []  # the number of an entry, or a heading
        self._row_of: list[int] = []
        self._cursor, self._following = 0, True

    @property
    def selected(self) -> Entry | None:
        return self._entries[self._cursor] if self._entries else None

    def show(self, entries: list[Entry]) -> None:
        if entries == self._entries:
            return
        key = self.selected and self.selected.task.key
        self._entries, self._rows, self._row_of = entries, [], []
        heading = ""
        for number, entry in enumerate(entries):
            if entry.task.heading != heading:
                self._rows.append(heading := entry.task.heading)
            self._row_of.append(len(self._rows))
            self._rows.append(number)
        self.set_length(len(self._rows))
        if self._following:
            self.action_follow()
        else:
            same = (number for number, entry in enumerate(entries) if entry.task.key == key)
            self._place(next(same, self._cursor))

    def row(self, index: int, width: int) -> Content:
        number = self._rows[index]
        if isinstance(number, str):
            return line(number, "quiet", "strong")
        task, state, depth = self._entries[number]
        mark, tone, _ = MARKS[state]
        row = toned(f"{'  ' * min(depth, _DEEPEST)}{mark} ", tone)
        row += line(task.name, _TITLE_TONES.get(state, ""))
        row = row.truncate(width, ellipsis=True, pad=True)
        return row.stylize_before(".cursor") if number == self._cursor else row

    def on_resize(self) -> None:
        self._reveal()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        rows = self._rows[self.scroll_offset.y + offset.y :][:1] if offset else []
        if rows and isinstance(rows[0], int):
            self.action_move(rows[0] - self._cursor)
            if event.chain == 2:
                self.action_open()

    def action_move(self, steps: int) -> None:
        self._following = False
        self._place(self._cursor + steps)
        self._reveal()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.size.height)

    def action_follow(self) -> None:
        self._following = True
        states = [entry.state for entry in self._entries]
        wanted = (states.index(state) for state in _WORTH_A_LOOK if state in states)
        self._place(next(wanted, 0))
        self.call_after_refresh(self._reveal)

    def action_open(self) -> None:
        if self.selected:
            self.post_message(self.Opened(self.selected))

    def _place(self, cursor: int) -> None:
        self._cursor = max(min(cursor, len(self._entries) - 1), 0)
        self.refresh()
        self.post_message(self.Moved())

    def _reveal(self) -> None:
        if self._entries:
            around = Region(0, max(self._row_of[self._cursor] - 2, 0), 1, 5)
            self.scroll_to_region(around, animate=False, immediate=True, x_axis=False)

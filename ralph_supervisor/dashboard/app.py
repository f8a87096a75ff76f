"""The dashboard: follows whichever run the project has, and changes nothing itself."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.reactive import Reactive

from ralph_supervisor.control.client import watch
from ralph_supervisor.control.protocol import Activity, Changed, Context, Update
from ralph_supervisor.dashboard.board_screen import BoardScreen
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.text import plain
from ralph_supervisor.views.board import RunBoard, read_board, signs_of_change

DARK, LIGHT = "tokyo-night", "catppuccin-latte"
_LOOK_SECONDS = 1.0  # between looks for a run, while none answers
_REST_SECONDS = 0.1  # between readings of the store, however fast the news comes
_STALE_SECONDS = 60  # calls drop out of the hourly count without any news
_AFTER_CTRL_B = {"d": "quit", "D": "quit", "left": "focus_previous", "right": "focus_next"}


class Dashboard(App[None]):
    CSS_PATH = "dashboard.tcss"
    TITLE = "Ralph"
    ENABLE_COMMAND_PALETTE = False
    theme = Reactive(os.environ.get("TEXTUAL_THEME", DARK))
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("t", "switch_theme", show=False),
    ]

    def __init__(
        self, project: Project, now: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        super().__init__()
        self._project, self._now = project, now
        self.board = read_board(project, now())
        self._main = BoardScreen(project, self.board)
        self._news = asyncio.Event()
        self._complaint = self._last_key = ""

    def get_default_screen(self) -> BoardScreen:
        return self._main

    def on_ready(self) -> None:
        self.run_worker(self._follow())
        self.run_worker(self._keep_reading())
        self.set_interval(1, self._tick)

    async def on_event(self, event: events.Event) -> None:
        """Ctrl+B and the key after it do what they do in tmux."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            before, self._last_key = self._last_key, event.key
            if before == "ctrl+b" and event.key in _AFTER_CTRL_B:
                await self.run_action(_AFTER_CTRL_B[event.key])
                return
        await super().on_event(event)

    def action_switch_theme(self) -> None:
        self.theme = LIGHT if self.current_theme.dark else DARK

    async def _follow(self) -> None:
        """Listen to the run. Without one, or with one on another machine, look for changes."""
        seen = None
        while True:
            try:
                await self._listen()
                if seen != (seen := signs_of_change(self._project, self.board)):
                    self._news.set()
            except (RalphError, OSError) as error:
                self._complain(error)
                self._news.set()
            await asyncio.sleep(_LOOK_SECONDS)

    async def _listen(self) -> None:
        heard = False
        async for update in watch(self._project):
            if not heard:  # the run begins by repeating its recent activity
                self._main.feed.clear()
                self._main.banner.context_sizes.clear()
                self._news.set()
            heard = True
            self.hear(update)

    def hear(self, update: Update) -> None:
        match update:
            case Changed():
                self._news.set()
            case Activity():
                self._main.feed.add(update)
            case Context(agent, tokens):
                self._main.banner.context_sizes[agent] = tokens
                self._main.banner.refresh()

    async def _keep_reading(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _STALE_SECONDS)
            self._news.clear()
            try:
                self.board = await asyncio.to_thread(read_board, self._project, self._now())
                self._main.show(self.board)
            except (RalphError, OSError) as error:
                self._complain(error)
            await asyncio.sleep(_REST_SECONDS)

    def _tick(self) -> None:
        if isinstance(self.board, RunBoard) and self.board.overview.live:
            self._main.show_time(self.board.at(self._now()))

    def _complain(self, error: Exception) -> None:
        if self._complaint != str(error):
            self._complaint = str(error)
            self.notify(plain(self._complaint), severity="error", markup=False, timeout=30)

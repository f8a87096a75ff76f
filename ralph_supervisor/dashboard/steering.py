"""The keys that give the live run an order. The dashboard only asks; the run decides."""

import asyncio
from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.screen import Screen

from ralph_supervisor.control.client import send
from ralph_supervisor.control.protocol import Allow, Order, Pause, Reply, Resume, Say, Skip, Stop
from ralph_supervisor.core.records import Run
from ralph_supervisor.dashboard.choice import Choice
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.text import plain

_ORDERS = ("pause", "resume", "stop", "skip", "allow", "say")


class Steering(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "pause", "Pause"),
        Binding("r", "resume", "Resume"),
        Binding("s", "stop", "Stop"),
        Binding("x", "skip", "Skip"),
        Binding("a", "allow", "Allow"),
        Binding("m", "say(False)", "Say"),
        Binding("M", "say(True)", show=False),
    ]

    def __init__(self, project: Project) -> None:
        super().__init__()
        self.project = project
        self.live_run: Run | None = None

    def selected_key(self) -> str | None:
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.live_run is not None or action not in _ORDERS

    def action_pause(self) -> None:
        self._give(Pause())

    def action_resume(self) -> None:
        self._give(Resume())

    def action_stop(self) -> None:
        answers = {"s": ("After this call", Stop()), "n": ("Now, ending the call", Stop(now=True))}
        self.app.push_screen(Choice("Stop the run?", answers), self._give)

    def action_skip(self) -> None:
        working = list(self.live_run.assignments.values()) if self.live_run else []
        if not working:
            self.notify("No task is being worked on.", severity="warning")
            return
        work = next((work for work in working if work.task == self.selected_key()), working[0])
        answers = {"x": ("Park it, and go on to the next", Skip(work.task))}
        self.app.push_screen(Choice(f"Skip “{work.title}”?", answers), self._give)

    def action_allow(self) -> None:
        refusals = self.live_run.refusals if self.live_run else []
        # Allowing every command has to be typed, and is never one Enter away.
        rules = [refusal.rule for refusal in refusals if refusal.rule]
        latest = rules[-1] if rules else ""
        self._ask("Allow which rule? For example: Bash(docker compose *)", Allow, latest)

    def action_say(self, keep: bool) -> None:
        question = f"What should the agent be told in {'every' if keep else 'the next'} prompt?"
        self._ask(question, lambda text: Say(text, keep))

    def _ask(self, question: str, order: Callable[[str], Order], suggestion: str = "") -> None:
        from ralph_supervisor.dashboard.question import Question  # Input is slow to load

        self.app.push_screen(
            Question(question, suggestion), lambda text: self._give(order(text) if text else None)
        )

    def _give(self, order: Order | None) -> None:
        if order is not None:
            self.run_worker(self._send(order))

    async def _send(self, order: Order) -> None:
        try:
            reply = await asyncio.to_thread(send, self.project, order)
        except RalphError as error:
            reply = Reply(False, str(error))
        self.notify(
            plain(reply.message), severity="information" if reply.ok else "error", markup=False
        )

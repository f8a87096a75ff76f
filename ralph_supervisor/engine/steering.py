"""Orders from the socket and from signals, as events."""

import asyncio
import signal
from typing import assert_never

from ralph_supervisor.agents.claude.permissions import check_rule
from ralph_supervisor.control import protocol
from ralph_supervisor.control.protocol import Reply
from ralph_supervisor.core import events
from ralph_supervisor.core.effects import Answer
from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.engine.log import RunLog
from ralph_supervisor.engine.supervisor import Supervisor
from ralph_supervisor.masking import Mask
from ralph_supervisor.text import plain

_STOPPED = End(Reason.STOPPED, "Stopped with `ralph stop`.")


class Steering:
    def __init__(self, supervisor: Supervisor, log: RunLog, mask: Mask) -> None:
        self._supervisor, self._log, self._mask = supervisor, log, mask
        self.interrupt_start = asyncio.Event()
        self.early_end = _STOPPED

    def obey(self, order: protocol.Order) -> Reply:
        return self._give(_as_event(order))

    def heed_signals(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGINT, self._on_ctrl_c)
        terminated = End(Reason.STOPPED, "Stopped by SIGTERM.", terminated=True)
        loop.add_signal_handler(signal.SIGTERM, self._give, events.Stop(terminated, True))
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            closed = End(
                Reason.STOPPED, "The terminal was closed. With --detach a run outlives it."
            )
            loop.add_signal_handler(signal.SIGHUP, self._give, events.Stop(closed, True))

    def _on_ctrl_c(self) -> None:
        again = self._supervisor.state.stop is not None
        self._give(events.Stop(End(Reason.STOPPED, "Stopped with Ctrl+C."), again))
        if not again and self._supervisor.state.run.pending:
            self._log.log("info", "run.stopping", "Ctrl+C again ends it now.")

    def _give(self, order: events.Order) -> Reply:
        state = self._supervisor.state
        if not state.started and isinstance(order, events.Stop):
            self.early_end = order.end
            self.interrupt_start.set()
            return Reply(True, "Stopping now.")
        if not state.started:
            return Reply(False, "The run is still starting. Try again when its checks have run.")
        effects = [] if isinstance(state.run.phase, End) else self._supervisor.feed(order)
        answers = (
            Reply(each.ok, self._mask(each.message)) for each in effects if isinstance(each, Answer)
        )
        return next(answers, Reply(False, "The run is ending."))


def _as_event(order: protocol.Order) -> events.Order:
    match order:
        case protocol.Pause():
            return events.Pause()
        case protocol.Resume():
            return events.Resume()
        case protocol.Stop(now):
            return events.Stop(_STOPPED, now)
        case protocol.Skip(task):
            return events.Skip(task)
        case protocol.Allow(rule):
            return events.Allow(check_rule(rule))
        case protocol.Say(text, keep):
            return events.Say(plain(text).strip(), keep)
        case protocol.Deliver():
            return events.TryDelivery()
        case _:
            assert_never(order)

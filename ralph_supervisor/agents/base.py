"""What every agent CLI offers the loop."""

from collections.abc import Iterable
from datetime import datetime
from typing import Protocol, runtime_checkable

from msgspec import Struct

from ralph_supervisor.agents.events import Account, Event, Request
from ralph_supervisor.core.outcome import Futile, Outcome


class Launch(Struct, frozen=True):
    argv: list[str]
    env: dict[str, str]
    stdin: str
    asks: bool = False  # stdin stays open, for the answers of an `Answering` reader


@runtime_checkable
class Answering(Protocol):
    def answer(self, line: bytes) -> bytes | None:
        """What to send in return for a line of output, often nothing. None closes stdin."""


class Reader(Protocol):
    """Follows one call's output. Nothing that it is given makes it raise."""

    def read(self, line: str) -> Iterable[Event | Futile]:
        """What a line, without its line end, shows. A `Futile` ends the call at once, as that."""

    def outcome(self, exit_code: int | None, stderr: str, now: datetime) -> Outcome:
        """`exit_code` is None if Ralph cut the call short: without a result it is `Interrupted`."""


class Agent(Protocol):
    name: str
    reports_cost: bool

    def account(self) -> Account:
        """Raises RalphError: not installed, too old, not logged in, or an impossible setting."""

    def launch(self, request: Request) -> Launch:
        """Starts nothing."""

    def reader(self, request: Request) -> Reader: ...

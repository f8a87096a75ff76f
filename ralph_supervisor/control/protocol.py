"""What travels over the socket: one JSON object a line, each naming its `type`.

A client sends one `Envelope`. It gets one `Reply` and, after `Watch`, updates until either side
closes.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct, json

VERSION = 1
MAX_LINE_BYTES = 100_000


class Message(Struct, frozen=True, tag=str.lower):
    pass


class Watch(Message, frozen=True):
    pass


class Pause(Message, frozen=True):
    pass


class Resume(Message, frozen=True):
    pass


class Stop(Message, frozen=True):
    now: bool = False


class Skip(Message, frozen=True):
    task: str | None = None  # its id, key, title or a part of that; by default the current one


class Allow(Message, frozen=True):
    rule: str


class Say(Message, frozen=True):
    text: str
    keep: bool = False


class Deliver(Message, frozen=True):
    pass


Order = Pause | Resume | Stop | Skip | Allow | Say | Deliver


class Envelope(Struct, frozen=True):
    version: int
    request: Watch | Order


class Reply(Message, frozen=True):
    ok: bool
    message: str


class Changed(Message, frozen=True):
    """The store has news."""


class Activity(Message, frozen=True):
    at: datetime
    agent: int  # from 1; 0 for the run as a whole
    kind: Literal["said", "tool", "info", "success", "warning", "error"]
    text: str


class Context(Message, frozen=True):
    agent: int
    tokens: int


Update = Changed | Activity | Context


def encode(message: Envelope | Message) -> bytes:
    return json.encode(message) + b"\n"

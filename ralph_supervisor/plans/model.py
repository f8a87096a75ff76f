"""What a plan is, whichever kind of file it came from."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct


class Mark(StrEnum):
    OPEN = "open"
    DONE = "done"
    BLOCKED = "blocked"
    CANCELLED = "cancelled"


class Task(Struct, frozen=True, omit_defaults=True):
    key: str  # unique in the plan, and kept when the task is reworded or moved
    title: str  # one line
    mark: Mark
    required: bool = True
    id: str = ""  # a story's own id
    detail: str = ""
    criteria: tuple[str, ...] = ()
    verify: str = ""
    heading: str = ""
    parent: str | None = None
    depends_on: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.id} {self.title}" if self.id and self.id != self.title else self.title


class Summary(Struct, frozen=True):
    total: int = 0
    done: int = 0
    open_required: int = 0
    next: str | None = None


class Plan(Struct, frozen=True):
    kind: Literal["checklist", "prd"]
    text: str  # the file, byte for byte
    tasks: tuple[Task, ...]  # in the order of work
    branch: str = ""

"""What a plan is, whichever kind of file it came from."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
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
    section: int = 0  # tells apart headings of the same name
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


class Draft(Struct, frozen=True):
    """An edited file. A place is the line of a box, or the position of a story in its list."""

    text: str
    keys: dict[int, str]  # by place


def all_of(commands: Sequence[str]) -> str:
    """One shell command that passes if each of these does."""
    return commands[0] if len(commands) == 1 else " && ".join(f"( {each} )" for each in commands)


def holds_stories(plan_file: Path) -> bool:
    return plan_file.suffix.lower() == ".json"

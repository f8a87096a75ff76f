"""What a plan is, whichever kind of file it came from."""

from collections.abc import Sequence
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
    unread: tuple[
        str, ...
    ] = ()  # where it has what looks like an open task, and is not read as one


NO_PLAN = Plan("checklist", "", ())


class Addition(Struct, frozen=True, omit_defaults=True):
    """A new task or a note, apart from any one version of the file."""

    text: str  # lines of a checklist, a story, or more notes for a story
    after: str | None = None  # the key of the task that it follows, or is a note of
    title: str = ""  # empty for a note
    parent: str | None = None
    line: str = ""  # in a checklist, the line that it follows, unless that is the task's own
    blanks: int = 0  # empty lines between that one and this
    required: bool = True

    @property
    def place(self) -> tuple[str | None, str]:
        return self.after, self.line


class Edits(Struct, frozen=True, omit_defaults=True):
    """What Ralph changes in a plan. Making the same edits twice changes nothing more."""

    additions: tuple[Addition, ...] = ()
    ticks: tuple[tuple[str, str], ...] = ()  # key and title: a reworded task is not done
    moved_to: str = ""  # relative to the project
    unticks: tuple[str, ...] = ()  # keys

    def __add__(self, later: "Edits") -> "Edits":
        standing = tuple(tick for tick in self.ticks if tick[0] not in later.unticks)
        return Edits(
            tuple(dict.fromkeys(self.additions + later.additions)),
            tuple(dict.fromkeys(standing + later.ticks)),
            later.moved_to or self.moved_to,
            tuple(dict.fromkeys(self.unticks + later.unticks)),
        )


class Draft(Struct, frozen=True):
    """An edited file. A place is the line of a box, or the position of a story in its list."""

    text: str
    keys: dict[int, str]  # by place


def all_of(commands: Sequence[str]) -> str:
    """One shell command that passes if each of these does."""
    return commands[0] if len(commands) == 1 else " && ".join(f"( {each} )" for each in commands)


def holds_stories(plan_file: object) -> bool:
    return str(plan_file).lower().endswith(".json")

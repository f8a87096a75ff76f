"""A Markdown checklist as a plan."""

import re
from collections.abc import Collection
from textwrap import dedent

from ralph_supervisor.plans.checklist.outline import Box, Outline
from ralph_supervisor.plans.model import Mark, Plan, Task, all_of
from ralph_supervisor.text import one_line, plain

_MARKS = {"x": Mark.DONE, "X": Mark.DONE, "!": Mark.BLOCKED, "-": Mark.CANCELLED}
SIGNS = {Mark.OPEN: " ", Mark.DONE: "x", Mark.BLOCKED: "!", Mark.CANCELLED: "-"}
# The whole line must be the command: "Verify: `/health` answers 200" is advice, not a command.
_VERIFY = re.compile(r"[*_]*verify[*_]*\s*[:：][*_]*\s*(?:`([^`]+)`|``([^`].*)``)\.?", re.I)
_CRITERIA = re.compile(r"[*_]*acceptance(?: criteria)?[*_]*\s*(?:[:：][*_]*|$)(.*)", re.I)


def parse(text: str, outline: Outline, path: str = "") -> Plan:
    """Each task's key is its place."""
    marks = _MARKS | ({"-": Mark.OPEN} if is_kiros(outline, path) else {})
    tasks = tuple(_task(box, outline, marks) for box in outline.boxes)
    unread = (f"line {n + 1}: {one_line(outline.lines[n].strip()[:80])}" for n in outline.unread)
    return Plan("checklist", text, tasks, unread=tuple(unread))


def is_kiros(outline: Outline, path: str) -> bool:
    """In Kiro's plans, `[-]` marks the task that is under way."""
    notes = (note for box in outline.boxes for note in box.notes)
    return ".kiro" in path.split("/") or any(note.startswith("_Requirements:") for note in notes)


def with_marks(plan: Plan, outline: Outline, keys: Collection[str], mark: Mark) -> str:
    lines = outline.lines.copy()
    for task, box in zip(plan.tasks, outline.boxes, strict=True):
        if task.key in keys and task.mark != mark:
            line = lines[box.line]
            lines[box.line] = line[: box.mark_at] + SIGNS[mark] + line[box.mark_at + 1 :]
    return "".join(lines)


def verify_command(note: str) -> str:
    """Empty unless this line, without margin and bullets, gives a command."""
    match = _VERIFY.fullmatch(note)
    return (match[1] or match[2]).strip() if match else ""


def _task(box: Box, outline: Outline, marks: dict[str, Mark]) -> Task:
    heading = outline.headings[box.section]
    under = outline.lines[box.line + 1 : box.end]
    return Task(
        key=str(box.line),
        title=plain(box.title),
        mark=marks.get(outline.lines[box.line][box.mark_at], Mark.OPEN),
        required=box.required,
        detail=_detail(under) if under else "",
        criteria=_criteria(box.notes),
        verify=all_of(list(filter(None, map(verify_command, box.notes)))),
        heading=plain(heading.title),
        section=box.section,
        parent=None if box.parent is None else str(box.parent),
    )


def _detail(lines: list[str]) -> str:
    return plain(dedent("\n".join(line.rstrip() for line in lines))).strip("\n")


def _criteria(notes: list[str]) -> tuple[str, ...]:
    """The lines from "Acceptance criteria:" on."""
    for index, note in enumerate(notes):
        if label := _CRITERIA.match(note):
            lines = (label[1].strip(), *notes[index + 1 :])
            return tuple(plain(line) for line in lines if line and not _VERIFY.fullmatch(line))
    return ()

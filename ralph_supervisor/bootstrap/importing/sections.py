"""Tasks that a document gives a section each: where each ends, and whether it is done."""

import re
from collections.abc import Iterator

from msgspec import Struct

from ralph_supervisor.bootstrap.importing.bodies import BOX, Line, with_body
from ralph_supervisor.bootstrap.importing.openings import (
    DONE,
    Form,
    Opening,
    cells_of,
    find_openings,
)
from ralph_supervisor.plans.checklist.outline import Heading, Outline
from ralph_supervisor.plans.model import Mark, Task

_DONE_STATUS = re.compile(rf"(?:- \*\*)?[*_]*(?i:status|状态)[\W_]{{1,9}}(?:{DONE}|✅)[\W_]*")
# Spec Kit tags each task with its story, so there a story is only a group of tasks.
_TAGGED_TASK = re.compile(r"T\d{3}.{0,9}\[US\d+\]")


class Section(Struct, frozen=True):
    lines: range
    task: Task


def find_sections(lines: list[Line], outline: Outline) -> tuple[list[Section], set[int]]:
    """The sections, and the lines that only repeat one of their titles, as a summary does."""
    if any(_TAGGED_TASK.match(box.title) for box in outline.boxes):
        return [], set()
    headings = {heading.line: heading for heading in outline.headings[1:]}
    in_boxes = {number for box in outline.boxes for number in range(box.line + 1, box.end)}
    openings = [
        each
        for each in find_openings(lines, headings)
        if not (each.line in in_boxes and lines[each.line].text[0].isspace())
    ]
    boxes = {box.line for box in outline.boxes}
    starts = {each.line: each for each in _surest(openings) if each.line not in boxes}
    names = {each.name for each in starts.values()}
    repeats = [each for each in openings if each.name in names and each.line not in starts]
    ticked = {each.name for each in repeats if each.ticked}
    return list(_sections(lines, headings, starts, ticked)), {each.line for each in repeats}


def _surest(openings: list[Opening]) -> list[Opening]:
    """Every heading, and one place for each other task. "Task 1" may start anew in each phase."""
    headed = [each for each in openings if each.form == Form.HEADING]
    labels = {each.label for each in headed}
    ranked = sorted(openings, key=lambda each: (each.sureness, -each.line))
    best = {each.name: each for each in ranked if each.label not in labels}.values()
    # "- US-001: must come first" is a remark on a story that has a line of its own.
    top = {each.label: each.sureness[:2] for each in ranked}
    return [*headed, *(each for each in best if each.sureness[:2] == top[each.label])]


def _sections(
    lines: list[Line], headings: dict[int, Heading], starts: dict[int, Opening], ticked: set[str]
) -> Iterator[Section]:
    number, above, columns = 0, Heading(-1, 0, ""), [""]
    while number < len(lines):
        if not (opening := starts.get(number)):
            above = headings.get(number, above)
            if re.fullmatch(r"\s*\|[-:|\s]+", lines[number].text):
                columns = cells_of(lines[number - 1].text)
            number += 1
            continue
        end = _end(opening, lines, headings, starts)
        body = lines[number + 1 : end]
        if opening.form == Form.ROW:
            body = list(_row_body(opening, columns, cells_of(lines[number].text)))
        done = opening.ticked or opening.name in ticked or _shows_done(body)
        task = _task(opening, done, headings.get(number, above).optional_level, above)
        yield Section(range(number, end), with_body(task, body))
        number = end


def _task(opening: Opening, done: bool, optional_level: int, above: Heading) -> Task:
    title = opening.title if opening.id else f"{opening.label}: {opening.title}".rstrip(": ")
    return Task(
        key=str(opening.line),
        id=opening.id,
        title=title or opening.id,
        mark=Mark.DONE if done else Mark.OPEN,
        required=not optional_level,
        heading="" if above.optional_level else above.title,
    )


def _end(
    opening: Opening, lines: list[Line], headings: dict[int, Heading], starts: dict[int, Opening]
) -> int:
    if opening.form == Form.ROW:
        return opening.line + 1
    for number in range(opening.line + 1, len(lines)):
        heading, other = headings.get(number), starts.get(number)
        if opening.form == Form.HEADING:
            # Under a story, "Task 1" is a step; another story is not.
            outranks = heading and heading.level <= headings[opening.line].level
            ends = bool(outranks or (heading and other and other.is_story))
        else:
            leaves_list = opening.form == Form.ITEM and lines[number].text[:1].strip()
            ends = bool(
                heading or leaves_list or (other and (other.is_story or not opening.is_story))
            )
        if ends:
            return number
    return len(lines)


def _row_body(opening: Opening, columns: list[str], cells: list[str]) -> Iterator[Line]:
    for number, cell in enumerate(cells):
        if cell and opening.label not in cell and cell.replace("**", "") != opening.title:
            column = columns[number] if number < len(columns) else ""
            if _DONE_STATUS.fullmatch(f"status: {cell}"):
                yield Line(f"Status: {cell}")
            else:
                yield Line(f"{column}:")
                yield from (Line(f"- {part}") for part in cell.split("<br>"))


def _shows_done(body: list[Line]) -> bool:
    texts = [line.text for line in body if not line.literal]
    marks = {box[2].lower() for box in map(BOX.match, texts) if box}
    return marks - {"-"} == {"x"} or any(map(_DONE_STATUS.fullmatch, texts))

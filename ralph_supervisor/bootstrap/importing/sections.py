"""Tasks that a document gives a section each: `US-001: Title` and `Task 1: Title`."""

import re
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

from ralph_supervisor.bootstrap.importing.bodies import BOX, Line, with_body
from ralph_supervisor.plans.checklist.outline import Heading, Outline
from ralph_supervisor.plans.model import Mark, Task

_NOUNS = "task|(?:user )?story|aufgabe|tâche|tarea|tarefa|задача|任务|任務|用户故事|タスク|작업"
_OPENING = re.compile(
    r"(?P<before>(?:[\W\d_]|(?<=\[)[xX]){0,20}?)"  # bullets, numbers, a box, emphasis
    rf"(?P<label>(?P<id>US[-_]?(?:[A-Z]+-)?\d+(?:[.-]\d+)*[a-z]?)|(?i:{_NOUNS})[ -]?#?[A-Z]?\d+"
    r"(?:\.\d+)*[a-z]?)(?![A-Za-z0-9])[*_\]]*\s*(?P<separator>[:：.|–—-]?)(?P<title>.*)"
)
_DONE = r"(?i:done|completed?|finished|closed|已完成|完成|完了)"
_TICK = re.compile(r"[✅✔✓☑☒]|\[[xX]\]|~~")
_DONE_TITLE = re.compile(
    rf"^✅|(?:{_TICK.pattern}|(?:✅ ?|[(\[（]){_DONE}[)\]）]?|[–—-] (?:DONE|COMPLETED?))\ufe0f?$"
)
_DONE_STATUS = re.compile(rf"(?:- \*\*)?[*_]*(?i:status|状态)[\W_]{{1,9}}(?:{_DONE}|✅)[\W_]*")
_CELL_WALL = re.compile(r"(?<!\\)\|")


class Form(IntEnum):
    """Where a label stands. Of several places with one label, the highest is the task itself."""

    ITEM = 0  # of a list
    ROW = 1  # of a table
    LINE = 2
    HEADING = 3


class Section(Struct, frozen=True):
    lines: range
    task: Task


class _Opening(Struct, frozen=True):
    line: int
    label: str
    id: str
    title: str
    form: Form
    ticked: bool
    sureness: tuple[Form, bool, bool]

    @property
    def name(self) -> str:
        """The same for an entry in a summary or table of contents as for the task itself."""
        return self.label + re.sub(r"[\W_]", "", self.title.rstrip("0123456789").casefold())


def find_sections(lines: list[Line], outline: Outline) -> tuple[list[Section], set[int]]:
    """The sections, and the lines that only repeat one of their titles, as a summary does."""
    headings = {heading.line: heading for heading in outline.headings}
    in_boxes = {number for box in outline.boxes for number in range(box.line + 1, box.end)}
    openings = [
        each
        for each in _openings(lines, headings)
        if not (each.line in in_boxes and lines[each.line].text[0].isspace())
    ]
    boxes = {box.line for box in outline.boxes}
    starts = {each.line: each for each in _surest(openings) if each.line not in boxes}
    names = {each.name for each in starts.values()}
    repeats = [each for each in openings if each.name in names and each.line not in starts]
    ticked = {each.name for each in repeats if each.ticked}
    return list(_sections(lines, headings, starts, ticked)), {each.line for each in repeats}


def _surest(openings: list[_Opening]) -> list[_Opening]:
    """Every heading, and one place for each other task. "Task 1" may start anew in each phase."""
    headed = [each for each in openings if each.form == Form.HEADING]
    labels = {each.label for each in headed}
    ranked = sorted(openings, key=lambda each: (each.sureness, -each.line))
    best = {each.name: each for each in ranked if each.label not in labels}.values()
    # "- US-001: must come first" is a remark on a story that has a line of its own.
    top = {each.label: each.sureness[:2] for each in ranked}
    return [*headed, *(each for each in best if each.sureness[:2] == top[each.label])]


def _openings(lines: list[Line], headings: dict[int, Heading]) -> Iterator[_Opening]:
    for number, line in enumerate(lines):
        text = headings[number].title if number in headings else line.text
        if line.literal or not (match := _OPENING.match(text)):
            continue
        form = Form.HEADING if number in headings else _form(text)
        title = _cells(match["title"])[0] if form == Form.ROW else match["title"]
        title = title.replace("**", "").strip()
        separated = match["separator"] != ""
        reads_as_title = separated or bool(match["id"] and not title[:1].islower())
        if form == Form.HEADING or (title and reads_as_title and "](#" not in text):
            ticked = bool(_TICK.search(match["before"]) or _DONE_TITLE.search(title))
            sureness = (form, separated, _has_body(lines, number))
            yield _Opening(number, match["label"], match["id"] or "", title, form, ticked, sureness)


def _form(text: str) -> Form:
    if text.lstrip().startswith("|"):
        return Form.ROW
    return Form.ITEM if re.match(r"\s*[-*+]\s", text) else Form.LINE


def _has_body(lines: list[Line], number: int) -> bool:
    """False for an entry in a table of contents."""
    following = (line.text for line in lines[number + 1 : number + 4] if line.text.strip())
    ends_in_page_number = re.search(r"\.{4} ?\d+$", lines[number].text[-12:])
    return not ends_in_page_number and not _OPENING.match(next(following, ""))


def _sections(
    lines: list[Line], headings: dict[int, Heading], starts: dict[int, _Opening], ticked: set[str]
) -> Iterator[Section]:
    number, above, columns = 0, Heading(-1, 0, ""), [""]
    while number < len(lines):
        if not (opening := starts.get(number)):
            above = headings.get(number, above)
            if re.fullmatch(r"\s*\|[-:|\s]+", lines[number].text):
                columns = _cells(lines[number - 1].text)
            number += 1
            continue
        end = _end(opening, lines, headings, starts)
        body = lines[number + 1 : end]
        if opening.form == Form.ROW:
            body = list(_row_body(opening, columns, _cells(lines[number].text)))
        done = opening.ticked or opening.name in ticked or _shows_done(body)
        task = _task(opening, done, headings.get(number, above).optional_level, above)
        yield Section(range(number, end), with_body(task, body))
        number = end


def _task(opening: _Opening, done: bool, optional_level: int, above: Heading) -> Task:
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
    opening: _Opening, lines: list[Line], headings: dict[int, Heading], starts: dict[int, _Opening]
) -> int:
    if opening.form == Form.ROW:
        return opening.line + 1
    for number in range(opening.line + 1, len(lines)):
        heading, other = headings.get(number), starts.get(number)
        if opening.form == Form.HEADING:
            # Under a story, "Task 1" is a step; another story is not.
            outranks = heading and heading.level <= headings[opening.line].level
            ends = bool(outranks or (heading and other and other.id))
        else:
            leaves_list = opening.form == Form.ITEM and lines[number].text[:1].strip()
            ends = bool(heading or leaves_list or (other and (other.id or not opening.id)))
        if ends:
            return number
    return len(lines)


def _cells(row: str) -> list[str]:
    cells = _CELL_WALL.split(row.strip().removeprefix("|").removesuffix("|"))
    return [cell.strip().replace(r"\|", "|") for cell in cells]


def _row_body(opening: _Opening, columns: list[str], cells: list[str]) -> Iterator[Line]:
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
    return marks == {"x"} or any(map(_DONE_STATUS.fullmatch, texts))

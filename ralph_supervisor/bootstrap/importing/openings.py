"""The lines of a document that open a task: `US-001: Title`, `Task 1: Title` and their like."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise

from msgspec import Struct

from ralph_supervisor.bootstrap.importing.bodies import BOX, CRITERIA_LABEL, Line
from ralph_supervisor.plans.checklist.outline import Heading

_NOUNS = "task|(?:user )?story|aufgabe|tâche|tarea|tarefa|задача|任务|任務|用户故事|タスク|작업"
_OPENING = re.compile(
    r"(?P<before>(?:[\W\d_]|(?<=\[)[xX]){0,20}?)"  # bullets, numbers, a box, emphasis
    rf"(?P<label>(?P<id>US[-_]?(?:[A-Z]+-)?\d+(?:[.-]\d+)*[a-z]?)|(?i:{_NOUNS})[ -]?#?[A-Z]?\d+"
    r"(?:\.\d+)*[a-z]?)(?![A-Za-z0-9])[*_\]]*\s*(?P<separator>[:：.|–—-]?)(?P<title>.*)"
)
DONE = r"(?i:done|completed?|finished|closed|已完成|完成|完了)"
_TICK = re.compile(r"[✅✔✓☑☒]|\[[xX]\]|~~")
_DONE_TITLE = re.compile(
    rf"^✅|(?:{_TICK.pattern}|(?:✅ ?|[(\[（]){DONE}[)\]）]?|[–—-] (?:DONE|COMPLETED?))\ufe0f?$"
)
_STEP = re.compile(r"[*_]*Step \d")
_CELL_WALL = re.compile(r"(?<!\\)\|")


class Form(IntEnum):
    """Where a label stands. Of several places with one label, the highest is the task itself."""

    ITEM = 0  # of a list
    ROW = 1  # of a table
    LINE = 2
    HEADING = 3


class Opening(Struct, frozen=True):
    line: int
    label: str
    id: str
    title: str
    form: Form
    ticked: bool
    sureness: tuple[Form, bool, bool]

    @property
    def is_story(self) -> bool:
        return bool(self.id) or "story" in self.label.lower()

    @property
    def name(self) -> str:
        """The same for an entry in a summary or table of contents as for the task itself."""
        return self.label + re.sub(r"[\W_]", "", self.title.rstrip("0123456789").casefold())


def find_openings(lines: list[Line], headings: dict[int, Heading]) -> list[Opening]:
    labelled = {each.line: each for each in _labelled(lines, headings)}
    return [*labelled.values(), *_unlabelled(lines, headings, labelled)]


def cells_of(row: str) -> list[str]:
    cells = _CELL_WALL.split(row.strip().removeprefix("|").removesuffix("|"))
    return [cell.strip().replace(r"\|", "|") for cell in cells]


def _labelled(lines: list[Line], headings: dict[int, Heading]) -> Iterator[Opening]:
    for number, line in enumerate(lines):
        text = headings[number].title if number in headings else line.text
        if line.literal or not (match := _OPENING.match(text)):
            continue
        form = Form.HEADING if number in headings else _form(text)
        title = cells_of(match["title"])[0] if form == Form.ROW else match["title"]
        title = title.replace("**", "").strip()
        separated = match["separator"] != ""
        reads_as_title = separated or bool(match["id"] and not title[:1].islower())
        if form == Form.HEADING or (title and reads_as_title and "](#" not in text):
            ticked = bool(_TICK.search(match["before"]) or _DONE_TITLE.search(title))
            sureness = (form, separated, _has_body(lines, number))
            yield Opening(number, match["label"], match["id"] or "", title, form, ticked, sureness)


def _form(text: str) -> Form:
    if text.lstrip().startswith("|"):
        return Form.ROW
    return Form.ITEM if re.match(r"\s*[-*+]\s", text) else Form.LINE


def _has_body(lines: list[Line], number: int) -> bool:
    """False for an entry in a table of contents."""
    following = (line.text for line in lines[number + 1 : number + 4] if line.text.strip())
    ends_in_page_number = re.search(r"\.{4} ?\d+$", lines[number].text[-12:])
    return not ends_in_page_number and not _OPENING.match(next(following, ""))


def _unlabelled(
    lines: list[Line], headings: dict[int, Heading], labelled: dict[int, Opening]
) -> Iterator[Opening]:
    """Headings whose boxes are criteria, or steps like those of the tasks beside them."""
    task_levels = {headings[number].level for number in labelled.keys() & headings.keys()}
    titled = [each for each in headings.values() if not CRITERIA_LABEL.fullmatch(each.title)]
    for heading, following in pairwise([*titled, Heading(len(lines), 0, "")]):
        span = range(heading.line, following.line)
        if following.level > heading.level or any(number in labelled for number in span):
            continue
        if _boxes_are_detail(heading, lines[span.start : span.stop], task_levels):
            ticked = bool(_DONE_TITLE.search(heading.title))
            sureness = (Form.HEADING, False, True)
            yield Opening(heading.line, heading.title, "", "", Form.HEADING, ticked, sureness)


def _boxes_are_detail(heading: Heading, lines: list[Line], task_levels: set[int]) -> bool:
    criteria = False
    for text in (line.text for line in lines if not line.literal):
        if box := BOX.match(text):
            return criteria or (heading.level in task_levels and bool(_STEP.match(text, box.end())))
        if CRITERIA_LABEL.fullmatch(text):
            criteria = not 0 < len(text) - len(text.lstrip("#")) <= heading.level
    return False

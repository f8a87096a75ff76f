"""Finding the tasks and notes that a copy of a checklist has gained, and adding them to another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from ralph_supervisor.plans.checklist.boxes import verify_command
from ralph_supervisor.plans.checklist.outline import depth_of
from ralph_supervisor.plans.checklist.sheet import Line, Sheet
from ralph_supervisor.plans.model import Addition, Draft


def additions(base: Sheet, edited: Sheet) -> Iterator[Addition]:
    """A line that stands in for another is a rewording, and is left out like every verify line."""
    old, new = (list(map(_identity, sheet.lines)) for sheet in (base, edited))
    for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            continue
        rewords = any(line.text.strip() for line in _beside_boxes(base.lines[start:end], base))
        above = next((n for n in reversed(range(start)) if base.lines[n].text.strip()), -1)
        after, line = _identity(base.lines[above]) if above >= 0 else (None, "")
        blanks = start - above - 1
        lines = _beside_boxes(edited.lines[new_start:new_end], base)
        for key, group in groupby(lines, lambda each: _new_task(each, base, edited)):
            kept = (each.text for each in group if each.key or not _is_verify(each.text))
            text = "".join(f"{each}\n" for each in kept)
            if key:
                task = edited.tasks[key]
                yield Addition(text, after, task.title, task.parent, line, blanks, task.required)
            elif text and not rewords:
                yield Addition(text, after, line=line, blanks=blanks)


def with_additions(sheet: Sheet, added: Sequence[Addition]) -> Draft:
    """A note goes with its place, and a step with its task. Any other task finds a new place."""
    places = {_identity(line): n + 1 for n, line in reversed(list(enumerate(sheet.lines)))}
    places[None, ""] = 0
    present = {(task.parent, task.title) for task in sheet.tasks.values()}
    inserted: dict[int, list[Line]] = defaultdict(list)
    for (after, line), together in groupby(added, lambda each: each.place):
        box = sheet.boxes.get(after or "")
        at = places.get((after, line), box.end if box else None)
        group = [
            each
            for each in together
            if each.parent in sheet.boxes or not each.parent
            if (each.title and (each.parent, each.title) not in present)
            or (not each.title and at is not None and not _has_note(sheet, each))
        ]
        if not any(each.text.strip() for each in group):
            continue
        for each in group:
            at = _place(sheet, at, each, first=each is group[0])
            inserted[at] += map(Line, each.text.split("\n")[:-1])
            present.add((each.parent, each.title))
    return sheet.with_lines(inserted)


def _has_note(sheet: Sheet, note: Addition) -> bool:
    """An indented one counts only under its own task. Empty lines come with their neighbours."""
    lines, key = sheet.lines, note.after
    is_indented = note.text.lstrip("\n")[:1].isspace()
    if key and key in sheet.boxes and (is_indented or sheet.boxes[key].indent < 0):
        while parent := sheet.tasks[key].parent:
            key = parent
        lines = lines[sheet.boxes[key].line : sheet.boxes[key].end]
    text, words = "\n".join(line.text for line in lines), note.text.strip("\n")
    return bool(words.strip()) and f"\n{words}\n" in f"\n{text}\n"


def _identity(line: Line) -> tuple[str | None, str]:
    """A box is the same box whatever its mark and wording. A blank line is nobody's."""
    return (line.owner, "" if line.key else line.text) if line.text.strip() else (None, " ")


def _beside_boxes(lines: list[Line], base: Sheet) -> list[Line]:
    """Leaves out the boxes of `base` that start among these lines, with their notes."""
    moved = {line.key for line in lines} & base.boxes.keys()
    return [line for line in lines if line.owner not in moved]


def _new_task(line: Line, base: Sheet, edited: Sheet) -> str | None:
    """The key of the outermost new box that the line is in."""
    key = line.owner
    outermost: str | None = None
    while key and key not in base.boxes:
        key, outermost = edited.tasks[key].parent, key
    return outermost


def _is_verify(text: str) -> bool:
    return bool(verify_command(text.strip().lstrip("#>-*+.)0123456789 \t")))


def _place(sheet: Sheet, at: int | None, addition: Addition, first: bool) -> int:
    """A new task comes after all that belongs to the task before it."""
    lines, indent = sheet.lines, depth_of(addition.text)
    parent = sheet.boxes.get(addition.parent or "")
    if at is None or (parent and not parent.line < at <= parent.end):
        return parent.end if parent else _after_its_like(sheet, addition)
    for _ in range(addition.blanks if first else 0):
        at += at < len(lines) and not lines[at].text.strip()
    while addition.title and at < len(lines) and lines[at].owner:
        if (key := lines[at].key) and sheet.boxes[key].indent <= indent:
            break
        if parent and parent.indent < 0 <= indent and lines[at].owner == addition.parent:
            break  # text under a heading may follow its list
        at += 1
    return at


def _after_its_like(sheet: Sheet, task: Addition) -> int:
    """After the last task that is required, or that is optional, as this one is."""
    alike = (key for key, other in sheet.tasks.items() if other.required == task.required)
    optional = (each.line for each in sheet.headings if each.optional_level and task.required)
    return max((sheet.boxes[key].end for key in alike), default=next(optional, len(sheet.lines)))

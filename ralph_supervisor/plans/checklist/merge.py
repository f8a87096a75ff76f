"""Carrying the edits made to a copy of a checklist onto the real one, with no conflict."""

from collections import defaultdict
from difflib import SequenceMatcher

from msgspec.structs import replace

from ralph_supervisor.plans.checklist.sheet import Line, Sheet
from ralph_supervisor.plans.model import Draft


def with_edits(sheet: Sheet, base: Sheet, edited: Sheet) -> Draft:
    """New boxes, rewording and notes carry over. Marks, moves and deleted boxes do not."""
    blocks = _compare(base, sheet).get_matching_blocks()
    landed = {a + step: b + step for a, b, size in blocks for step in range(size)}
    old_lines = set(landed.values())
    known = base.boxes.keys() | sheet.boxes.keys()
    removed: set[int] = set()
    inserted: dict[int, list[Line]] = defaultdict(list)
    for change, start, end, new_start, new_end in _compare(base, edited).get_opcodes():
        if change != "equal":
            gone = _without_boxes(base, range(start, end), known)
            removed.update(landed[number] for number in gone if number in landed)
            new = [
                edited.lines[n] for n in _without_boxes(edited, range(new_start, new_end), known)
            ]
            at = next((landed[n] + 1 for n in reversed(range(start)) if n in landed), 0)
            is_note = bool(new) and new[0].owner in known
            while not is_note and at < len(sheet.lines) and at not in old_lines:
                at += 1  # past what others have added here
            inserted[at] += new
    for key in sheet.boxes.keys() & base.boxes.keys() & edited.boxes.keys():
        box, title = sheet.boxes[key], edited.boxes[key].title
        if title != base.boxes[key].title:
            line = sheet.lines[box.line]
            removed.add(box.line)
            inserted[box.line].append(
                replace(line, text=line.text.rpartition(box.title)[0] + title)
            )
    return sheet.edited(removed, inserted)


def _compare(one: Sheet, other: Sheet) -> SequenceMatcher[tuple[str | None, str]]:
    """A box is the same box whatever its mark and wording."""
    a, b = (
        [(line.owner, "\n" if line.key else line.text) for line in sheet.lines]
        for sheet in (one, other)
    )
    return SequenceMatcher(None, a, b)


def _without_boxes(sheet: Sheet, numbers: range, keys: set[str]) -> list[int]:
    """Leaves out those of the boxes `keys` that start among these lines, with their notes."""
    starting = {sheet.lines[number].key for number in numbers} & keys
    return [number for number in numbers if sheet.lines[number].owner not in starting]

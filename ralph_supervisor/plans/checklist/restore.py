"""Putting boxes back where they stood, as nearly as the file still allows."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby

from msgspec.structs import replace

from ralph_supervisor.plans.checklist.outline import Heading
from ralph_supervisor.plans.checklist.sheet import Line, Sheet
from ralph_supervisor.plans.model import Draft

Place = tuple[int, int]  # a line number and an indent


def put_back(sheet: Sheet, previous: Sheet, keys: Collection[str]) -> Draft:
    """`keys` are deleted or optional in `sheet`, and none of them was under another."""
    removed = {number for key in keys if key in sheet.boxes for number in sheet.block(key)}
    inserted: dict[int, list[Line]] = defaultdict(list)
    places = _places_by_relatives(sheet, previous, keys)
    homes = {
        heading.title: index
        for index, heading in reversed(list(enumerate(sheet.headings)))
        if not heading.optional_level
    }
    # Inner boxes first: a sub-box and a box that share a line must not swap.
    for key in sorted(places, key=lambda key: (-places[key][1], previous.boxes[key].line)):
        line, indent = places[key]
        inserted[line] += _block(sheet, previous, key, keys, indent)
    alone = [key for key in previous.boxes if key in keys and key not in places]
    for heading, group in groupby(alone, previous.heading):
        lines = [line for key in group for line in _block(sheet, previous, key, keys, 0)]
        if heading.title in homes:
            inserted[_section_end(sheet, homes[heading.title], removed)] += lines
        else:
            index = _section_before(previous, heading, sheet)
            title = Line(f"{'#' * _required_level(heading, sheet.headings[index])} {heading.title}")
            inserted[_section_end(sheet, index, removed)] += [Line(""), title, *lines]
    return sheet.edited(removed, inserted)


def put_on_top(sheet: Sheet, previous: Sheet, keys: Collection[str]) -> Draft:
    """The last resort, as no unclosed fence or comment can hide the top of the file."""
    removed = {number for key in keys if key in sheet.boxes for number in sheet.block(key)}
    wanted = (key for key in previous.boxes if key in keys)
    lines = [line for key in wanted for line in _block(sheet, previous, key, keys, 0)]
    return sheet.edited(removed, {0: [*lines, Line("")]})


def _places_by_relatives(sheet: Sheet, previous: Sheet, keys: Collection[str]) -> dict[str, Place]:
    """After an elder sibling that has stayed, else before a younger one, else under the parent."""
    families = defaultdict(list)
    for task in previous.tasks.values():
        families[task.section, task.parent].append(task.key)
    places: dict[str, Place] = {}
    for (_, parent), family in families.items():
        stayed = (sheet.boxes[key] for key in family if _has_stayed(sheet, previous, key))
        place = next(((box.line, box.indent) for box in stayed), None)
        if not place and parent in sheet.tasks and sheet.tasks[parent].required:
            step = previous.boxes[family[0]].indent - previous.boxes[parent].indent
            place = sheet.boxes[parent].end, sheet.boxes[parent].indent + step
        for key in family:
            if _has_stayed(sheet, previous, key):
                place = sheet.boxes[key].end, sheet.boxes[key].indent
            elif key in keys and place:
                places[key] = place
    return places


def _has_stayed(sheet: Sheet, previous: Sheet, key: str) -> bool:
    now, then = sheet.tasks.get(key), previous.tasks[key]
    return bool(now and now.required and (now.heading, now.parent) == (then.heading, then.parent))


def _block(
    sheet: Sheet, previous: Sheet, key: str, keys: Collection[str], indent: int
) -> Iterator[Line]:
    """The box as it is now, or else as it was. What lives on elsewhere is not doubled."""
    source = sheet if key in sheet.boxes else previous
    shift = indent - source.boxes[key].indent
    left_out: set[int] = set()
    for number in source.block(key):
        line = source.lines[number]
        elsewhere = keys if source is sheet else sheet.boxes
        if line.key and line.key != key and line.key in elsewhere:
            left_out.update(source.block(line.key))
        if number not in left_out:
            yield replace(line, text=_shifted(line.text, shift))
            if closer := source.unclosed.get(number):  # or it would hide the tasks that follow
                yield Line(_shifted(closer, shift))


def _shifted(text: str, shift: int) -> str:
    if not shift or not (words := text.lstrip(" \t")):
        return text
    return " " * (len(text[: -len(words)].expandtabs(4)) + shift) + words


def _section_end(sheet: Sheet, index: int, removed: Collection[int]) -> int:
    """The line after the last text under this heading."""
    start = sheet.headings[index].line + 1
    end = sheet.headings[index + 1].line if index + 1 < len(sheet.headings) else len(sheet.lines)
    while end > start and end - 1 not in removed and not sheet.lines[end - 1].text.strip():
        end -= 1
    return end


def _section_before(previous: Sheet, lost: Heading, sheet: Sheet) -> int:
    """The section after which a lost heading belongs, so that the order of work is kept."""
    later = (each.title for each in previous.headings if each.line > lost.line)
    indexes = {heading.title: index for index, heading in enumerate(sheet.headings) if index}
    return next((indexes[title] for title in later if title in indexes), len(sheet.headings)) - 1


def _required_level(lost: Heading, above: Heading) -> int:
    return min(lost.level, above.optional_level or lost.level)

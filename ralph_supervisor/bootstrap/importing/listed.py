"""The tasks that a text document already lists."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from markdown_it import MarkdownIt

from ralph_supervisor.bootstrap.importing.bodies import Line, with_body
from ralph_supervisor.bootstrap.importing.sections import find_sections
from ralph_supervisor.plans.checklist import boxes as checklist
from ralph_supervisor.plans.checklist.outline import Outline, heading_name, outline_of
from ralph_supervisor.plans.model import Task
from ralph_supervisor.text import listed

# Word, PDF and plain text have other ways to draw a bullet or a box.
_DRAWN_BULLET = re.compile(r"^(\s*+)[•◦▪●○‣\uf0b7\uf0a7]\s*")
_DRAWN_BOX = re.compile(
    r"(\s*+)(?:[-*+|]\s*|\d+[.)]\s+)?(?:([☐□☑☒])\ufe0f?|\[([ xX])\]\s)[\s|]*(\S.*)"
)
# "- [] a", "- [ ]a", and the "- [ ]* a" of Kiro.
_MISTYPED_BOX = re.compile(r"^(\s*+[-*+])\s*(?:\[\](?=\s)|\[([ xX])\](?:\*(?=\s)|(?=[\w*`])))")
# A story as a list of fields: "- ID: US-001", and its title on the next line.
_ID_FIELD = re.compile(
    r"(?m)^[-* ]*ID[*: ]+(US-\d+)[* ]*\n[-* ]*(?:Title|Titel|Titre|Título|Tytuł|标题)\**[:：][* ]*"
)
_FENCE = re.compile(r"\s*+(`{3,}+)\s*+([^`]*)")
_NUMBERED = re.compile(r"^(\d{1,9}[.)]\s+)(?!\s|\[.\]\s)")
# Except in a plain checklist, boxes under these headings are about the document as a whole.
_NOT_WORK = re.compile(
    r"open questions|success metrics|(success|acceptance) criteria|definition of done"
    r"|self.review|non.goals",
    re.IGNORECASE,
)


def listed_tasks(
    text: str, optional_sections: Iterable[str], say: Callable[[str], None], numbered: bool
) -> list[Task]:
    """In the document's order. `numbered` also takes numbered items, unless there are stories."""
    optional = frozenset(map(heading_name, optional_sections))
    lines = _lines(_ID_FIELD.sub(r"\n\1: ", _with_nested_fences_mended(text)))
    sections, repeats = find_sections(lines, _outline(lines, optional))
    taken = {number for section in sections for number in section.lines} | repeats
    rest = [Line("") if number in taken else line for number, line in enumerate(lines)]
    if numbered and not sections:
        rest = [
            line if line.literal else Line(_NUMBERED.sub(r"\1[ ] ", line.text)) for line in rest
        ]
    boxes = list(_boxes(rest, optional))
    work = [box for box in boxes if not _NOT_WORK.search(box.heading)]
    if not sections:
        return boxes if work or numbered else []
    if others := [box for box in boxes if _NOT_WORK.search(box.heading)]:
        headings = listed(list(dict.fromkeys(box.heading for box in others)))
        say(f"Left out the boxes under {headings}: {listed([box.title for box in others])}")
    return sorted([*work, *(section.task for section in sections)], key=lambda task: int(task.key))


def _with_nested_fences_mended(text: str) -> str:
    """Generated plans often put ```bash inside ```markdown, which would hide the next task."""
    lines = text.split("\n")
    opened: list[int] = []
    in_long_fence = nests = False
    for number, fence in enumerate(map(_FENCE.fullmatch, text.split("\n"))):
        if fence and len(fence[1]) > 3:
            in_long_fence = not in_long_fence
        elif not fence or in_long_fence:
            continue
        elif fence[2] or not opened:
            nests = bool(opened)
            opened.append(number)
        else:
            ends = (opened.pop(), number)
            for end in ends if nests and not opened else ():
                lines[end] = lines[end].replace("```", "````", 1)
    return "\n".join(lines)


def _lines(text: str) -> list[Line]:
    literal: set[int] = set()
    for token in MarkdownIt().disable(["inline", "code"]).parse(text):
        is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
        if token.map and (token.type == "fence" or is_comment):
            literal.update(range(*token.map))
    return [
        Line(line, literal=True) if number in literal else Line(_as_markdown(line))
        for number, line in enumerate(text.split("\n"))
    ]


def _as_markdown(line: str) -> str:
    line = _DRAWN_BULLET.sub(r"\1- ", line)
    line = _MISTYPED_BOX.sub(lambda box: f"{box[1]} [{box[2] or ' '}] ", line)
    if not (box := _DRAWN_BOX.match(line)):
        return line
    return f"{box[1]}- [{' ' if (box[2] or box[3]) in '☐□ ' else 'x'}] {box[4].rstrip(' |')}"


def _outline(lines: list[Line], optional: frozenset[str]) -> Outline:
    return outline_of("\n".join(line.text for line in lines), optional)


def _boxes(lines: list[Line], optional: frozenset[str]) -> Iterator[Task]:
    """Read as a plan is read, but each with only its own lines: a sub-box stays a sub-box."""
    outline = _outline(lines, optional)
    owners = {number: box.line for box in outline.boxes for number in range(box.line, box.end)}
    bodies = defaultdict(list)
    for number, owner in sorted(owners.items()):
        bodies[owner].append(lines[number])
    for task in checklist.parse("", outline).tasks:
        yield with_body(task, bodies[int(task.key)][1:])

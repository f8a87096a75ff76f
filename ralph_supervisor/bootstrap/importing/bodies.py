"""The text under a task in a document, sorted into detail, criteria and a verify command."""

import re
from collections.abc import Iterable
from textwrap import dedent

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.plans.checklist.boxes import verify_command
from ralph_supervisor.plans.model import Task, all_of

BOX = re.compile(r"(?m)^([ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]+)\[([xX_\W])\][ \t]+")
_STATES = {"x": "(done) ", "!": "(blocked) ", "-": "(cancelled) "}
_BULLET = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s+")
CRITERIA_LABEL = re.compile(
    r"[\W_]*(?:acceptance(?: criteria)?|akzeptanzkriterien|critères d.acceptation"
    r"|criterios de aceptación|critérios de aceitação|критерии при[её]мки"
    r"|kryteria akceptacji|验收标准|驗收標準|受け入れ(?:基準|条件)|인수 (?:기준|조건))[\W_]*",
    re.IGNORECASE,
)


class Line(Struct, frozen=True):
    text: str
    literal: bool = False  # in a code fence or a comment


def with_body(task: Task, lines: Iterable[Line]) -> Task:
    detail: list[str] = []
    criteria: list[list[str]] = []
    commands: list[str] = []
    listing = False
    for line in lines:
        bullet = _BULLET.match(line.text)
        if line.literal:
            detail.append(line.text)
        elif command := verify_command(line.text[bullet.end() if bullet else 0 :].strip()):
            commands.append(command)
        elif CRITERIA_LABEL.fullmatch(line.text):
            listing = True
        elif listing and bullet:
            criteria.append([unboxed(line.text)[bullet.end() :]])
        elif listing and criteria and re.match(r"\s+\w|[a-z]", line.text):  # a wrapped line
            criteria[-1].append(line.text.strip())
        elif line.text.strip() or not listing:
            listing = False
            detail.append(unboxed(line.text))
    text = dedent("\n".join(detail)).strip("\n").removesuffix("\n---").rstrip()
    return replace(
        task, detail=text, criteria=tuple(map(" ".join, criteria)), verify=all_of(commands)
    )


def unboxed(text: str) -> str:
    """A step or criterion is no task, but the agent should know if it is done."""
    return BOX.sub(lambda box: box[1] + _STATES.get(box[2].lower(), ""), text)

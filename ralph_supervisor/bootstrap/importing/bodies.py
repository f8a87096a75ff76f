"""The text under a task in a document, sorted into detail, criteria and a verify command."""

import re
from collections.abc import Iterable
from textwrap import dedent

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.plans.checklist import boxes as checklist
from ralph_supervisor.plans.checklist.outline import outline_of
from ralph_supervisor.plans.model import Task, all_of

BOX = re.compile(r"(?m)^([ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]+)\[([ xX])\][ \t]+")
_BULLET = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s+")
_CRITERIA_LABEL = re.compile(
    r"[\W_]*(?:acceptance(?: criteria)?|akzeptanzkriterien|critères d.acceptation"
    r"|criterios de aceptación|critérios de aceitação|критерии при[её]мки"
    r"|验收标准|驗收標準|受け入れ(?:基準|条件)|인수 (?:기준|조건))[\W_]*",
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
        if line.literal:
            detail.append(line.text)
        elif command := _verify_command(line.text):
            commands.append(command)
        elif _CRITERIA_LABEL.fullmatch(line.text):
            listing = True
        elif listing and (bullet := _BULLET.match(line.text)):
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
    return BOX.sub(lambda box: box[1] + "(done) " * (box[2] != " "), text)


def _verify_command(line: str) -> str:
    """What this line would mean under a box of a plan."""
    if "verify" not in line.lower():
        return ""
    plan = f"- [ ] task\n  {line}\n"
    return checklist.parse(plan, outline_of(plan, frozenset())).tasks[0].verify

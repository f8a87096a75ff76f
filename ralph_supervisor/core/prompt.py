"""What the agent is told. Only the user's prompt file and the task itself can make it long."""

import re
from collections.abc import Sequence

from msgspec import Struct

from ralph_supervisor.core.records import Kind
from ralph_supervisor.plans.model import Mark, Task
from ralph_supervisor.text import BOM, listed, one_line


def _extra(kind: Kind, title: str, detail: str) -> tuple[Kind, Task]:
    return kind, Task(f"({kind})", title, Mark.OPEN, detail=detail)


# The work that is not in the plan.
EXTRAS = dict(
    [
        _extra(
            "repair",
            "Make the failing checks pass",
            "Every task in the plan is done, but the checks fail. Fix the cause.",
        ),
        _extra(
            "closing",
            "Closing call: finish anything still in hand",
            "Every task in the plan is done. If work is left, do it or add it to the plan. "
            "If none is, change nothing and give the exit signal.",
        ),
        _extra(
            "prompt",
            "Carry on with the work that the instructions describe",
            "There is no list of tasks. Take the next useful step.",
        ),
    ]
)
_MOST_DETAIL = 12_000
_MOST_NOTES = 4000


class Memo(Struct, frozen=True, kw_only=True):
    """What a fresh session cannot know."""

    done: int = 0
    total: int = 0
    last_done: Sequence[str] = ()
    parked: Sequence[tuple[str, str]] = ()  # with the reason
    last_words: str = ""
    left_behind: Sequence[str] = ()  # the files that earlier attempts changed


class Brief(Struct, frozen=True, kw_only=True):
    task: Task
    is_last: bool = False  # of the plan's open tasks
    plan_file: str = ""
    notes_file: str = ""
    checks: Sequence[str] = ()
    instructions: str = ""  # the prompt file, unless the session has it already
    memo: Memo | None = None
    from_user: Sequence[str] = ()
    feedback: Sequence[str] = ()


def compose(brief: Brief) -> str:
    before = _join(
        # Never first, where a leading slash would be a command to the CLI.
        _section("The project's instructions", brief.instructions.removeprefix(BOM)),
        _section("So far", _memo(brief.memo) if brief.memo else ""),
    )
    after = _join(
        describe(brief.task),
        _places(brief),
        _section("From the user", "\n".join(f"- {words}" for words in brief.from_user)),
        _section("What Ralph found", _join(*brief.feedback)),
    )
    return (
        _join(_inert(before), f"Your task: {one_line(brief.task.name, 2000)}", _inert(after)) + "\n"
    )


def with_notes(prompt: str, name: str, notes: str) -> str:
    """For a fresh session, so that it need not open them."""
    fits = notes.strip() and len(notes) <= _MOST_NOTES
    return f"{_inert(_section(f'All of {name}', notes))}\n\n{prompt}" if fits else prompt


def compose_review(task: Task, evidence: str, parts: Sequence[str], part: int) -> str:
    criteria = "" if task.criteria else "It lists no criteria, so the task itself is the only one."
    diff = parts[part] if parts else "No file changed. See whether the work is there already."
    if len(parts) > 1:
        rest = "The other parts are reviewed separately; read the project for what they hold."
        diff = f"This is part {part + 1} of {len(parts)}. {rest}\n\n{diff}"
    sections = (
        _section("What Ralph found", evidence),
        _section("The diff, from here to the end", diff),
    )
    body = _inert(_join(describe(task), criteria, *sections))
    return f"Your task: Review the work done on: {one_line(task.name, 2000)}\n\n{body}\n"


def describe(task: Task) -> str:
    criteria = "".join(f"\n- {line}" for line in task.criteria if line not in task.detail)
    text = _join(task.detail, criteria and f"Acceptance criteria:{criteria}")
    return text if len(text) <= _MOST_DETAIL else f"{text[:_MOST_DETAIL]}\n[The plan has the rest.]"


def _places(brief: Brief) -> str:
    patterns = " (Codebase Patterns go on top)" if brief.notes_file.endswith("progress.txt") else ""
    lines = (
        brief.plan_file and f"Plan: {brief.plan_file}",
        brief.notes_file and f"Notes: {brief.notes_file}{patterns}",
        brief.checks and f"Checks: {'; '.join(brief.checks)}",
        brief.task.verify and f"This must also pass: {brief.task.verify}",
        brief.is_last and "This is the plan's last open task.",
    )
    return "\n".join(line for line in lines if isinstance(line, str) and line)


def _memo(memo: Memo) -> str:
    lines = [f"{memo.done} of {memo.total} tasks are done."] if memo.done else []
    lines += [f"Done: {one_line(title, 100)}" for title in memo.last_done[-5:]]
    lines += [
        f"Parked, so leave it: {one_line(title, 100)} ({one_line(why, 150)})"
        for title, why in memo.parked[-5:]
    ]
    if memo.left_behind:
        lines.append(f"Earlier attempts at your task changed {listed(memo.left_behind)}.")
    if memo.last_words:
        lines.append(f"The last attempt ended with: {memo.last_words}")
    return "\n".join(lines)


def _section(heading: str, body: str) -> str:
    return f"# {heading}\n\n{body.strip()}" if body.strip() else ""


def _join(*parts: str) -> str:
    return "\n\n".join(part.strip("\r\n") for part in parts if part.strip())


def _inert(text: str) -> str:
    """Only Ralph's own line assigns a task."""
    return re.sub(r"(?m)^(?=Your task:)", "> ", text)

"""Questions about a plan, and about what changed between two versions of it."""

import re
from collections.abc import Collection, Iterable, Iterator

from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Mark, Plan, Summary, Task
from ralph_supervisor.text import listed, one_line

TEMPLATE_MARK = "REPLACE ME"


def is_owed(task: Task) -> bool:
    """Whether the task stands between the plan and being finished."""
    return task.required and task.mark in (Mark.OPEN, Mark.BLOCKED)


def summarize(plan: Plan) -> Summary:
    first = next(_ready(plan), None)
    return Summary(
        total=sum(task.mark != Mark.CANCELLED for task in plan.tasks),
        done=sum(task.mark == Mark.DONE for task in plan.tasks),
        open_required=sum(map(is_owed, plan.tasks)),
        next=(first.id or first.title) if first else None,
    )


def cancelled(plan: Plan) -> int:
    return sum(task.mark == Mark.CANCELLED for task in plan.tasks)


def unread_notice(plan: Plan) -> str:
    """Empty unless the plan has what looks like an open task, and is not read as one."""
    if not plan.unread:
        return ""
    advice = (
        "Move each story into the one list."
        if plan.kind == "prd"
        else 'Write a task as "- [ ] text", close any code fence or comment that is left open, '
        "and put a box that is no task in backticks."
    )
    places = listed([f'"{place}"' for place in plan.unread], 3)
    return f"Not read as tasks, though they look like open ones: {places}. {advice}"


def refuse_unread(plan: Plan, path: object) -> None:
    """A plan must not pass for finished while it may hold open tasks."""
    summary = summarize(plan)
    if plan.unread and summary.total and not summary.open_required:
        raise RalphError(f"{path}: may not be finished. {unread_notice(plan)}")


def find(plan: Plan, key: str) -> Task | None:
    return next((task for task in plan.tasks if task.key == key), None)


def descendants(plan: Plan, key: str) -> list[Task]:
    return [task for task in with_descendants(plan, {key}) if task.key != key]


def with_descendants(plan: Plan, keys: Iterable[str]) -> Iterator[Task]:
    family = set(keys)
    for task in plan.tasks:  # a box comes before those under it
        if task.key in family or task.parent in family:
            family.add(task.key)
            yield task


def assignable(plan: Plan, parked: Collection[str], busy: Collection[str] = ()) -> Task | None:
    """The next task to work on. Beside `busy` ones, only a task under the same heading."""
    blocked = (task.key for task in plan.tasks if task.mark == Mark.BLOCKED)
    held = {task.key for task in with_descendants(plan, (*parked, *busy, *blocked))}
    first = next((task for task in _ready(plan) if task.key not in held), None)
    sections = {task.section for task in plan.tasks if task.key in busy}
    return first if first and sections <= {first.section} else None


def newly_ticked(before: Plan, after: Plan) -> list[Task]:
    done = _done(after)
    return [task for task in before.tasks if task.mark != Mark.DONE and task.key in done]


def is_template(plan: Plan) -> bool:
    return any(task.mark == Mark.OPEN and TEMPLATE_MARK in task.title for task in plan.tasks)


def refuse_template(plan: Plan, path: object) -> None:
    if is_template(plan):
        raise RalphError(
            f'{path}: still has the template\'s "{TEMPLATE_MARK}" task. Write your tasks there, '
            "or make them from a document with `ralph-import`."
        )


def lookup(plan: Plan, words: str) -> Task:
    """The one task with this id, key or title, or with these words in its title."""
    wanted = _folded(words)
    affirmed = rf"(?<!\bnot )(?<!n['’]t )(?<!\bnever ){re.escape(wanted)}"
    found = (
        [task for task in plan.tasks if wanted and _folded(task.id) == wanted]
        or [task for task in plan.tasks if task.key == words]
        or [task for task in plan.tasks if _folded(task.title) == wanted]
        or [task for task in plan.tasks if re.search(affirmed, _folded(task.name))]
    )
    if len(found) == 1 and wanted:
        return found[0]
    if not found or not wanted:
        names = listed([task.name for task in plan.tasks]) or "no tasks"
        raise RalphError(f'No task matches "{one_line(words)}". The plan has: {names}.')
    choices = listed([f"{task.key} ({task.title})" for task in found])
    raise RalphError(f'"{one_line(words)}" matches several tasks. Name one of: {choices}.')


def _ready(plan: Plan) -> Iterator[Task]:
    done = _done(plan)
    for task in plan.tasks:
        if task.required and task.mark == Mark.OPEN and done.issuperset(task.depends_on):
            yield task


def _done(plan: Plan) -> set[str]:
    return {task.key for task in plan.tasks if task.mark == Mark.DONE}


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())

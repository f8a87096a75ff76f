"""What counts of the agent's edits to its copy of the plan: ticks, new tasks and notes."""

from msgspec import Struct

from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.format import PlanFormat
from ralph_supervisor.plans.keys import with_keys
from ralph_supervisor.plans.model import Addition, Mark, Plan, Task
from ralph_supervisor.plans.queries import descendants, find, newly_ticked


class Proposal(Struct, frozen=True):
    ticked: bool = False  # its own task
    blocked: bool = False
    steps: list[Task] = []  # ticked under its task, or among those that it has added
    others: list[Task] = []
    additions: tuple[Addition, ...] = ()


def read_proposal(syntax: PlanFormat, plan: Plan, task: Task, before: str, after: str) -> Proposal:
    """`plan` gives the keys. A copy that cannot be read proposes nothing."""
    try:
        base = syntax.parse(before, plan)
        edited = syntax.parse(after, base)
    except RalphError:
        return Proposal()
    own, ticks = find(edited, task.key), newly_ticked(base, edited)
    inner = {step.key for step in descendants(base, task.key)}
    known = {each.key for each in base.tasks}
    edited = _with_parts_as_new(base, edited)
    new = [each for each in edited.tasks if each.key not in known and each.mark == Mark.DONE]
    return Proposal(
        ticked=own is not None and own.mark == Mark.DONE,
        blocked=own is not None and own.mark == Mark.BLOCKED,
        steps=[each for each in ticks if each.key in inner] + new,
        others=[each for each in ticks if each.key not in {task.key, *inner}],
        additions=syntax.additions(base, edited),
    )


def _with_parts_as_new(base: Plan, edited: Plan) -> Plan:
    """A task with other words, beside a new one, is a part of a split task and not a rewording."""
    titles = {task.key: task.title for task in base.tasks}
    is_new = [task.key not in titles for task in edited.tasks]
    kept = {
        task.key: task.key
        for at, task in enumerate(edited.tasks)
        if titles.get(task.key, task.title) == task.title
        or not any(is_new[max(at - 1, 0) : at + 2])
    }
    return with_keys(edited, kept, base.tasks)

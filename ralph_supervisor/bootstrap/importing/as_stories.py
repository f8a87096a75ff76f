"""Tasks as stories of a prd.json."""

from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from ralph_supervisor.plans.model import Mark, Task, all_of
from ralph_supervisor.plans.prd.stories import Story, id_of


def flattened(tasks: Sequence[Task]) -> list[Task]:
    """prd.json has no sub-tasks, and no cancelled or optional ones; optional ones go last."""
    families: dict[str | None, list[Task]] = {}
    for task in tasks:
        families[task.key] = families.get(task.parent, [])
        families[task.key] += [] if task.mark == Mark.CANCELLED else [task]
    heads = (task for task in tasks if families[task.key] and families[task.key][0] is task)
    merged = (_merged(head, families[head.key][1:]) for head in heads)
    return [replace(task, required=True) for task in sorted(merged, key=lambda t: not t.required)]


def _merged(task: Task, steps: list[Task]) -> Task:
    lines = [task.detail]
    for step in steps:
        lines += [f"- {'(done) ' * (step.mark == Mark.DONE)}{step.title}", step.detail]
    is_unfinished = task.mark == Mark.DONE and any(step.mark != Mark.DONE for step in steps)
    return replace(
        task,
        mark=Mark.OPEN if is_unfinished else task.mark,
        detail="\n".join(filter(None, lines)),
        criteria=tuple(criterion for each in (task, *steps) for criterion in each.criteria),
        verify=all_of([each.verify for each in (task, *steps) if each.verify]),
    )


def new_stories(tasks: Sequence[Task], existing: list[Story]) -> list[Story]:
    """With ids and priorities that follow those of the `existing` stories."""
    ids = _ids(tasks, set(map(id_of, existing)))
    priorities = [story.get("priority") for story in existing]
    numbers = [priority for priority in priorities if isinstance(priority, int)]
    stories = []
    for priority, task in enumerate(tasks, max(numbers, default=0) + 1):
        optional = {
            "verify": task.verify,
            "dependsOn": [ids[key] for key in task.depends_on if key in ids],
            "blocked": task.mark == Mark.BLOCKED,
            # A story without one comes last, so ours would overtake it.
            "priority": priority if numbers == priorities else None,
        }
        stories.append(
            {"id": ids[task.key], "title": task.title, "description": task.detail}
            | {"acceptanceCriteria": list(task.criteria)}
            | {name: value for name, value in optional.items() if value}
            | {"passes": task.mark == Mark.DONE, "notes": ""}
        )
    return stories


def _ids(tasks: Sequence[Task], taken: set[str]) -> dict[str, str]:
    wanted = taken | {task.id for task in tasks}
    unused = (name for number in count(1) if (name := f"US-{number:03}") not in wanted)
    ids = {}
    for task in tasks:
        ids[task.key] = task.id if task.id and task.id not in taken else next(unused)
        taken.add(ids[task.key])
    return ids

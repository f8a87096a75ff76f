"""Adding tasks to a plan of either kind, and proving that the plan then says what was meant."""

import heapq
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.bootstrap.changes import Changes
from ralph_supervisor.bootstrap.importing.as_checklist import checklist_text, title_in_checklist
from ralph_supervisor.bootstrap.importing.as_stories import flattened, new_stories
from ralph_supervisor.bootstrap.scaffold import PLACEHOLDER
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Mark, Plan, Task
from ralph_supervisor.plans.prd import story_edits
from ralph_supervisor.plans.prd.stories import list_in
from ralph_supervisor.text import BOM, listed, plain


class Batch(Struct, frozen=True):
    """The tasks of one source. Each one's detail is its own, without what is under it."""

    source: str
    tasks: Sequence[Task]
    unique_titles: bool = False  # as they hold a tracker's id


class Added(Struct, frozen=True):
    source: str
    tasks: Sequence[Task]
    already_there: int


def add_tasks(
    changes: Changes, path: Path, optional_sections: Sequence[str], batch: Batch
) -> Added:
    file = PlanFile(path, optional_sections)
    before = file.read()
    offered = list(_in_order([_cleaned(task) for task in batch.tasks], batch.source))
    offered = flattened(offered) if before.kind == "prd" else list(_blocked_in_turn(offered))
    if tasks := _new(offered, before, batch.unique_titles):
        if before.kind == "prd":
            text, titles = _with_stories(file, before, tasks), [task.title for task in tasks]
        else:
            addition = checklist_text(tasks, _line(batch.source), "".join(optional_sections[:1]))
            text, titles = _with_boxes(before, addition), list(map(title_in_checklist, tasks))
        changes.write(path, text)
        meant = (replace(task, title=title) for task, title in zip(tasks, titles, strict=True))
        if _facts(file.read().tasks) != _facts([*before.tasks, *meant]):
            raise RalphError(
                f"{path}: would not read back with the tasks of {batch.source}, so nothing was "
                "changed. Close any code fence or comment that it leaves open."
            )
    return Added(batch.source, tasks, len(offered) - len(tasks))


def _cleaned(task: Task) -> Task:
    detail, verify = plain("\n".join(task.detail.splitlines())), plain(task.verify).strip()
    if "\n" in verify:  # A plan's command is one line, and joining these could change them.
        detail, verify = f"{detail}\nTo check it:\n{verify}", ""
    criteria = (re.sub(r"^(?:[-*+] )?(?:\[ \] )?", "", _line(each)) for each in task.criteria)
    return replace(
        task,
        title=_line(task.title) or "Untitled",
        heading=_line(task.heading),
        detail=detail.strip("\n"),
        criteria=tuple(filter(None, criteria)),
        verify=verify,
    )


def _line(text: str) -> str:
    return " ".join(plain(" ".join(text.split())).split())


def _in_order(tasks: list[Task], source: str) -> Iterator[Task]:
    """As given, except that a task waits for those that it depends on."""
    places = {task.key: place for place, task in enumerate(tasks)}
    needs = ([places[key] for key in task.depends_on if key in places] for task in tasks)
    sorter = TopologicalSorter(dict(enumerate(needs)))
    try:
        sorter.prepare()
    except CycleError as cycle:
        names = listed([tasks[place].name for place in cycle.args[1][1:]])
        raise RalphError(f"{source}: {names} depend on each other. Break the circle.") from None
    ready: list[int] = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        yield tasks[place := heapq.heappop(ready)]
        sorter.done(place)


def _blocked_in_turn(tasks: list[Task]) -> Iterator[Task]:
    """A checklist has no dependencies, so a task that waits for a blocked one is blocked too."""
    blocked: set[str] = set()
    for task in tasks:
        if task.mark == Mark.OPEN and not blocked.isdisjoint(task.depends_on):
            task = replace(task, mark=Mark.BLOCKED)
        if task.mark == Mark.BLOCKED:
            blocked.add(task.key)
        yield task


def _new(tasks: list[Task], plan: Plan, unique_titles: bool) -> list[Task]:
    """Two documents may each have a "Write tests": only if most match is it the same one."""
    titles = {task.title for task in plan.tasks}
    unknown = [task for task in tasks if not {task.title, title_in_checklist(task)} & titles]
    return unknown if unique_titles or 2 * len(unknown) < len(tasks) else tasks


def _with_boxes(plan: Plan, addition: str) -> str:
    newline = "\r\n" if "\r\n" in plan.text else "\n"
    kept = re.sub(rf"(?m)^- \[ \] {re.escape(PLACEHOLDER)}\s*?$\n?", "", plan.text)
    gap = "\n" * (2 - kept.replace("\r", "")[-2:].count("\n")) if kept.endswith("\n") else "\n\n"
    return kept + (gap + addition).replace("\n", newline)


def _with_stories(file: PlanFile, plan: Plan, tasks: list[Task]) -> str:
    document = json.loads(plan.text.removeprefix(BOM))
    _, stories = list_in(document)
    stories[:] = [story for story in stories if story.get("title") != PLACEHOLDER]
    keeps_layout = len(stories) == len(plan.tasks) > 0
    stories += new_stories(tasks, stories)
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    text = text.replace("\n", "\r\n") if "\r\n" in plan.text else text
    if not keeps_layout:
        return text
    added = story_edits.additions(plan, file.parse(text, plan), with_verify=True)
    return story_edits.with_additions(plan, list(added)).text


def _facts(tasks: Iterable[Task]) -> Counter[object]:
    real = (task for task in tasks if task.title != PLACEHOLDER)
    return Counter((task.title, task.mark, task.required, task.verify) for task in real)

"""Tasks as Markdown in which no text of theirs can pass for a box, a heading or a verify line."""

import re
from collections.abc import Iterator, Sequence
from textwrap import indent

from ralph_supervisor.plans.checklist.boxes import SIGNS
from ralph_supervisor.plans.model import Task

_STRUCTURE = re.compile(r"(?im)<!--|^(?:[^\w\n]|[\d_])*?(?:\[.\]|#|```|~~~|--|==|verify)")


def checklist_text(tasks: Sequence[Task], source: str, optional_heading: str) -> str:
    # The first level, so that the tasks are under no Optional heading that ends the plan so far.
    lines = [f"# From {_heading(source)}", ""]
    heading, depths = "", dict[str | None, int]()
    for task in tasks:
        wanted = task.heading if task.required else optional_heading
        if wanted != heading:
            heading = wanted
            lines += [*([""] if lines[-1] else []), f"## {_heading(heading) or 'More tasks'}", ""]
        depths[task.key] = depth = depths.get(task.parent, -1) + 1
        lines.append(indent(f"- [{SIGNS[task.mark]}] {title_in_checklist(task)}", "  " * depth))
        lines += (indent(part, "  " * (depth + 1)) for part in _under_the_box(task))
    return "\n".join(lines) + "\n"


def _under_the_box(task: Task) -> Iterator[str]:
    if _STRUCTURE.search(task.detail):
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", task.detail)))
        yield f"{fence}text\n{task.detail}\n{fence}"
    elif task.detail:
        yield task.detail
    if task.criteria:
        yield "Acceptance criteria:"
    for criterion in task.criteria:
        yield f"- {'That: ' if _STRUCTURE.match(criterion) else ''}{_inline(criterion)}"
    if task.verify:
        yield f"verify: `` {task.verify} ``" if "`" in task.verify else f"verify: `{task.verify}`"


def _heading(text: str) -> str:
    return re.sub(r"\[(.)\]", r"(\1)", _inline(text))


def _inline(text: str) -> str:
    return text.replace("<!--", r"<\!--")


def title_in_checklist(task: Task) -> str:
    return _inline(task.name)

"""What the commands that set a project up tell their user."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from ralph_supervisor.bootstrap.importing.adding import Added
from ralph_supervisor.core.checks import CheckResult
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Mark
from ralph_supervisor.plans.queries import TEMPLATE_MARK, is_template
from ralph_supervisor.project import layout_at
from ralph_supervisor.settings.load import load
from ralph_supervisor.text import counted, duration, one_line

_EXCERPT_LINES = 12


def about_tasks(added: Added) -> Iterator[str]:
    """Verify commands are shown whole, as Ralph will run them."""
    skipped = f"; {added.already_there:,} already in the plan" if added.already_there else ""
    yield f"\nAdded {counted(len(added.tasks), 'task')} from {added.source}{skipped}."
    for task in added.tasks:
        margin = "    " if task.parent else "  "
        remark = f" ({task.mark})" if task.mark != Mark.OPEN else ""
        yield f"{margin}- {one_line(task.name)}{remark}{'' if task.required else ' (optional)'}"
        yield from (f"{margin}    {one_line(criterion)}" for criterion in task.criteria)
        if task.verify:
            yield f"{margin}    verify: {task.verify}"
    if any(task.verify for task in added.tasks):
        yield "Ralph will run the verify commands above. Read them first."


def about_check(result: CheckResult) -> Iterator[str]:
    if result.status == "passed":
        yield f"  passed in {duration(result.seconds)}"
        return
    yield {
        "failed": "  failed. A run can start, but finishes only when the tests pass:",
        "absent": "  has nothing to say yet. A run leaves it out until it has:",
        "timed_out": "  timed out. Raise CHECK_TIMEOUT_MINUTES, or set CHECK_COMMAND, in .ralphrc:",
        "cannot_start": "  cannot start. Correct CHECK_COMMAND:",
    }[result.status]
    yield from (f"    {line}" for line in result.excerpt.splitlines()[-_EXCERPT_LINES:])


def next_steps(root: Path, plan: Path) -> Iterator[str]:
    name = os.path.relpath(plan, root)
    settings = load(root, {}, {}).settings
    yield "\nNext:"
    if root != Path.cwd():
        yield f"  cd {shlex.quote(os.path.relpath(root))}"
    if is_template(PlanFile(plan, settings.optional_sections).read()):
        yield f"  Write your tasks where {name} says {TEMPLATE_MARK}, or run: ralph-import DOCUMENT"
    is_default = layout_at(root, settings).plan == plan
    yield "  ralph --monitor" + ("" if is_default else f" --plan {shlex.quote(name)}")

"""`ralph plan`: the plan as Ralph reads it."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import asdict

from ralph_supervisor.cli.command import Command
from ralph_supervisor.plans import queries
from ralph_supervisor.plans.checklist.boxes import SIGNS
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Mark, Plan, Task
from ralph_supervisor.project import find_root, layout_at
from ralph_supervisor.settings.load import load
from ralph_supervisor.text import counted, listed, one_line, plain

_COLOURS = {Mark.DONE: "green", Mark.BLOCKED: "red", Mark.CANCELLED: "bright_black"}


@click.command(cls=Command)
@click.option("--plan", "plan_file", metavar="FILE", help="A Markdown checklist or prd.json.")
@click.option("--json", "as_json", is_flag=True, help="Print total, done, open_required and next.")
def main(plan_file: str | None, as_json: bool) -> None:
    """Show the plan as Ralph reads it, and which task is next."""
    root = find_root(Path.cwd(), here=bool(plan_file))
    settings = load(
        root, {"plan_file": plan_file} if plan_file else {}, os.environ, only_to_show=True
    ).settings
    layout = layout_at(root, settings)
    file = PlanFile(layout.plan, settings.optional_sections)
    plan = file.read() if layout.plan.exists() else file.parse("")
    if as_json:
        click.echo(json.dumps(asdict(queries.summarize(plan))))
        return
    click.secho(f"{_shown(layout.plan)}: {_totals(plan)}", bold=True)
    click.echo("\n".join([*_listing(plan), "", _outlook(plan)]))
    if notice := queries.unread_notice(plan):
        click.secho(notice, fg="yellow")
    for other in layout.other_plans:
        click.echo(f"Also here, and not used without --plan: {_shown(other)}")


def _shown(path: Path) -> str:
    return plain(os.path.relpath(path))


def _totals(plan: Plan) -> str:
    summary = queries.summarize(plan)
    if not summary.total:
        return "no tasks"
    done = f"{summary.done:,} of {counted(summary.total, 'task')} done"
    optional = summary.total - summary.done - summary.open_required
    others = {"optional": optional, "cancelled": queries.cancelled(plan)}
    rest = "".join(f", {count:,} {name}" for name, count in others.items() if count)
    return f"{done}, {summary.open_required:,} to do{rest}"


def _listing(plan: Plan) -> Iterator[str]:
    undone = {task.key: task.id for task in plan.tasks if task.mark != Mark.DONE}
    depths: dict[str | None, int] = {None: 0}
    section, required = None, {task.section for task in plan.tasks if task.required}
    for task in plan.tasks:
        if task.section != section:
            section = task.section
            heading = one_line(task.heading) + " (not required)" * (section not in required)
            yield f"\n{click.style(heading, bold=True)}" if heading else ""
        depths[task.key] = depths[task.parent] + 1
        yield from _entry(task, "  " * depths[task.key], undone, section in required)


def _entry(task: Task, margin: str, undone: dict[str, str], among_required: bool) -> Iterator[str]:
    box = click.style(f"[{SIGNS[task.mark]}]", fg=_COLOURS.get(task.mark))
    yield f"{margin}{box} {one_line(task.name)}" + " (not required)" * (
        among_required and not task.required
    )
    waits_for = [undone[key] for key in task.depends_on if key in undone]
    if waits_for and task.mark != Mark.DONE:
        yield click.style(f"{margin}    waits for {listed(waits_for)}", dim=True)
    if task.verify:
        yield click.style(f"{margin}    verify: {one_line(task.verify)}", dim=True)


def _outlook(plan: Plan) -> str:
    summary = queries.summarize(plan)
    if not summary.total:
        example = "a story" if plan.kind == "prd" else 'a line such as "- [ ] Add a login page"'
        return f"A run would work from the prompt alone. A task is {example}."
    if queries.is_template(plan):
        return (
            f"This is still the template. Write your tasks where it says {queries.TEMPLATE_MARK}."
        )
    if task := queries.assignable(plan, parked=()):
        return f"Next: {one_line(task.name)}"
    if summary.open_required:
        return "Nothing can start: each task left is blocked, or waits for another."
    return f"Every required task{' that Ralph can read' * bool(plan.unread)} is done."

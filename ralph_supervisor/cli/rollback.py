"""`ralph --rollback [N]`: list the checkpoints, or go back to one."""

import click

from ralph_supervisor.engine.rollback import roll_back
from ralph_supervisor.git import checkpoints
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.project import Project
from ralph_supervisor.store.lock import holding
from ralph_supervisor.text import one_line


def show(project: Project) -> None:
    listed = checkpoints.listed(project)
    if not listed:
        click.echo("There are no checkpoints yet. A run makes one for each task that it accepts.")
        return
    here = Repository(project.root).head()[0]
    width = len(str(listed[-1].number))
    for each in listed:
        branch = f"  ({each.branch or 'no branch'})" if each.branch != here else ""
        when = f"{each.at.astimezone():%Y-%m-%d %H:%M}"
        click.echo(f"{each.number:>{width}}  {when}  {one_line(each.title)}{branch}")
    click.echo("\nGo back to one with `ralph --rollback N`. The present state is saved first.")


def go_back(project: Project, number: int) -> None:
    checkpoint = checkpoints.find(project, number)
    with holding(project):
        saved = roll_back(project, checkpoint)
    place = f"checkpoint {number} ({one_line(checkpoint.title)})"
    if saved is None:
        click.echo(f"The files and the plan are already as at {place}.")
    else:
        click.echo(f"The files and the plan are back at {place}.")
        if (project.root / ".gitmodules").exists():
            click.echo(
                "Submodules are left as they are: `git submodule update` takes them back too."
            )
        click.echo(f"The state before is saved: `ralph --rollback {saved}` returns to it.")

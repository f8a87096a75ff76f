"""`ralph reopen`."""

from pathlib import Path

import click

from ralph_supervisor.cli.command import Command


@click.command(cls=Command)
@click.argument("task")
@click.argument("complaint", metavar='"WHAT IS WRONG"')
def main(task: str, complaint: str) -> None:
    """Untick TASK (its id, or words from its title), and tell the next run what is wrong."""
    from ralph_supervisor.engine.reopening import reopen
    from ralph_supervisor.project import locate
    from ralph_supervisor.text import one_line

    reopened = reopen(locate(Path.cwd()), task, complaint)
    click.echo(f"Reopened: {one_line(reopened.name)}")
    if not reopened.required:
        click.echo("It is optional, so move it under a required heading for a run to take it.")
    click.echo("The next run starts on it with your words and its earlier commits.")

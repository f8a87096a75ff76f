"""`ralph skip`."""

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.steering import give, phrase
from ralph_supervisor.control.protocol import Skip


@click.command(cls=Command)
@click.argument("task", nargs=-1)
def main(task: tuple[str, ...]) -> None:
    """Park the current task, or TASK, and go on to the next.

    TASK is a task's id, its title or a part of the title.
    """
    give(Skip(phrase(task) or None))

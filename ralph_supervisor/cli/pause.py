"""`ralph pause`."""

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.steering import give
from ralph_supervisor.control.protocol import Pause


@click.command(cls=Command)
def main() -> None:
    """Let the current call finish, then start no other until `ralph resume`."""
    give(Pause())

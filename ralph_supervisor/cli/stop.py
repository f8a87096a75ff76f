"""`ralph stop`."""

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.steering import give
from ralph_supervisor.control.protocol import Stop


@click.command(cls=Command)
@click.option("--now", is_flag=True, help="End the current call too. Its work so far is kept.")
def main(now: bool) -> None:
    """End the run after the current call."""
    give(Stop(now))

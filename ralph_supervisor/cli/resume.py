"""`ralph resume`."""

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.steering import give
from ralph_supervisor.control.protocol import Resume


@click.command(cls=Command)
def main() -> None:
    """Carry on after a pause. During a wait, try now.

    To pick up a run that has ended or crashed, use `ralph --resume`.
    """
    give(Resume())

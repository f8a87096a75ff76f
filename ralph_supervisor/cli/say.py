"""`ralph say`."""

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.steering import give, phrase
from ralph_supervisor.control.protocol import Say


@click.command(cls=Command)
@click.argument("text", nargs=-1, required=True)
@click.option("--keep", is_flag=True, help="Make it a standing rule for the rest of the run.")
def main(text: tuple[str, ...], keep: bool) -> None:
    """Put TEXT in the agent's next prompt."""
    if not (words := phrase(text)):
        raise click.UsageError('TEXT is empty. For example: ralph say "Use tabs."')
    give(Say(words, keep))

"""`ralph allow`."""

import click

from ralph_supervisor.agents.claude.permissions import check_rule
from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.steering import give, phrase
from ralph_supervisor.control.protocol import Allow


@click.command(cls=Command)
@click.argument("rule", nargs=-1, required=True)
def main(rule: tuple[str, ...]) -> None:
    """Permit a refused command from the next call on, and retry what was parked for it.

    For example: ralph allow "Bash(docker compose *)". It lasts for this run; EXTRA_ALLOWED_TOOLS
    in .ralphrc makes it last.
    """
    give(Allow(check_rule(phrase(rule))))

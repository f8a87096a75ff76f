"""What the commands that set a project up have in common."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import click

from ralph_supervisor import __version__
from ralph_supervisor.cli.command import Command
from ralph_supervisor.text import plain

version_option = click.version_option(__version__, "-v", "--version")
format_option = click.option(
    "--format",
    "plan_format",
    type=click.Choice(["checklist", "prd"]),
    help="The kind of plan: .ralph/fix_plan.md (the default for a new project) or prd.json.",
)


class ScriptedCommand(Command):
    """Has the exit code for bad arguments that existing scripts expect."""

    usage_code = 3  # To the enable commands, 2 means "already enabled".

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, [*args])
        except click.UsageError as error:
            self.misused(error, args)

    def misused(self, error: click.UsageError, args: list[str]) -> NoReturn:
        error.show()
        sys.exit(self.usage_code)


def enable_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option("--prd", "document", type=Path, metavar="FILE", help="The document to read."),
        click.option(
            "--label",
            metavar="LABEL",
            default="ralph-task",
            show_default=True,
            help="Of the GitHub issues to take.",
        ),
        click.option(
            "--limit",
            metavar="N",
            type=click.IntRange(0),
            default=50,
            show_default=True,
            help="Most issues to take; 0 for all.",
        ),
        click.option(
            "--force",
            is_flag=True,
            help="Write the prompt, AGENT.md and .ralphrc afresh, keeping copies. The plan stays.",
        ),
        click.option("--forward", is_flag=True, help="Make the project's ralph.sh start Ralph."),
        click.option("--skip-checks", is_flag=True, help="Do not try the project's checks."),
        version_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def tell(*lines: str) -> None:
    """Skips empty lines."""
    for line in filter(None, lines):
        click.echo(plain(line))

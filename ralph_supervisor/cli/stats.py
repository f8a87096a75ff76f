"""`ralph-stats`."""

import sys
from pathlib import Path

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import locate
from ralph_supervisor.text import listed, plain


@click.command("ralph-stats", cls=Command)
def main() -> None:
    """Print the totals of all runs in this project, as JSON."""
    from ralph_supervisor.views.fields import as_json
    from ralph_supervisor.views.files import metrics_file
    from ralph_supervisor.views.stats import read_stats

    try:
        path = metrics_file(locate(Path.cwd()))
        stats, unreadable = read_stats(path)
    except RalphError as error:
        click.echo(as_json({"error": plain(str(error))}), err=True)
        sys.exit(error.exit_code)
    if unreadable:
        lines = listed([str(number) for number in unreadable])
        click.echo(plain(f"ralph: {path}: left out unreadable lines: {lines}."), err=True)
    click.echo(as_json(stats))

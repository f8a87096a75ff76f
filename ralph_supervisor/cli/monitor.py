"""`ralph-monitor`."""

import sys
from pathlib import Path

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.project import Project, locate


@click.command("ralph-monitor", cls=Command)
def main() -> None:
    """Watch and steer this project's run, or look at the last one.

    Press ? for the keys. Leaving with q does not stop the run.
    """
    attach(locate(Path.cwd()))


def attach(project: Project) -> None:
    """Show the dashboard; without a terminal, the status."""
    from ralph_supervisor.cli.status import show
    from ralph_supervisor.store.lock import is_live

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        show(project, as_json=False)
        return

    from ralph_supervisor.dashboard.app import Dashboard

    dashboard = Dashboard(project)
    dashboard.run()
    if dashboard.return_code:
        sys.exit(dashboard.return_code)
    if is_live(project):
        click.echo(
            "Detached. The run goes on, also if you close this terminal.\n"
            "  ralph-monitor    comes back to it\n"
            "  ralph --status   tells how it went\n"
            "  ralph stop       ends it after this call"
        )
    else:
        show(project, as_json=False)

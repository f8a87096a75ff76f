"""`ralph-setup`."""

from pathlib import Path

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.setting_up import format_option, tell, version_option


@click.command(cls=Command)
@click.argument("name", default="my-project")
@format_option
@version_option
def main(name: str, plan_format: str | None) -> None:
    """Make the folder NAME (default: my-project) a new git repository that Ralph can work in."""
    from ralph_supervisor.bootstrap import scaffold
    from ralph_supervisor.bootstrap.telling import next_steps
    from ralph_supervisor.settings.table import Settings

    root = Path(name).resolve()
    layout = scaffold.layout_for(root, Settings(), plan_format)
    with scaffold.new_project(root, scaffold.Blueprint(root.name, layout)) as changes:
        files = ", ".join(changes.names(changes.created))
    tell(f"Made {root} with {files}.", *next_steps(root, layout.plan))

"""`ralph-enable`."""

from pathlib import Path
from typing import Any

import click

from ralph_supervisor.cli.setting_up import ScriptedCommand, enable_options, tell
from ralph_supervisor.errors import RalphError


@click.command(cls=ScriptedCommand)
@click.option(
    "--from", "source", type=click.Choice(["beads", "github", "prd"]), help="Where the tasks are."
)
@click.option("--skip-tasks", is_flag=True, help="Take no tasks; you write the plan.")
@click.option("--non-interactive", is_flag=True, help="Ask nothing; take beads and GitHub issues.")
@enable_options
def main(source: str | None, skip_tasks: bool, non_interactive: bool, **flags: Any) -> None:
    """Set up the project in this folder for Ralph. Files that exist are kept.

    Exits with 2 if it is set up already, and with 3 for bad arguments.
    """
    from ralph_supervisor.bootstrap import enable, wizard
    from ralph_supervisor.bootstrap.telling import next_steps

    choices = enable.Choices(**flags).with_source("none" if skip_tasks else source)
    found = enable.survey(Path.cwd(), choices)
    tell(found.description)
    if not non_interactive:
        try:
            choices = wizard.ask(found, choices)
        except click.Abort:
            advice = "To take the defaults, add --non-interactive."
            raise RalphError(f"Got no answer, so nothing was changed. {advice}") from None
    enable.enable(found, choices, [each for each in found.sources if each != "prd"], tell)
    tell(*next_steps(found.root, found.layout.plan))

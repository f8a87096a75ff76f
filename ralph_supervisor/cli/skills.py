"""`ralph skills`."""

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.setting_up import tell


@click.command(cls=Command)
@click.argument("action", metavar="install", type=click.Choice(["install"]))
@click.option(
    "--tool",
    type=click.Choice(["claude", "amp"]),
    default="claude",
    show_default=True,
    help="The agent that gets them.",
)
def main(action: str, tool: str) -> None:
    """Install the skills /prd (write a requirements document) and /ralph (make it a plan)."""
    from ralph_supervisor.bootstrap.install_skills import install_skills, skills_folder

    folder = skills_folder(tool)
    changes = install_skills(folder)
    tell(f"/prd and /ralph are installed in {folder}", changes.where_copies_are())

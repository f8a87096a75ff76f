"""`ralph-migrate`."""

from pathlib import Path

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.setting_up import tell, version_option


@click.command(cls=Command)
@click.argument("folder", type=Path, default=".")
@version_option
def main(folder: Path) -> None:
    """Move the Ralph files of FOLDER (default: this one) into .ralph/, and drop @ from their names.

    Each is first copied to .ralph_backup_DATE_TIME/. The project's own logs/, specs/ and examples/
    stay where they are.
    """
    from ralph_supervisor.bootstrap.migrate import migrate

    changes, moved = migrate(folder.resolve())
    if not moved:
        tell(f"Nothing to migrate in {changes.root}")
        return
    tell(*(f"Moved {old} to {new}" for old, new in moved.items()))
    tell(*(f"Updated the paths in {name}" for name in changes.names(changes.replaced)))
    tell(*(f"Wrote {name}" for name in changes.names(changes.created)))
    tell(changes.where_copies_are(), "Nothing is committed. Start the work with: ralph --monitor")

"""`ralph clean`."""

from contextlib import suppress

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git import storage
from ralph_supervisor.git.copying import remove, size
from ralph_supervisor.project import locate
from ralph_supervisor.store.lock import is_live
from ralph_supervisor.text import plain


@click.command(cls=Command)
@click.option("--dry-run", is_flag=True, help="Only say how much room they take.")
def main(dry_run: bool) -> None:
    """Remove the agent's checkouts of all projects, also of those that are gone.

    One that is in use, or has unfinished work, stays. The next run makes a new one.
    """
    freed = 0
    for each in storage.stored():
        if why := _reason_to_keep(each):
            click.echo(plain(f"{size(each.bytes):>10}  kept, as {why}: {each.project}"))
            click.echo(plain(f"{'':12}({each.folder})"))
            continue
        if not dry_run:
            remove(each.folder)
        freed += each.bytes
        click.echo(
            plain(f"{size(each.bytes):>10}  {'can go' if dry_run else 'removed'}: {each.project}")
        )
    click.echo(f"{size(freed):>10}  {'can be freed' if dry_run else 'freed'} in all")
    if any((copies := storage.state_folder() / "copies").glob("*")):
        click.echo(
            plain(f"Copies of files that Ralph changed stay in {copies} until you delete them.")
        )


def _reason_to_keep(stored: storage.Stored) -> str:
    with suppress(RalphError, OSError):
        if is_live(locate(stored.project, here=True)):
            return "a run is using it"
    return "it has unfinished work" if stored.holds_work else ""

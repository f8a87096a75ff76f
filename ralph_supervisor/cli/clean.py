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
    checkouts, freed = list(storage.stored()), 0
    for each in checkouts:
        if why := _reason_to_keep(each):
            _row(each.bytes, f"kept, as {why}: {each.project}\n{'':12}({each.folder})")
            continue
        if not dry_run:
            remove(each.folder)
        freed += each.bytes
        _row(each.bytes, f"{'can go' if dry_run else 'removed'}: {each.project}")
    if checkouts:
        _row(freed, f"{'can be freed' if dry_run else 'freed'} in all")
    else:
        click.echo("There are no checkouts.")
    if any((copies := storage.state_folder() / "copies").glob("*")):
        click.echo(plain(f"Copies of your uncommitted files stay until you delete them: {copies}"))


def _row(room: int, text: str) -> None:
    click.echo(plain(f"{size(room):>10}  {text}"))


def _reason_to_keep(stored: storage.Stored) -> str:
    with suppress(RalphError, OSError):
        if is_live(locate(stored.project, here=True)):
            return "a run is using it"
    return "it has unfinished work" if stored.holds_work else ""

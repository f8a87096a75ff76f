"""What the commands that steer a live run share."""

from pathlib import Path

import click

from ralph_supervisor.control.client import send
from ralph_supervisor.control.protocol import Order
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import locate
from ralph_supervisor.text import plain


def give(order: Order) -> None:
    reply = send(locate(Path.cwd()), order)
    if not reply.ok:
        raise RalphError(reply.message)
    click.echo(plain(reply.message))


def phrase(words: tuple[str, ...]) -> str:
    """The same with or without quotes around the words."""
    return plain(" ".join(words)).strip()

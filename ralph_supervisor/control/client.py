"""The other end of the socket: giving the live run an order, and watching it."""

import socket
from collections.abc import AsyncIterator
from contextlib import closing, suppress

import msgspec

from ralph_supervisor.control.address import require_private, socket_path
from ralph_supervisor.control.protocol import (
    MAX_LINE_BYTES,
    VERSION,
    Envelope,
    Order,
    Reply,
    Update,
    Watch,
    encode,
)
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.store.lock import holder

ANSWER_SECONDS = 30


def send(project: Project, order: Order) -> Reply:
    request = encode(Envelope(VERSION, order))
    if len(request) > MAX_LINE_BYTES:
        raise RalphError(
            f"That is over {MAX_LINE_BYTES:,} bytes long. Put it in a file and name the file."
        )
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answer:
            connection.settimeout(ANSWER_SECONDS)
            connection.connect(_trusted_address(project))
            connection.sendall(request)
            return msgspec.json.decode(answer.readline(), type=Reply)
    except (OSError, msgspec.DecodeError) as error:
        raise RalphError(f"{project.root}: {_why_no_answer(project)}") from error


async def watch(project: Project) -> AsyncIterator[Update]:
    """Recent activity, then news as it comes. Ends when the run does; at once if there is none."""
    import asyncio  # giving an order should not wait for it to load

    updates = msgspec.json.Decoder(Update)
    with suppress(FileNotFoundError, ConnectionError, asyncio.IncompleteReadError):
        reader, writer = await asyncio.open_unix_connection(_trusted_address(project))
        with closing(writer):
            writer.write(encode(Envelope(VERSION, Watch())))
            reply = msgspec.json.decode(await reader.readuntil(), type=Reply)
            if not reply.ok:
                raise RalphError(reply.message)
            while True:
                yield updates.decode(await reader.readuntil())


def _trusted_address(project: Project) -> str:
    path = socket_path(project)
    require_private(path.parent)
    return str(path)


def _why_no_answer(project: Project) -> str:
    run = holder(project)
    if run is None:
        return "no run is going here. `ralph --status` tells of the last one."
    if run.is_elsewhere:
        return f"the run is on {run.host}. Give the order there."
    return (
        f"the run does not answer; it may be starting, ending or suspended. "
        f"Try again, or end it with `kill {run.pid}`."
    )

"""The run's end of the socket. It never waits for a client, and keeps little for any of them."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import cast

import msgspec

from ralph_supervisor.control.address import require_private, socket_path
from ralph_supervisor.control.protocol import (
    MAX_LINE_BYTES,
    VERSION,
    Activity,
    Changed,
    Context,
    Envelope,
    Order,
    Reply,
    Update,
    Watch,
    encode,
)
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.text import plain

MAX_CLIENTS = 64
MAX_ACTIVITY_CHARACTERS = 2_000
RECENT_ACTIVITIES = 200
_MAX_UNSENT_BYTES = 256_000


@asynccontextmanager
async def serve(
    project: Project, obey: Callable[[Order], Reply]
) -> AsyncIterator[Callable[[Update], None]]:
    """Take orders, while holding the project's lock. Yields `publish`, for this thread only."""
    path, hub = socket_path(project), _Hub(obey)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    require_private(path.parent)
    server = await asyncio.get_running_loop().create_unix_server(lambda: _Client(hub), path)
    try:
        path.chmod(0o600)
        yield hub.publish
    finally:
        server.close()
        path.unlink(missing_ok=True)
        for client in hub.clients:
            client.transport.abort()
        await asyncio.sleep(0)  # a transport closes its socket on the loop's next turn


class _Hub:
    def __init__(self, obey: Callable[[Order], Reply]) -> None:
        self.obey = obey
        self.clients: list[_Client] = []
        self.recent: deque[bytes] = deque(maxlen=RECENT_ACTIVITIES)
        self.contexts: dict[int, bytes] = {}  # by agent

    def admit(self, newcomer: "_Client") -> None:
        """When full, drop the oldest client that is not listening, so that orders get through."""
        if len(self.clients) >= MAX_CLIENTS:
            dropped = min(self.clients, key=lambda client: client.is_listening)
            self.clients.remove(dropped)
            dropped.transport.abort()
        self.clients.append(newcomer)

    def publish(self, update: Update) -> None:
        line = encode(_shortened(update) if isinstance(update, Activity) else update)
        if isinstance(update, Activity):
            self.recent.append(line)
        elif isinstance(update, Context):
            self.contexts[update.agent] = line
        for client in self.clients:
            if client.is_listening:
                client.transport.write(line)


class _Client(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, hub: _Hub) -> None:
        self._hub = hub
        self._request = bytearray()
        self._watching = self._behind = False

    @property
    def is_listening(self) -> bool:
        return self._watching and not self._behind and not self.transport.is_closing()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(_MAX_UNSENT_BYTES)
        self._hub.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        if self in self._hub.clients:
            self._hub.clients.remove(self)

    def data_received(self, data: bytes) -> None:
        self._request += data
        if self._watching or len(self._request) > MAX_LINE_BYTES:
            self.transport.abort()
        elif b"\n" in data:
            self._answer(bytes(self._request.partition(b"\n")[0]))

    def pause_writing(self) -> None:
        """A watcher that does not read, such as a suspended dashboard, misses updates."""
        self._behind = True

    def resume_writing(self) -> None:
        self._behind = False
        if self.is_listening:
            self.transport.write(b"".join([*self._hub.contexts.values(), encode(Changed())]))

    def _answer(self, line: bytes) -> None:
        try:
            request = _read_request(line)
            if isinstance(request, Watch):
                self._begin_watching()
            else:
                self._conclude(self._hub.obey(request))
        except RalphError as error:
            self._conclude(Reply(False, str(error)))

    def _conclude(self, reply: Reply) -> None:
        self.transport.write(encode(Reply(reply.ok, plain(reply.message))))
        self.transport.close()

    def _begin_watching(self) -> None:
        self._watching = True
        opening = [encode(Reply(True, "Watching.")), *self._hub.recent]
        self.transport.write(b"".join([*opening, *self._hub.contexts.values()]))


class _Versioned(msgspec.Struct, frozen=True):
    version: int


def _read_request(line: bytes) -> Watch | Order:
    try:
        if (version := msgspec.json.decode(line, type=_Versioned).version) != VERSION:
            raise RalphError(
                f"The run speaks version {VERSION} of the protocol, not {version}. "
                "Use the same Ralph that started it."
            )
        return msgspec.json.decode(line, type=Envelope).request
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RalphError(f"The run cannot read that request: {error}.") from error


def _shortened(activity: Activity) -> Activity:
    text = plain(activity.text[:MAX_ACTIVITY_CHARACTERS])
    cut = len(activity.text) > MAX_ACTIVITY_CHARACTERS
    return msgspec.structs.replace(activity, text=f"{text}…" if cut else text)

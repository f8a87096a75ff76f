"""One call of any agent: start it, follow its stream, and say how it ended."""

import asyncio
import errno
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from ralph_supervisor.agents.base import Agent, Answering, Reader
from ralph_supervisor.agents.events import ContextSize, Event, Request, Retrying, Said, UsedTool
from ralph_supervisor.agents.stream_file import StreamFile
from ralph_supervisor.core.outcome import (
    Ending,
    Failed,
    Futile,
    Interrupted,
    Outage,
    Outcome,
    TimedOut,
)
from ralph_supervisor.masking import Mask
from ralph_supervisor.processes.running import Exit, run_process
from ralph_supervisor.text import plain

_STDERR_LINES = 40
_STDERR_WIDTH = 2000
_DEEPEST = 50  # levels of a structured answer
_WHILE_IT_UPDATES = (errno.ENOENT, errno.EACCES, errno.ENOEXEC, errno.ETXTBSY)

T = TypeVar("T")


async def call(
    agent: Agent,
    request: Request,
    *,
    timeout: float,
    stop: asyncio.Event,
    stream: Path,
    mask: Mask,
    on_event: Callable[[Event], None],
) -> Outcome:
    launch, reader = agent.launch(request), agent.reader(request)
    with closing(StreamFile(stream)) as file:
        listener = _Listener(reader, file, mask, on_event)
        relay = asyncio.create_task(_relay(stop, listener.enough))
        try:
            ended = await run_process(
                launch.argv,
                cwd=request.root,
                env=launch.env,
                stdin=launch.stdin.encode(errors="replace"),
                timeout=timeout,
                stop=listener.enough,
                on_line=listener.hear,
                on_error_line=listener.hear_error,
                answer=reader.answer if launch.asks and isinstance(reader, Answering) else None,
            )
        except OSError as error:
            if error.errno not in _WHILE_IT_UPDATES:
                raise
            why = f"{error.filename}: {error.strerror}, so {agent.name} cannot start."
            return _clean(Outcome(ending=Failed(f"{why} Run `ralph doctor`.")), mask)
        finally:
            relay.cancel()
    return listener.outcome(ended)


def replay(agent: Agent, request: Request, stream: Path) -> Outcome:
    """What the saved stream of an interrupted call shows."""
    reader, written = agent.reader(request), datetime.now(UTC)
    with suppress(OSError), stream.open("rb") as file:
        written = datetime.fromtimestamp(stream.stat().st_mtime, UTC)
        for line in file:
            list(reader.read(_decoded(line)))
    return _clean(reader.outcome(None, "", written), Mask({}))


class _Listener:
    def __init__(
        self, reader: Reader, file: StreamFile, mask: Mask, on_event: Callable[[Event], None]
    ) -> None:
        self.enough = asyncio.Event()
        self._reader, self._file, self._mask, self._on_event = reader, file, mask, on_event
        self._stderr: deque[str] = deque(maxlen=_STDERR_LINES)
        self._futile: Futile | None = None
        self._retrying: Retrying | None = None

    def hear(self, raw: bytes) -> None:
        line = self._mask(_decoded(raw))  # before the reader can shorten a secret past knowing
        self._file.write(line)
        for event in self._reader.read(line):
            if isinstance(event, Futile):
                self._futile = self._futile or event
                self.enough.set()
                continue
            if isinstance(event, Retrying):
                self._retrying = event
            elif isinstance(event, Said | UsedTool | ContextSize):
                self._retrying = None
            self._on_event(_clean(event, self._mask))

    def hear_error(self, raw: bytes) -> None:
        self._stderr.append(self._mask(_decoded(raw))[:_STDERR_WIDTH])

    def outcome(self, ended: Exit) -> Outcome:
        code = ended.code if ended.why == "exited" else None
        outcome = self._reader.outcome(code, "\n".join(self._stderr), datetime.now(UTC))
        return _clean(replace(outcome, ending=self._ending(outcome.ending, ended)), self._mask)

    def _ending(self, reported: Ending, ended: Exit) -> Ending:
        if self._futile:
            return self._futile
        if ended.why == "exited":
            if isinstance(reported, Interrupted):
                return Failed("The agent was interrupted by something other than Ralph.")
            return reported
        if not isinstance(reported, Interrupted | Failed):
            return reported  # it had its say, and only lingered
        if ended.why == "stopped":
            return Interrupted()
        if self._retrying:
            return Outage(self._retrying.reason, self._retrying.answered)
        return TimedOut()


async def _relay(source: asyncio.Event, target: asyncio.Event) -> None:
    await source.wait()
    target.set()


def _decoded(line: bytes) -> str:
    return line.decode(errors="replace").rstrip("\r\n")


def _clean(value: T, mask: Mask) -> T:
    """The same value with all text in it plain and masked."""

    def clean(part: Any, depth: int) -> Any:
        match part:
            case _ if depth > _DEEPEST:
                return None
            case str():
                return mask(plain(part))
            case Struct():
                return replace(part, **clean(asdict(part), depth))
            case dict():
                return {plain(key): clean(item, depth + 1) for key, item in part.items()}
            case list() | tuple():
                return type(part)(clean(item, depth + 1) for item in part)
        return part

    cleaned: T = clean(value, 0)
    return cleaned

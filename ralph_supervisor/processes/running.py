"""Running a program, reading its lines, and ending all that it started on every way out."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any, Literal, cast

from msgspec import Struct

from ralph_supervisor.processes import labels
from ralph_supervisor.processes.family import Family
from ralph_supervisor.processes.guardian import watched

MAX_LINE_BYTES = 16_000_000  # the rest of a longer line is dropped
INTERRUPT_SECONDS = 2.0  # from SIGINT to SIGTERM
TERMINATE_SECONDS = 1.0  # from SIGTERM to SIGKILL
_DRAIN_SECONDS = 0.5  # only spent when a process that is not ours holds the pipe

OnLine = Callable[[bytes], None]
Answer = Callable[[bytes], bytes | None]
Why = Literal["exited", "timed_out", "stopped"]


class Exit(Struct, frozen=True):
    code: int | None  # negative for a signal; None if it was never started or could not be ended
    why: Why


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes = b"",
    timeout: float,
    stop: asyncio.Event,
    on_line: OnLine,
    on_error_line: OnLine | None = None,
    answer: Answer | None = None,
) -> Exit:
    """Lines come without their newline. With no `on_error_line`, stderr goes to `on_line`.

    With `answer`, stdin stays open: it gets what that returns for each line, until that is None.
    Raises OSError if the program cannot start, and whatever a listener raises.
    """
    if stop.is_set():
        return Exit(None, "stopped")
    label = labels.dispenser.draw()
    family = Family(range(label, label + 1))
    child = _Child(stdin, on_line, on_error_line, answer)
    try:
        transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: child,
            *argv,
            cwd=cwd,
            env=labels.labelled(env, label),
            stdin=PIPE if stdin else DEVNULL,
            stderr=PIPE if on_error_line else STDOUT,
            start_new_session=True,
            preexec_fn=labels.labeller(label),
        )
        family.headed_by(transport.get_pid())
        with watched(transport.get_pid()):
            why = await _watch(child, family, timeout, stop)
            if not child.exited.done():
                await _interrupt(child, family, transport.get_pid())
    finally:
        await asyncio.shield(_clear_away(child, family))
    if child.broke.done():
        raise child.broke.result()
    return Exit(transport.get_returncode(), why)


async def _watch(child: "_Child", family: Family, timeout: float, stop: asyncio.Event) -> Why:
    stopped = asyncio.create_task(stop.wait())
    reaper = asyncio.create_task(_reap_orphans(family))
    try:
        ends: list[asyncio.Future[Any]] = [child.exited, child.broke, stopped]
        await asyncio.wait(ends, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopped.cancel()
        reaper.cancel()
    if child.exited.done():
        return "exited"
    return "stopped" if stop.is_set() else "timed_out"


async def _reap_orphans(family: Family) -> None:
    """Process 1 inherits every orphan, and one that is not reaped looks alive to `kill -0`."""
    while os.getpid() == 1:
        await asyncio.sleep(0.5)
        family.living()


async def _interrupt(child: "_Child", family: Family, pid: int) -> None:
    """As Ctrl+C would: an agent then reports its cost, and a test runner where it was."""
    family.living()  # learns who descends from it, while it is still their parent
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGINT)
    await asyncio.wait([child.exited], timeout=INTERRUPT_SECONDS)


async def _clear_away(child: "_Child", family: Family) -> None:
    await asyncio.to_thread(family.end, TERMINATE_SECONDS)
    await child.close()


class _Lines:
    """Cuts a stream into lines, holding at most MAX_LINE_BYTES."""

    def __init__(self, on_line: OnLine) -> None:
        self._on_line = on_line
        self._begun = bytearray()

    def feed(self, data: bytes) -> None:
        first, *others = data.split(b"\n")
        self._begun += first[: MAX_LINE_BYTES - len(self._begun)]
        if others:
            others.insert(0, bytes(self._begun))
            self._begun = bytearray(others.pop())
            for line in others:
                self._on_line(line)

    def finish(self) -> None:
        if self._begun:
            self.feed(b"\n")


class _Child(asyncio.SubprocessProtocol):
    """Unlike asyncio's own Process, it tells of the exit while leftovers still hold the pipes."""

    def __init__(
        self, stdin: bytes, on_line: OnLine, on_error_line: OnLine | None, answer: Answer | None
    ) -> None:
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.broke: asyncio.Future[Exception] = asyncio.Future()  # what a listener raised
        self._drained: asyncio.Future[None] = asyncio.Future()
        self._stdin, self._on_line, self._answer = stdin, on_line, answer
        self._streams = {1: _Lines(self._hear), 2: _Lines(on_error_line or on_line)}
        self._transport: asyncio.SubprocessTransport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._send(self._stdin)
        if not self._answer:
            self._send(None)

    def _hear(self, line: bytes) -> None:
        self._on_line(line)
        if self._answer:
            self._send(self._answer(line))

    def _send(self, data: bytes | None) -> None:
        pipe = self._transport and self._transport.get_pipe_transport(0)
        if pipe and data is None:
            pipe.close()
        elif pipe and data and not pipe.is_closing():
            cast(asyncio.WriteTransport, pipe).write(data)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        self._tell(partial(self._streams[fd].feed, cast(bytes, data)))

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set_result(None)

    async def close(self) -> None:
        if self._transport:
            await asyncio.wait([self._drained], timeout=_DRAIN_SECONDS)
            self._transport.close()
            for lines in self._streams.values():
                self._tell(lines.finish)

    def _tell(self, deliver: Callable[[], None]) -> None:
        if not self.broke.done():
            try:
                deliver()
            except Exception as error:
                self.broke.set_result(error)

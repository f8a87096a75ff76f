"""Finding and ending the processes that carry a label, and nothing else."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import psutil

from ralph_supervisor.processes.labels import carried_by

_KILL_SECONDS = 1.5  # a process that outlasts SIGKILL is stuck in the kernel or is not ours to end
_LISTINGS = 5
_UNREADABLE = (psutil.Error, SystemError)  # on macOS psutil can fail with the latter


class Family:
    """The processes with one of these labels, their descendants, and all in their sessions.

    Each call starts a session, and no process can join one, so a session is wholly ours or not.
    """

    def __init__(self, labels: range, sessions: Iterable[int] = ()) -> None:
        self._labels = labels
        self._sessions = set(sessions)
        self._head: int | None = None

    def headed_by(self, pid: int) -> None:
        """Name the first process, which whoever started it waits for."""
        self._head = pid
        self._sessions.add(pid)

    def end(self, grace: float) -> None:
        """SIGTERM, and SIGKILL for whatever is left after `grace` seconds."""
        began, asked = time.monotonic(), set()
        while (left := self.living()) and time.monotonic() - began < grace + _KILL_SECONDS:
            for process in left:
                with suppress(*_UNREADABLE):
                    if time.monotonic() - began >= grace:
                        process.send_signal(signal.SIGKILL)
                    elif process not in asked:
                        asked.add(process)
                        process.send_signal(signal.SIGTERM)
            time.sleep(0.01)

    def living(self) -> list[psutil.Process]:
        """Also reaps those that have ended and fallen to us, as they do when we are process 1."""
        found = []
        for pid in self._members():
            with suppress(*_UNREADABLE, ChildProcessError):
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    found.append(process)
                elif pid != self._head:
                    os.waitpid(pid, os.WNOHANG)
        return found

    def _members(self) -> list[int]:
        sessions = self._survey()
        if not self._sessions.isdisjoint(sessions.values()):
            self._follow_descent(sessions)
        return [pid for pid, session in sessions.items() if session in self._sessions]

    def _survey(self) -> dict[int, int]:
        """The session of each process, but those in our own. Notes the labelled ones."""
        sessions: dict[int, int] = {}
        seen, own = {0}, os.getsid(0)
        # A daemon may fork and exit between the listing and the look, so list until none is new.
        for _ in range(_LISTINGS):
            if not (new := set(psutil.pids()) - seen):
                break
            seen |= new
            for pid in new:
                with suppress(OSError):
                    ours = any(label in self._labels for label in carried_by(pid))
                    if (session := os.getsid(pid)) not in (0, own):
                        sessions[pid] = session
                        self._sessions.update([session] if ours else [])
        return sessions

    def _follow_descent(self, sessions: dict[int, int]) -> None:
        begun_from = defaultdict(set)
        for pid, session in sessions.items():
            with suppress(*_UNREADABLE):
                begun_from[sessions.get(psutil.Process(pid).ppid())].add(session)
        pending = list(self._sessions)
        while pending:
            new = begun_from[pending.pop()] - self._sessions
            self._sessions |= new
            pending += new

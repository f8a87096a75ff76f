"""What people have asked of the run, by signal or over the socket."""

import asyncio

from ralph_supervisor.rails.ending import End, Reason


class Aborted(Exception):
    """The run is ending at once. What was in hand stays unjudged, for the next start."""


class Steering:
    def __init__(self) -> None:
        self.end: End | None = None  # no further call starts
        self.abort = asyncio.Event()
        self.news = asyncio.Event()  # take it before looking at the run, then wait on it
        self.paused = False
        self.try_now = False
        self.skips: set[str] = set()
        self.calls: dict[str, asyncio.Event] = {}  # by task: ends its running call

    @property
    def final_word(self) -> End:
        return self.end or End(Reason.STOPPED, "Stopped.")

    def stir(self) -> None:
        """Wake all that wait: something has changed."""
        self.news.set()
        self.news = asyncio.Event()

    def stop(self, end: End, at_once: bool = False) -> None:
        self.end = end if at_once else self.end or end
        if at_once:
            self.cut_all()
        self.stir()

    def cut_all(self) -> None:
        self.abort.set()
        for cut in self.calls.values():
            cut.set()
        self.stir()

    def skip(self, key: str) -> None:
        self.skips.add(key)
        if cut := self.calls.get(key):
            cut.set()
        self.stir()

    def check(self) -> None:
        if self.abort.is_set():
            raise Aborted

"""A clock for which waiting takes no time."""

import asyncio
from datetime import timedelta

from ralph_supervisor.engine.clock import Clock


class HastyClock(Clock):
    def __init__(self):
        self.skipped = timedelta()
        self.on_nap = lambda: None

    def now(self):
        return super().now() + self.skipped

    async def nap(self, seconds, wake):
        self.on_nap()
        await asyncio.sleep(0)
        if not wake.is_set():
            self.skipped += timedelta(seconds=seconds)

"""Time as the loop sees it. Tests pass in one that does not wait."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    async def nap(self, seconds: float, wake: asyncio.Event) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(wake.wait(), seconds)

"""Polling that costs an idle site little.

Cassandra's threads spin for about 10 ms after a lone statement, so every process makes its slow polls at the same time.
"""

import asyncio
import time
from contextlib import suppress

IDLE_POLL_SECONDS = 2
_DEMAND_SECONDS = 10


async def next_multiple_of(seconds: float) -> None:
    await asyncio.sleep(seconds - time.time() % seconds)


class Demand:
    """Whether anyone has lately needed what a poll keeps fresh."""

    def __init__(self) -> None:
        self._ends = time.monotonic() + _DEMAND_SECONDS
        self._began = asyncio.Event()

    def note(self) -> None:
        self._ends = time.monotonic() + _DEMAND_SECONDS
        self._began.set()

    async def pause(self, busy_seconds: float) -> None:
        """Until the next poll."""
        if time.monotonic() < self._ends:
            return await asyncio.sleep(busy_seconds)
        self._began.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(IDLE_POLL_SECONDS - time.time() % IDLE_POLL_SECONDS):
                await self._began.wait()
        return None

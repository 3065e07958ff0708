"""Asks the workers to start pushing to a reader. A lost request costs only a pull, so no read waits for one."""

import asyncio
from contextlib import suppress

from cachetools import TTLCache

from feedloom.schemas.events import UserActive
from feedloom.schemas.times import SECOND, Clock, from_micros
from feedloom.streams.admission import checked_message
from feedloom.streams.log import Log
from feedloom_client.errors import Unavailable

_PAUSE_MICROS = 5 * SECOND
_REMEMBERED_READERS = 100_000
_MOST_IN_FLIGHT = 1_000


class ActivationRequests:
    def __init__(self, log: Log, active_seconds: int, clock: Clock) -> None:
        self._log, self._clock = log, clock
        pause = min(_PAUSE_MICROS, active_seconds * SECOND // 2)
        self._recent: TTLCache[str, bool, float] = TTLCache(_REMEMBERED_READERS, pause / SECOND)
        self._in_flight: set[asyncio.Task[None]] = set()

    def request(self, reader: str) -> None:
        if reader not in self._recent and len(self._in_flight) < _MOST_IN_FLIGHT:
            self._recent[reader] = True
            task = asyncio.create_task(self._publish(reader))
            self._in_flight.add(task)
            task.add_done_callback(self._in_flight.discard)

    async def settle(self) -> None:
        """Waits for those already made, so that `lag` counts them."""
        if self._in_flight:
            await asyncio.wait(self._in_flight)

    async def _publish(self, reader: str) -> None:
        with suppress(Unavailable):
            event = UserActive(v=1, at=from_micros(self._clock()), user=reader)
            await self._log.publish([checked_message(event)])

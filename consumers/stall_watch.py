"""Notices a worker that has events waiting and applies none, although its servers answer."""

import asyncio
import logging
from collections.abc import Callable

from feedloom.schemas.errors import Unavailable
from feedloom.schemas.times import SECOND
from feedloom.schemas.topics import Offsets, Partition, Topic
from feedloom.storage.repositories import Repositories
from feedloom.streams.backlog import waiting_records
from feedloom.streams.log import Log

logger = logging.getLogger(__name__)

_LOOKS_PER_LIMIT = 6


class StallWatch:
    def __init__(self, log: Log, data: Repositories, limit_seconds: float, is_own: Callable[[Partition], bool]) -> None:
        self._log, self._data, self._limit_seconds, self._is_own = log, data, limit_seconds, is_own
        self._waiting_since: dict[tuple[Partition, int], int] = {}
        self._long_pages = 0
        self.stalled: list[Partition] = []

    def check(self) -> None:
        if self.stalled:
            topic, number = self.stalled[0]
            raise Unavailable(f"stalled: partition {number} of {topic} has not moved for {self._limit_seconds:g} s")

    async def keep_watching(self) -> None:
        while True:
            await asyncio.sleep(self._limit_seconds / _LOOKS_PER_LIMIT)
            try:
                self.note(await waiting_records(self._data.progress, self._log))
            except Unavailable:
                self.note({})  # waiting out an outage is no stall, and a restart would not help

    def note(self, waiting: Offsets) -> None:
        now = self._data.clock()
        if self._data.inboxes.long_pages > self._long_pages:  # a long fan-out rightly holds its partition's offset
            self._long_pages = self._data.inboxes.long_pages
            waiting = {partition: offset for partition, offset in waiting.items() if partition[0] is not Topic.POSTS}
        self._waiting_since = {
            place: self._waiting_since.get(place, now) for place in waiting.items() if self._is_own(place[0])
        }
        overdue = now - self._limit_seconds * SECOND
        before, self.stalled = self.stalled, [p for (p, _), since in self._waiting_since.items() if since <= overdue]
        if self.stalled and not before:
            logger.error("Stalled on %d partitions, though the servers answer", len(self.stalled))

"""Notices a worker that has events waiting and applies none, although its servers answer."""

import asyncio
import logging
import time
from typing import Protocol

from feedloom.schemas.topics import Offsets, Partition
from feedloom.storage.repositories import Repositories
from feedloom.streams.backlog import waiting_records
from feedloom.streams.log import Log
from feedloom_client.errors import Unavailable

logger = logging.getLogger(__name__)

_LOOKS_PER_LIMIT = 6


class Consumer(Protocol):
    @property
    def has_joined(self) -> bool: ...

    def answers_for(self, partition: Partition) -> bool: ...

    def is_in_long_work(self, partition: Partition, offset: int) -> bool: ...


class StallWatch:
    def __init__(self, log: Log, data: Repositories, limit_seconds: float) -> None:
        self._log, self._data, self._limit_seconds = log, data, limit_seconds
        self.consumer: Consumer | None = None
        self._waiting_since: dict[tuple[Partition, int], float] = {}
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
        now, places = time.monotonic(), list(waiting.items())
        if consumer := self.consumer:
            places = [place for place in places if consumer.answers_for(place[0])]
            if self._data.inboxes.long_pages > self._long_pages:  # a long fan-out rightly holds its own offset
                places = [place for place in places if not consumer.is_in_long_work(*place)]
        self._long_pages = self._data.inboxes.long_pages
        self._waiting_since = {place: self._waiting_since.get(place, now) for place in places}
        overdue = now - self._limit_seconds
        before, self.stalled = self.stalled, [p for (p, _), since in self._waiting_since.items() if since <= overdue]
        if self.stalled and not before:
            logger.error("Stalled on %d partitions, though the servers answer", len(self.stalled))

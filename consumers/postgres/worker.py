"""Feeds this worker's share of the log on PostgreSQL to the pipeline. The first worker also keeps house.

It polls, since a NOTIFY would make every commit that sends one wait for the one before it.
"""

import asyncio
import gc
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from feedloom.consumers.pipeline import Pipeline
from feedloom.consumers.postgres.intake import Intake
from feedloom.runtime.concurrency import background, together, unless_stopped
from feedloom.runtime.retrying import until_available
from feedloom.schemas.settings import Settings
from feedloom.schemas.topics import CONSUMED_TOPICS, Offsets, Partition, Topic
from feedloom.storage.postgres.store import PostgresStore
from feedloom.storage.postgres.sweeping import keep_sweeping
from feedloom.storage.progress.offsets import Progress
from feedloom.storage.repositories import Repositories
from feedloom.streams.postgres.log import PostgresLog
from feedloom.streams.postgres.membership import Membership, Share
from feedloom.streams.trimming import keep_trimming

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.025
_HEARTBEAT_SECONDS = 0.5
_RECORDS_PER_READ = 250
_MOST_EVENTS_AHEAD = 5_000  # writes over HTTP queue behind these, so keep it to a few seconds of work


class PostgresWorker:
    def __init__(
        self,
        settings: Settings,
        log: PostgresLog,
        data: Repositories,
        new_pipeline: Callable[[Progress], Pipeline],
        send_webhooks: Callable[[Progress], Awaitable[None]],
    ) -> None:
        self._settings, self._log, self._data, self._new_pipeline = settings, log, data, new_pipeline
        self._send_webhooks = send_webhooks
        self._share: Share | None = None
        self._pipeline: Pipeline | None = None
        self._ends: Offsets = {}
        self._grown = {topic: asyncio.Event() for topic in CONSUMED_TOPICS}
        self._appended = asyncio.Event()

    async def run(self, stop: asyncio.Event) -> None:
        """Once `stop` is set, finishes the events in hand and returns. Raises `Unavailable` if its session ends."""
        gc.freeze()  # else each full collection walks all the modules, and holds up deliveries
        schema = self._settings.keyspace_name
        async with self._log.database.session() as session:
            await (membership := Membership(session, schema)).join()
            # Offsets go over this connection alone, so none reaches a promoted standby that may lack their effects.
            progress = Progress(PostgresStore(session, schema), self._settings.namespace)
            try:
                while not stop.is_set():
                    await self._work_on_share(membership, progress, stop)
            finally:
                self._share = None

    @property
    def has_joined(self) -> bool:
        return self._share is not None

    def answers_for(self, partition: Partition) -> bool:
        return self._share is None or self._share.has(partition)

    def is_in_long_work(self, partition: Partition, offset: int) -> bool:
        return self._pipeline is not None and self._pipeline.is_in_long_work(partition, offset)

    async def _work_on_share(self, membership: Membership, progress: Progress, stop: asyncio.Event) -> None:
        self._share = share = await membership.share()
        applied, self._ends = await progress.read(), await self._log.ends()
        self._pipeline = pipeline = self._new_pipeline(progress)
        logger.info("Consuming %d partitions", sum(p[0] in CONSUMED_TOPICS and share.has(p) for p in self._ends))
        changed = asyncio.Event()

        async def keep_watch() -> None:
            while True:
                await asyncio.sleep(_HEARTBEAT_SECONDS)
                if await membership.share() != share:
                    changed.set()

        async def take_in() -> None:
            feeds = (self._feed(pipeline, share, topic, applied) for topic in CONSUMED_TOPICS)
            await together(self._keep_polling(), *feeds, *([self._keep_house(progress)] if share.place == 0 else []))

        async with background(pipeline.run()), background(keep_watch()):
            await unless_stopped(stop, unless_stopped(changed, take_in()))
            if stop.is_set():
                await pipeline.drain_before_stopping()

    async def _keep_polling(self) -> None:
        while True:
            self._appended.clear()
            before, self._ends = self._ends, await until_available(self._log.ends)
            for (topic, _), _ in self._ends.items() - before.items():
                if topic in self._grown:
                    self._grown[topic].set()
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._appended.wait()

    async def _feed(self, pipeline: Pipeline, share: Share, topic: Topic, applied: Offsets) -> None:
        reached = dict(applied)
        while True:
            self._grown[topic].clear()
            own = (p for p, end in self._ends.items() if p[0] is topic and share.has(p) and reached.get(p, 0) < end)
            starts = {partition: reached.get(partition, 0) for partition in own}
            runs = await until_available(partial(self._log.read, starts, _RECORDS_PER_READ))
            for partition, (records, next_offset) in runs.items():
                reached[partition] = next_offset
                for record in records:
                    await pipeline.submit(record)
            if not any(run.records for run in runs.values()):
                await self._grown[topic].wait()

    async def _keep_house(self, progress: Progress) -> None:
        await together(
            self._send_webhooks(progress),
            self._keep_taking_in(),
            keep_trimming(self._log.trim, self._data.progress),
            keep_sweeping(self._log.database, self._settings.keyspace_name, self._settings.lease_seconds),
        )

    async def _keep_taking_in(self) -> None:
        intake, unchecked = Intake(self._log, self._data, self._settings), 0
        while True:
            if taken := await until_available(intake.take_some):
                self._appended.set()
            else:
                await asyncio.sleep(_POLL_SECONDS)
            if (unchecked := unchecked + taken) >= _MOST_EVENTS_AHEAD:
                unchecked = 0
                while await until_available(self._events_ahead) > _MOST_EVENTS_AHEAD:
                    await asyncio.sleep(_POLL_SECONDS)

    async def _events_ahead(self) -> int:
        applied = await self._data.progress.read()
        return sum(end - applied.get(p, 0) for p, end in self._ends.items() if p[0] in CONSUMED_TOPICS)

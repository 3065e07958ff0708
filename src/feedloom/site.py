"""Puts one site together from its settings: embedded or cluster, the same parts above three interfaces."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from feedloom.consumers.dead_letters import publish_letters
from feedloom.consumers.embedded_worker import consume_embedded
from feedloom.consumers.handlers import build_handlers
from feedloom.consumers.pipeline import Pipeline
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.errors import Refused, SetupError, Unavailable
from feedloom.schemas.migrations import Migration
from feedloom.schemas.settings import DEFAULT_RETENTION_DAYS, Settings, parse_addresses
from feedloom.schemas.times import Clock, system_clock
from feedloom.schemas.topics import Topic
from feedloom.storage.cache import Cache, NoCache
from feedloom.storage.concurrency import background, together, unless_stopped
from feedloom.storage.generations import Generations
from feedloom.storage.landmarks import Landmarks
from feedloom.storage.migrator import check_format, migrate_store, stored_version
from feedloom.storage.progress import Progress
from feedloom.storage.repositories import Repositories
from feedloom.storage.sqlite_file import open_sqlite
from feedloom.storage.sqlite_store import SqliteStore
from feedloom.storage.store import Store
from feedloom.streams.backlog import close_gaps, refuse_replaced_log, refuse_restored_store
from feedloom.streams.embedded_log import EmbeddedLog
from feedloom.streams.log import Log
from feedloom.streams.retrying import until_available

if TYPE_CHECKING:
    from feedloom.consumers.faust_worker import FaustWorker

logger = logging.getLogger(__name__)

_LOCK_POLL_SECONDS = 0.2
_GAP_CHECK_SECONDS = 60
_LANDMARK_SECONDS = 3_600


@dataclass(frozen=True)
class Site:
    settings: Settings
    log: Log
    data: Repositories

    def consuming_if_embedded(self) -> AbstractAsyncContextManager[None]:
        """Applies the embedded log beside the block. On the cluster, workers do that."""
        return background(self._consume_embedded(self.log)) if isinstance(self.log, EmbeddedLog) else nullcontext()

    async def work_until(self, stop: asyncio.Event, on_start: Callable[["FaustWorker"], object] = bool) -> None:
        """When a broker's failure crashes Faust, another is started in its place."""
        from feedloom.consumers.faust_worker import FaustWorker

        async def consume() -> None:
            await unless_stopped(stop, self._prepare_to_consume())
            if not stop.is_set():
                on_start(worker := FaustWorker(self.settings, self._new_pipeline))
                async with background(self._keep_closing_gaps()), background(self._keep_notes()):
                    await worker.run(stop)

        await until_available(consume)

    async def _consume_embedded(self, log: EmbeddedLog) -> None:
        # Two consumers on one file would be right, but would do everything twice.
        lock = FileLock(Path(self.settings.data_dir, "consumer.lock"), blocking=False)
        while True:
            try:
                with lock:
                    await self._prepare_to_consume()
                    async with background(self._keep_notes()):
                        await consume_embedded(self._new_pipeline(), log, self.data.progress)
            except Timeout:
                await asyncio.sleep(_LOCK_POLL_SECONDS)

    async def _prepare_to_consume(self) -> None:
        await until_available(lambda: self.data.generations.adopt_lease(self.settings.lease_seconds))
        await until_available(lambda: refuse_restored_store(self.data.progress, self.log))
        await until_available(lambda: close_gaps(self.data.progress, self.log))

    async def _keep_notes(self) -> None:
        await together(self._keep_noting_landmarks(), self._keep_noting_deliveries())

    async def _keep_noting_deliveries(self) -> None:
        worker, noted = secrets.token_hex(8), 0
        while True:
            await asyncio.sleep(1)
            if self.data.inboxes.delivered > noted:
                noted = self.data.inboxes.delivered
                await until_available(partial(self.data.progress.note_deliveries, worker, noted))

    async def _keep_noting_landmarks(self) -> None:
        while True:
            await until_available(lambda: _note_landmark(self.data.landmarks, self.log))
            await asyncio.sleep(_LANDMARK_SECONDS)

    async def _keep_closing_gaps(self) -> None:
        while True:
            await asyncio.sleep(_GAP_CHECK_SECONDS)
            await until_available(lambda: close_gaps(self.data.progress, self.log))

    def _new_pipeline(self) -> Pipeline:
        handlers = build_handlers(self.data, self.log, self.settings.celebrity_threshold)
        return Pipeline(
            handlers, partial(publish_letters, self.log), self.data.progress, self.settings, self.data.meter
        )


@asynccontextmanager
async def connect(settings: Settings, clock: Clock = system_clock) -> AsyncIterator[tuple[Store, Log]]:
    if not settings.clustered:
        async with open_sqlite(embedded_file(settings)) as file:
            yield SqliteStore(file, clock), EmbeddedLog(file, settings.retention_days or DEFAULT_RETENTION_DAYS, clock)
        return

    # The drivers take a second to import, which the embedded mode need not pay.
    from feedloom.storage.cassandra_session import connect_cassandra
    from feedloom.storage.cassandra_store import CassandraStore
    from feedloom.streams.kafka.log import connect_kafka

    addresses = parse_addresses(settings.cassandra, "FEEDLOOM_CASSANDRA")
    async with connect_cassandra(addresses, settings) as session, connect_kafka(settings) as log:
        store = CassandraStore(
            session, settings.keyspace_name, settings.replication, settings.cassandra_keys_per_statement
        )
        await store.schema.warn_if_facts_can_be_lost()
        await store.fit_batches_to_server()
        yield store, log


async def migrate(settings: Settings, store: Store, log: Log) -> list[Migration]:
    is_new = await stored_version(store) == 0
    applied = {} if is_new else await Progress(store, settings.namespace).read()
    if applied:
        refuse_replaced_log(applied, await log.extents())
    if is_new or (not applied and await log.missing_topics()):
        await log.forget_consumers()  # `progress` starts from nothing, so the workers must too
    ran = await migrate_store(store)
    await log.create_topics()
    await _note_landmark(Landmarks(store, settings.namespace, system_clock), log)
    return ran


async def _note_landmark(landmarks: Landmarks, log: Log) -> None:
    await landmarks.note({partition: extent.end for partition, extent in (await log.extents()).items()})


async def _check_log(log: Log, progress: Progress) -> None:
    applied, missing = await progress.read(), await log.missing_topics()
    if missing:
        raise SetupError(f"Kafka lacks the topics {', '.join(missing)}. Run `feedloom migrate`")
    refuse_replaced_log(applied, await log.extents())


def embedded_file(settings: Settings) -> Path:
    return Path(settings.data_dir, f"{settings.keyspace_name}.sqlite")


@asynccontextmanager
async def open_site(
    settings: Settings,
    bounds: Bounds | None = None,
    clock: Clock = system_clock,
    *,
    create: bool = True,
    needs_log: bool = True,
) -> AsyncIterator[Site]:
    """`create` is for the embedded mode, which needs no `migrate` to begin. Reading can do without the log."""
    if not (create or settings.clustered or embedded_file(settings).exists()):
        raise SetupError(
            f"there is no site in {embedded_file(settings)}. "
            "Set FEEDLOOM_DATA_DIR, or FEEDLOOM_KAFKA and FEEDLOOM_CASSANDRA"
        )
    async with AsyncExitStack() as opened:
        store, log = await opened.enter_async_context(connect(settings, clock))
        if not settings.clustered and (
            await stored_version(store) == 0 or len(await log.missing_topics()) == len(Topic)
        ):
            await migrate(settings, store, log)
        await check_format(store)
        try:
            await _check_log(log, Progress(store, settings.namespace))
        except Unavailable as error:
            if needs_log or isinstance(error, Refused):
                raise
            logger.warning("Starting without the log, so writes will fail until it answers: %s", error)

        generations = Generations(store, clock)
        await generations.refresh()
        await opened.enter_async_context(background(generations.keep_fresh()))
        cache: Cache = NoCache(generations)
        if settings.redis:
            from feedloom.storage.redis_cache import connect_redis

            redis = connect_redis(
                settings.redis, settings.keyspace_name, generations, clock, settings.timeline_cache_size
            )
            cache = shared = await opened.enter_async_context(redis)
            await opened.enter_async_context(background(shared.keep_fresh()))
        data = Repositories(store, cache, generations, settings.namespace, bounds or Bounds(), clock)
        yield Site(settings, log, data)

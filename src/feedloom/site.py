"""Puts one site together from its settings: in each mode, the same parts above three interfaces."""

import asyncio
import logging
import os
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial

from filelock import FileLock, Timeout

from feedloom import __version__
from feedloom.consumers.dead_letters import publish_letters
from feedloom.consumers.embedded_worker import consume_embedded
from feedloom.consumers.follow_up import FollowUp
from feedloom.consumers.handlers.by_topic import build_handlers
from feedloom.consumers.pipeline import Pipeline
from feedloom.consumers.postgres.worker import PostgresWorker
from feedloom.consumers.stall_watch import Consumer
from feedloom.deploy.migrate import migrate
from feedloom.facts.kinds import Facts
from feedloom.runtime.callbacks import ignore
from feedloom.runtime.concurrency import background, together, unless_stopped, whenever
from feedloom.runtime.polling import next_multiple_of
from feedloom.runtime.retrying import until_available
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.errors import Refused
from feedloom.schemas.settings import DEFAULT_RETENTION_DAYS, Settings, parse_addresses
from feedloom.schemas.times import Clock, system_clock
from feedloom.schemas.topics import Topic
from feedloom.storage.cache.interface import Cache, NoCache
from feedloom.storage.format_version import check_format, stored_version
from feedloom.storage.postgres.database import connect_postgres
from feedloom.storage.postgres.store import PostgresStore
from feedloom.storage.progress.offsets import Progress
from feedloom.storage.progress.process_list import REPORT_SECONDS, Process, ProcessList
from feedloom.storage.repositories import Repositories
from feedloom.storage.sqlite.file import open_sqlite
from feedloom.storage.sqlite.store import SqliteStore
from feedloom.storage.store import Store
from feedloom.storage.versions import Versions
from feedloom.streams.backlog import close_gaps
from feedloom.streams.embedded.log import EmbeddedLog
from feedloom.streams.log import Log, ends_of
from feedloom.streams.postgres.log import PostgresLog
from feedloom.streams.replaced_topics import (
    HOW_TO_ACCEPT,
    describe_replaced,
    find_replaced_topics,
    refuse_other_topics,
    refuse_replaced,
)
from feedloom.streams.restored_store import keep_refusing_restores, refuse_copied_store, refuse_store_behind_workers
from feedloom.streams.upgrade_notes import Upgrade
from feedloom.streams.webhooks import set_switch, stored_switch
from feedloom_client.errors import SetupError, Unavailable

logger = logging.getLogger(__name__)

_LOCK_POLL_SECONDS = 0.2
_GAP_CHECK_SECONDS = 60
_TOPIC_CHECK_SECONDS = 5
_CHECKPOINT_SECONDS = 3_600


@dataclass(frozen=True)
class Site:
    settings: Settings
    log: Log
    data: Repositories

    @cached_property
    def facts(self) -> Facts:
        return Facts(self.data, self.log, self.settings.celebrity_threshold)

    def consuming_if_embedded(self, *, is_server: bool = False) -> AbstractAsyncContextManager[None]:
        """Applies the embedded log beside the block. In the other modes, workers do that.

        Only the server's settings say which webhooks there are. Another command queues the same ones, and sends none.
        """
        if not isinstance(self.log, EmbeddedLog):
            return nullcontext()
        return background(self._consume_embedded(self.log, is_server))

    async def work_until(self, stop: asyncio.Event, on_start: Callable[[Consumer], object] = ignore) -> None:
        """When a server's failure ends the consumer, another is started in its place."""

        async def consume() -> None:
            follow_up: list[FollowUp] = []

            async def prepare() -> None:
                follow_up.append(await self._prepare_to_consume())

            await unless_stopped(stop, prepare())
            if stop.is_set():
                return
            new_pipeline = partial(self._new_pipeline, follow_up[0])
            async with background(self._keep_notes()):
                if isinstance(self.log, PostgresLog):
                    on_start(
                        worker := PostgresWorker(self.settings, self.log, self.data, new_pipeline, self._send_webhooks)
                    )
                    await worker.run(stop)
                else:
                    await self._consume_kafka(stop, new_pipeline, on_start)

        await until_available(consume)

    async def keep_refusing_restores(self) -> None:
        """Raises once the store turns out to be from a backup. The log may have been down when the site opened."""
        if isinstance(self.log, PostgresLog):
            return  # its log goes back in time with it, which the history id tells
        await together(
            until_available(lambda: refuse_store_behind_workers(self.data.progress, self.log)),
            keep_refusing_restores(self.data.store, self.data.progress),
        )

    def reporting(self, command: str) -> AbstractAsyncContextManager[None]:
        """Keeps this process on the list that `doctor` reads."""
        return nullcontext() if self.settings.embedded else background(self._keep_reporting(command))

    async def _keep_reporting(self, command: str) -> None:
        processes, name = ProcessList(self.data.store), f"{command} {os.getpid()} on {socket.gethostname()}"
        while True:
            with suppress(Unavailable):
                await processes.report(
                    Process(name, __version__, self.data.clock_check.skew_micros, self.data.cache.server)
                )
            await next_multiple_of(REPORT_SECONDS)

    async def _consume_kafka(
        self, stop: asyncio.Event, new_pipeline: Callable[[], Pipeline], on_start: Callable[[Consumer], object]
    ) -> None:
        from feedloom.consumers.faust.worker import FaustWorker

        on_start(worker := FaustWorker(self.settings, new_pipeline, self._check_topics))
        sending = whenever(
            lambda: worker.has_joined and worker.answers_for((Topic.WORK, 0)),  # which makes it one worker
            partial(self._send_webhooks, self.data.progress),
            _LOCK_POLL_SECONDS,
        )
        async with background(self._keep_watch()), background(sending):
            await worker.run(stop)

    async def _consume_embedded(self, log: EmbeddedLog, is_server: bool) -> None:
        # Two consumers on one file would be right, but would do everything twice.
        lock = FileLock(self.settings.consumer_lock, blocking=False)
        while True:
            try:
                with lock:
                    pipeline = self._new_pipeline(await self._prepare_to_consume(sets_webhooks=is_server))
                    sending = background(self._send_webhooks(self.data.progress)) if is_server else nullcontext()
                    async with background(self._keep_notes()), sending:
                        await consume_embedded(pipeline, log, self.data.progress)
            except Timeout:
                await asyncio.sleep(_LOCK_POLL_SECONDS)

    async def _prepare_to_consume(self, *, sets_webhooks: bool = True) -> FollowUp:
        store, types = self.data.store, self.settings.webhook_types
        webhooks = await until_available(
            lambda: set_switch(store, self.data.clock, types) if sets_webhooks else stored_switch(store)
        )
        await until_available(lambda: self.data.versions.adopt_lease(self.settings.lease_seconds))
        await self._check_topics()
        await until_available(lambda: refuse_store_behind_workers(self.data.progress, self.log))
        if not isinstance(self.log, PostgresLog):  # which has no gaps, and takes offsets only from a worker's session
            await until_available(lambda: close_gaps(self.data.progress, self.log))
        return FollowUp(self.data, self.log, webhooks)

    async def _send_webhooks(self, progress: Progress) -> None:
        if self.settings.webhook_url:
            from feedloom.consumers.webhooks.sender import WebhookSender

            await WebhookSender(self.settings, self.log, self.data, progress).run()

    async def _check_topics(self) -> None:
        await until_available(lambda: refuse_other_topics(self.data.progress, self.log))

    async def _keep_watch(self) -> None:
        async def keep_checking_topics() -> None:
            while True:
                await next_multiple_of(_TOPIC_CHECK_SECONDS)
                await self._check_topics()

        await together(keep_checking_topics(), self._keep_closing_gaps(), self.keep_refusing_restores())

    async def _keep_notes(self) -> None:
        await together(self._keep_noting_checkpoints(), self._keep_noting_deliveries())

    async def _keep_noting_deliveries(self) -> None:
        worker, noted = secrets.token_hex(8), 0
        while True:
            await asyncio.sleep(1)
            if self.data.inboxes.delivered > noted:
                noted = self.data.inboxes.delivered
                await until_available(partial(self.data.progress.note_deliveries, worker, noted))

    async def _keep_noting_checkpoints(self) -> None:
        async def note() -> None:
            await self.data.log_checkpoints.note(await ends_of(self.log))

        while True:
            await until_available(note)
            await asyncio.sleep(_CHECKPOINT_SECONDS)

    async def _keep_closing_gaps(self) -> None:
        while True:
            await asyncio.sleep(_GAP_CHECK_SECONDS)
            await until_available(lambda: close_gaps(self.data.progress, self.log))

    def _new_pipeline(self, follow_up: FollowUp, progress: Progress | None = None) -> Pipeline:
        handlers = build_handlers(self.data, self.log, self.settings.celebrity_threshold)
        return Pipeline(
            handlers,
            partial(publish_letters, self.log),
            progress or self.data.progress,
            self.settings,
            Upgrade(self.log),
            self.data.metrics,
            follow_up,
        )


@asynccontextmanager
async def connect(settings: Settings, clock: Clock = system_clock) -> AsyncIterator[tuple[Store, Log]]:
    if settings.embedded:
        async with open_sqlite(settings.embedded_file) as file:
            yield SqliteStore(file, clock), EmbeddedLog(file, settings.retention_days or DEFAULT_RETENTION_DAYS, clock)
        return

    if settings.postgres:
        async with connect_postgres(settings.postgres, settings.postgres_connections) as database:
            yield PostgresStore(database, settings.keyspace_name), PostgresLog(database, settings)
        return

    # The drivers take a second to import, which the other modes need not pay.
    from feedloom.storage.cassandra.session import connect_cassandra
    from feedloom.storage.cassandra.store import CassandraStore
    from feedloom.streams.kafka.log import connect_kafka

    addresses = parse_addresses(settings.cassandra, "FEEDLOOM_CASSANDRA")
    async with connect_cassandra(addresses, settings) as session, connect_kafka(settings) as log:
        store = CassandraStore(
            session, settings.keyspace_name, settings.replication, settings.cassandra_keys_per_statement
        )
        await store.schema.warn_if_facts_can_be_lost()
        await store.fit_batches_to_server()
        yield store, log


async def _check_log(log: Log, progress: Progress, *, needs_log: bool, may_be_restored: bool) -> None:
    if missing := await log.missing_topics():
        raise SetupError(f"the log lacks the topics {', '.join(missing)}. Run `feedloom migrate`")
    if replaced := await find_replaced_topics(progress, log):
        if needs_log:
            refuse_replaced(replaced)
        logger.error("Serving, but %s. %s", describe_replaced(replaced), HOW_TO_ACCEPT)
    if not may_be_restored:
        await refuse_store_behind_workers(progress, log)


@asynccontextmanager
async def open_site(
    settings: Settings,
    bounds: Bounds | None = None,
    clock: Clock = system_clock,
    *,
    create: bool = True,
    needs_log: bool = True,
    may_be_restored: bool = False,
) -> AsyncIterator[Site]:
    """`create` is for the embedded mode, which needs no `migrate` to begin. Reading can do without the log."""
    if settings.embedded and not (create or settings.embedded_file.exists()):
        raise SetupError(
            f"there is no site in {settings.embedded_file}. "
            "Set FEEDLOOM_DATA_DIR, or FEEDLOOM_POSTGRES, or FEEDLOOM_KAFKA and FEEDLOOM_CASSANDRA"
        )
    async with AsyncExitStack() as opened:
        store, log = await opened.enter_async_context(connect(settings, clock))
        if settings.embedded and (await stored_version(store) == 0 or len(await log.missing_topics()) == len(Topic)):
            await migrate(settings, store, log)
        await check_format(store)
        if not may_be_restored:
            await refuse_copied_store(store)
        try:
            progress = Progress(store, settings.namespace)
            await _check_log(log, progress, needs_log=needs_log, may_be_restored=may_be_restored)
        except Unavailable as error:
            if needs_log or isinstance(error, Refused):
                raise
            logger.warning("Starting without the log, so writes will fail until it answers: %s", error)

        versions = Versions(store, clock)
        await versions.clock_check.compare()
        await versions.refresh()
        await opened.enter_async_context(background(versions.clock_check.keep_comparing()))
        await opened.enter_async_context(background(versions.keep_fresh()))
        cache: Cache = NoCache(versions)
        redis = (settings.redis, settings.keyspace_name, versions, clock, settings.timeline_cache_size)
        if settings.has_redis_cluster:
            from feedloom.storage.cache.redis_cluster.cache import connect_cluster

            cache = await opened.enter_async_context(connect_cluster(*redis))
        elif settings.redis:
            from feedloom.storage.cache.redis_cache import connect_redis

            cache = shared = await opened.enter_async_context(connect_redis(*redis))
            await opened.enter_async_context(background(shared.keep_fresh()))
        data = Repositories(
            store, cache, versions, settings.namespace, bounds or Bounds(), clock, settings.notification_days
        )
        await data.progress.own_topics()
        await data.clock_history.note()
        await opened.enter_async_context(background(data.clock_history.keep_noting()))
        yield Site(settings, log, data)

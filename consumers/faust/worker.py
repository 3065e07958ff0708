"""Feeds Kafka to the pipeline through Faust: one agent a topic, acknowledging nothing by itself.

Faust's usual patterns (plain iteration, `take`, concurrency above 1) commit over an event that failed or is
still running. Here only the offset tracker acknowledges.
"""

import asyncio
import gc
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import faust
import faust.streams
from faust.types import Message
from faust.types.auth import CredentialsArg

from feedloom.consumers.faust.transport import OUTAGES, App
from feedloom.consumers.pipeline import Pipeline
from feedloom.runtime.tls import tls_context
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import SECOND
from feedloom.schemas.topics import CONSUMED_TOPICS, Partition, Topic
from feedloom.streams.admission import DATES_CHECKED
from feedloom.streams.log import Record
from feedloom_client.errors import SetupError, Unavailable

logger = logging.getLogger(__name__)

_STOP_SECONDS = 20
_BUFFERED_RECORDS = 4_096


class FaustWorker:
    def __init__(
        self, settings: Settings, new_pipeline: Callable[[], Pipeline], check_topics: Callable[[], Awaitable[None]]
    ) -> None:
        if faust.streams._CStreamIterator is None:  # type: ignore[attr-defined]
            raise SetupError("Faust lacks its compiled extension, without which it acknowledges events unasked")
        self._settings, self._new_pipeline, self._check_topics = settings, new_pipeline, check_topics
        self._datadir = TemporaryDirectory(prefix="feedloom-faust-")
        self._app = self._build_app()
        self._pipeline: Pipeline | None = None
        self._running: asyncio.Task[None] | None = None
        self._revoked_generation: int | None = None
        self._assigned: set[tuple[str, int]] | None = None
        self._draining = False
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    async def run(self, stop: asyncio.Event) -> None:
        """Once `stop` is set, finishes the events in hand, commits and returns. A worker runs only once."""
        with self._datadir:
            gc.freeze()  # else each full collection walks all the modules, and holds up deliveries
            faust_run, stopping = asyncio.create_task(self._run_faust()), asyncio.create_task(stop.wait())
            try:
                endings: list[asyncio.Future[Any]] = [stopping, self._failure]
                await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
                if self._failure.done():
                    if isinstance(error := self._failure.result(), OUTAGES):
                        raise Unavailable(f"the consumer lost Kafka: {error!r}") from error
                    raise error
                await self._drain()
            finally:
                self._draining = True
                self._abandon()
                stopping.cancel()
                faust_run.cancel()
                try:
                    async with asyncio.timeout(_STOP_SECONDS):
                        await self._app.stop()
                except TimeoutError:
                    logger.warning("Faust did not stop in time. Its partitions move on when its session ends")

    @property
    def has_joined(self) -> bool:
        return self._assigned is not None

    def answers_for(self, partition: Partition) -> bool:
        """Until the partitions are shared out, it answers for all."""
        return self._assigned is None or (self._settings.topic_name(partition[0]), partition[1]) in self._assigned

    def is_in_long_work(self, partition: Partition, offset: int) -> bool:
        return self._pipeline is not None and self._pipeline.is_in_long_work(partition, offset)

    async def _run_faust(self) -> None:
        try:
            await self._app.start()
            await self._app.wait_until_stopped()  # a crashed app would otherwise live on, consuming nothing
            self._fail(self._app.crash_reason or RuntimeError("Faust stopped by itself"))
        except Exception as error:
            self._fail(error)

    async def _drain(self) -> None:
        self._draining = True
        if self._pipeline:
            await self._pipeline.drain_before_stopping()

    async def _consume(self, topic: Topic, stream: Any) -> None:
        try:
            async for event in stream.noack().events():
                record = _take_record(topic, event.message)
                if pipeline := self._pipeline_for(event.message):
                    await pipeline.submit(record, partial(self._ack, event.message))
        except Exception as error:
            self._fail(error)  # Faust would restart the agent, minus the event in hand
            raise

    def _pipeline_for(self, message: Message) -> Pipeline | None:
        """None for a record from before the last rebalance, which its partition's owner will read again."""
        generation = message.generation_id
        if self._draining or generation != self._app.consumer_generation_id or generation == self._revoked_generation:
            return None
        if self._pipeline is None:
            self._pipeline = self._new_pipeline()
            self._running = asyncio.create_task(self._run_pipeline(self._pipeline))
            self._running.add_done_callback(lambda task: None if task.cancelled() else self._fail(task.exception()))
        return self._pipeline

    async def _run_pipeline(self, pipeline: Pipeline) -> None:
        await self._check_topics()  # they may have changed while this worker was out of the group
        await pipeline.run()

    def _ack(self, message: Message) -> None:
        self._app.consumer.ack(message)

    async def _on_revoked(self, *_: object, **__: object) -> None:
        self._revoked_generation, self._assigned = self._app.consumer_generation_id, None
        self._abandon()

    async def _on_assigned(self, *_: object, **__: object) -> None:
        self._assigned = {(each.topic, each.partition) for each in self._app.consumer.assignment()}
        logger.info("Consuming %d partitions", len(self._assigned))

    def _abandon(self) -> None:
        if self._pipeline and self._running:
            self._running.cancel()
            self._pipeline.release()
        self._pipeline = self._running = None

    def _fail(self, error: BaseException | None) -> None:
        self._draining = True
        if error and not self._failure.done():
            self._failure.set_result(error)

    def _build_app(self) -> App:
        app = App(
            self._settings.keyspace_name,
            broker=[f"kafka://{address.strip()}" for address in self._settings.kafka.split(",")],
            broker_credentials=_credentials(self._settings),
            env_prefix="FEEDLOOM_FAUST_",  # else a BROKER_URL meant for another program overrides ours
            datadir=self._datadir.name,
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            stream_buffer_maxsize=_BUFFERED_RECORDS,
            broker_max_poll_records=_BUFFERED_RECORDS // 8,
            broker_session_timeout=10,
            broker_heartbeat_interval=1,
            broker_commit_interval=1,
            consumer_metadata_max_age_ms=5_000,
            consumer_max_fetch_size=2**17,
        )
        for topic in CONSUMED_TOPICS:
            self._add_agent(app, topic)
        app.on_partitions_revoked.connect(self._on_revoked)
        app.on_partitions_assigned.connect(self._on_assigned)
        return app

    def _add_agent(self, app: App, topic: Topic) -> None:
        async def agent(stream: Any) -> None:
            await self._consume(topic, stream)

        source = app.topic(self._settings.topic_name(topic), key_serializer="raw", value_serializer="raw")
        app.agent(source, name=f"feedloom.{topic}")(agent)


def _credentials(settings: Settings) -> CredentialsArg | None:
    """With SASL, a TLS context that is given anywhere else is silently ignored."""
    context = tls_context(settings, "kafka")
    if not settings.kafka_username:
        return context
    return faust.SASLCredentials(
        username=settings.kafka_username,
        password=settings.kafka_password,
        mechanism=settings.kafka_sasl_mechanism,
        ssl_context=context,
    )


def _take_record(topic: Topic, message: Message) -> Record:
    headers = tuple(each for each in DATES_CHECKED if each in (message.headers or ()))
    record = Record(
        (topic, message.partition), message.offset, int(message.timestamp * SECOND), message.key, message.value, headers
    )
    message.key = message.value = None  # the message is kept until it is acknowledged, and its bytes need not be
    return record

"""The log on Kafka."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from feedloom.schemas.settings import Settings
from feedloom.schemas.topics import Offsets, Partition, Topic
from feedloom.streams.kafka.admin import KafkaAdmin
from feedloom.streams.kafka.producer import KafkaProducer
from feedloom.streams.kafka.range_reader import RangeReader
from feedloom.streams.log import Extent, Message, RecordRun, Staged
from feedloom_client.errors import Unavailable

_SETTLING_SECONDS = 30


class KafkaLog:
    def __init__(self, settings: Settings) -> None:
        self._admin, self._producer, self._reader = KafkaAdmin(settings), KafkaProducer(settings), RangeReader(settings)
        self._reader_thread = ThreadPoolExecutor(1, "kafka-reader")  # a consumer is not thread-safe

    async def publish(self, messages: Sequence[Message]) -> Offsets:
        return await self._producer.publish(messages)

    async def extents(self) -> dict[Partition, Extent]:
        return await asyncio.to_thread(self._admin.extents)

    async def staged(self) -> Staged:
        return Staged()

    async def topic_ids(self) -> dict[Topic, str]:
        return await asyncio.to_thread(self._admin.topic_ids)

    async def read(self, starts: Offsets, limit: int) -> dict[Partition, RecordRun]:
        if not starts:
            return {}
        return await asyncio.get_running_loop().run_in_executor(self._reader_thread, self._reader.read, starts, limit)

    async def offsets_at(self, micros: int) -> Offsets:
        return await asyncio.to_thread(self._admin.offsets_at, micros)

    async def committed(self) -> Offsets:
        return await asyncio.to_thread(self._admin.committed)

    async def missing_topics(self) -> list[str]:
        return await asyncio.to_thread(self._admin.missing_topics)

    async def create_topics(self) -> None:
        await asyncio.to_thread(self._admin.create_topics)
        await _patiently(self._check_leaders)  # the controller answers before the brokers lead the new partitions

    async def _check_leaders(self) -> None:
        if missing := await self.missing_topics():
            raise Unavailable(f"Kafka has not yet created {', '.join(missing)}")
        await self.extents()

    async def forget_consumers(self) -> None:
        await _patiently(lambda: asyncio.to_thread(self._admin.forget_consumers))  # a new coordinator loads first

    async def rewind(self, starts: Offsets) -> None:
        await _patiently(lambda: asyncio.to_thread(self._admin.rewind, starts))

    async def drop(self) -> None:
        await asyncio.to_thread(self._admin.drop)

    def close(self) -> None:
        self._reader_thread.shutdown(cancel_futures=True)
        self._reader.close()
        self._producer.close()


async def _patiently(attempt: Callable[[], Awaitable[None]]) -> None:
    deadline = time.monotonic() + _SETTLING_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unavailable):
            return await attempt()
        await asyncio.sleep(0.1)
    return await attempt()


@asynccontextmanager
async def connect_kafka(settings: Settings) -> AsyncIterator[KafkaLog]:
    log = KafkaLog(settings)
    try:
        yield log
    finally:
        await asyncio.to_thread(log.close)

"""Publishing to Kafka. A plain producer with a poll thread: the library's asyncio one holds messages for seconds."""

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka import Message as Delivery

from feedloom.schemas.settings import Settings
from feedloom.schemas.topics import Offsets, Topic
from feedloom.streams.kafka.connection import connection_config
from feedloom.streams.log import Message
from feedloom_client.errors import Unavailable

_DELIVERY_MS = 4_200
_QUEUE_KIB = 64 * 1024
_POLL_SECONDS = 0.1


def producer_config(servers: str, delivery_ms: int, settings: Settings | None = None) -> dict[str, Any]:
    return connection_config(servers, settings or Settings()) | {
        "partitioner": "murmur2_random",  # the Java client's hash; the default is another
        "enable.idempotence": True,
        "compression.type": "lz4",
        "linger.ms": 1,
        "delivery.timeout.ms": delivery_ms,
        "queue.buffering.max.kbytes": _QUEUE_KIB,
    }


class KafkaProducer:
    def __init__(self, settings: Settings) -> None:
        self._names = {topic: settings.topic_name(topic) for topic in Topic}
        self._producer = Producer(producer_config(settings.kafka, _DELIVERY_MS, settings))
        self._closing = threading.Event()
        self._poller = threading.Thread(target=self._poll, name="kafka-producer", daemon=True)
        self._poller.start()

    async def publish(self, messages: Sequence[Message]) -> Offsets:
        if not messages:
            return {}
        receipt = _Receipt(len(messages))
        try:
            for topic, key, value, headers in messages:
                report = partial(receipt.note, topic)
                self._producer.produce(self._names[topic], value, key, headers=list(headers), on_delivery=report)
        except (BufferError, KafkaException) as error:
            raise Unavailable(f"Kafka cannot take more now: {error}") from error
        try:
            async with asyncio.timeout(_DELIVERY_MS / 1000):  # the client looks at its own limit only once a second
                failure = await receipt.outcome
        except TimeoutError:
            raise Unavailable("Kafka did not take the event in time") from None
        if failure:
            raise Unavailable(f"Kafka did not take the event: {failure.str()}")
        return receipt.offsets

    def close(self) -> None:
        self._closing.set()
        self._poller.join()
        self._producer.flush(_DELIVERY_MS / 1000)

    def _poll(self) -> None:
        while not self._closing.is_set():
            self._producer.poll(_POLL_SECONDS)


class _Receipt:
    """Collects one call's delivery reports on the poll thread, and wakes the caller once."""

    def __init__(self, expected: int) -> None:
        self.outcome: asyncio.Future[KafkaError | None] = asyncio.get_running_loop().create_future()
        self.offsets: Offsets = {}
        self._expected = expected
        self._failure: KafkaError | None = None

    def note(self, topic: Topic, error: KafkaError | None, delivery: Delivery) -> None:
        if error:
            self._failure = error
        else:
            partition = (topic, delivery.partition() or 0)
            self.offsets[partition] = max(self.offsets.get(partition, 0), (delivery.offset() or 0) + 1)
        self._expected -= 1
        if not self._expected:
            with suppress(RuntimeError):  # the loop has closed
                self.outcome.get_loop().call_soon_threadsafe(self._settle)

    def _settle(self) -> None:
        if not self.outcome.done():
            self.outcome.set_result(self._failure)

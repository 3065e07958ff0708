"""Reads committed records from given offsets, outside any consumer group. Every call here blocks."""

import time

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka import Message as KafkaRecord

from feedloom.schemas.settings import Settings
from feedloom.schemas.topics import Offsets, Partition
from feedloom.streams.kafka.connection import connection_config
from feedloom.streams.log import Record, RecordRun
from feedloom_client.errors import Unavailable

_READ_SECONDS = 5
_POLL_SECONDS = 0.1
_STRETCH_BYTES = 8 * 2**20


class RangeReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._consumer: Consumer | None = None

    def read(self, starts: Offsets, limit: int) -> dict[Partition, RecordRun]:
        try:
            return self._read(self._connected(), starts, limit)
        except (KafkaException, TimeoutError) as error:
            self.close()
            raise Unavailable(f"Kafka could not be read: {error}") from error

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
            self._consumer = None

    def _read(self, consumer: Consumer, starts: Offsets, limit: int) -> dict[Partition, RecordRun]:
        unfinished = {(self._settings.topic_name(topic), number): (topic, number) for topic, number in starts}
        records: dict[Partition, list[Record]] = {partition: [] for partition in starts}
        stretches, sizes = {}, dict.fromkeys(starts, 0)
        consumer.assign([TopicPartition(*name, starts[partition]) for name, partition in unfinished.items()])
        deadline = time.monotonic() + _READ_SECONDS
        while unfinished:
            if time.monotonic() > deadline:
                raise TimeoutError(f"no answer in {_READ_SECONDS} s")
            if (found := consumer.poll(_POLL_SECONDS)) is None:
                continue
            if (error := found.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            name, offset = (found.topic() or "", found.partition() or 0), found.offset() or 0
            if (partition := unfinished.get(name)) is None:
                continue
            if not error:
                records[partition].append(_record(partition, offset, found))
                sizes[partition] += len(found)
            if error or len(records[partition]) == limit or sizes[partition] > _STRETCH_BYTES:
                stretches[partition] = RecordRun(records[partition], offset if error else offset + 1)
                del unfinished[name]
                consumer.incremental_unassign([TopicPartition(*name)])
        return stretches

    def _connected(self) -> Consumer:
        if self._consumer is None:
            self._consumer = Consumer(
                connection_config(self._settings.kafka, self._settings)
                | {
                    "group.id": f"{self._settings.keyspace_name}.reader",  # demanded by the client, never joined
                    "enable.auto.commit": False,
                    "enable.partition.eof": True,
                    "isolation.level": "read_committed",
                    "auto.offset.reset": "error",  # the default jumps to the end in silence
                    "fetch.wait.max.ms": 10,
                    "fetch.queue.backoff.ms": 10,
                    "max.partition.fetch.bytes": 16_384,
                    "queued.min.messages": 100,
                }
            )
        return self._consumer


def _record(partition: Partition, offset: int, found: KafkaRecord) -> Record:
    headers = tuple((name, value) for name, value in dict(found.headers() or ()).items() if isinstance(value, bytes))
    return Record(partition, offset, found.timestamp()[1] * 1000, found.key(), found.value(), headers)

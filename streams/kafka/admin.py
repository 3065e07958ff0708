"""Kafka's topics and their offsets. Every call here blocks."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import ConsumerGroupTopicPartitions, IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec
from confluent_kafka.cimpl import NewTopic

from feedloom.schemas.errors import SetupError, Unavailable
from feedloom.schemas.settings import DEFAULT_RETENTION_DAYS, Settings
from feedloom.schemas.topics import Offsets, Partition, Topic
from feedloom.streams.log import Extent

_READ_SECONDS = 4
_CHANGE_SECONDS = 30
_DEFAULT_REPLICAS = 3


class KafkaAdmin:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._topics = {settings.topic_name(topic): topic for topic in Topic}
        self._client: AdminClient | None = None

    def missing_topics(self) -> list[str]:
        present = {name for name, _ in self._partitions()}
        return [name for name in self._topics if name not in present]

    def extents(self) -> dict[Partition, Extent]:
        partitions = self._partitions()
        starts = self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]
        ends = self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]
        return {partition: Extent(start, ends[partition]) for partition, start in starts.items()}

    def offsets_at(self, micros: int) -> Offsets:
        extents = self.extents()  # first, so that a record which arrives meanwhile is not passed over
        at = OffsetSpec.for_timestamp(max(0, micros // 1000))
        found = self._offsets(self._partitions(), at)
        return {partition: end if found[partition] < 0 else found[partition] for partition, (_, end) in extents.items()}

    def committed(self) -> Offsets:
        group = ConsumerGroupTopicPartitions(self._settings.keyspace_name)
        with self._admin() as admin:
            [answer] = admin.list_consumer_group_offsets([group], request_timeout=_READ_SECONDS).values()
            places = answer.result().topic_partitions
        return {(self._topics[at.topic], at.partition): at.offset for at in places if at.topic in self._topics}

    def create_topics(self) -> None:
        config = {"message.timestamp.type": "LogAppendTime"}  # else retention would eat an import of old posts
        if days := self._settings.retention_days:  # the default must never shorten an existing log
            config |= _retention(days)
        missing = self.missing_topics()
        with self._admin() as admin:
            brokers = len(admin.list_topics(timeout=_READ_SECONDS).brokers)
            replicas = self._settings.replication or min(brokers, _DEFAULT_REPLICAS)
            if replicas > brokers:
                raise SetupError(f"FEEDLOOM_REPLICATION={replicas}: Kafka has {brokers} brokers")
            defaults = {"min.insync.replicas": str(replicas // 2 + 1)} | _retention(DEFAULT_RETENTION_DAYS)
            for name, topic in self._topics.items():
                if name in missing:
                    partitions = 1 if topic is Topic.DEAD_LETTERS else self._settings.partitions
                    wanted = NewTopic(name, partitions, replicas, config=defaults | config)
                    with _ignoring(KafkaError.TOPIC_ALREADY_EXISTS):
                        admin.create_topics([wanted], request_timeout=_CHANGE_SECONDS)[name].result()
                else:
                    entries = [
                        ConfigEntry(*item, incremental_operation=AlterConfigOpType.SET) for item in config.items()
                    ]
                    resource = ConfigResource("topic", name, incremental_configs=entries)
                    admin.incremental_alter_configs([resource], request_timeout=_CHANGE_SECONDS)[resource].result()

    def forget_consumers(self) -> None:
        group = self._settings.keyspace_name
        with self._admin() as admin, _ignoring(KafkaError.GROUP_ID_NOT_FOUND):
            try:
                admin.delete_consumer_groups([group], request_timeout=_CHANGE_SECONDS)[group].result()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.NON_EMPTY_GROUP:
                    raise SetupError(
                        f"this is a new store or log, but workers run in the group {group}. Stop them"
                    ) from None
                raise

    def drop(self) -> None:
        with self._admin() as admin:
            for deleted in admin.delete_topics(list(self._topics), request_timeout=_CHANGE_SECONDS).values():
                with _ignoring(KafkaError.UNKNOWN_TOPIC_OR_PART):
                    deleted.result()

    def _partitions(self) -> list[tuple[str, int]]:
        with self._admin() as admin:
            topics = admin.list_topics(timeout=_READ_SECONDS).topics
        return [(name, number) for name in self._topics if name in topics for number in topics[name].partitions]

    def _offsets(self, partitions: list[tuple[str, int]], which: OffsetSpec) -> Offsets:
        if not partitions:
            return {}
        with self._admin() as admin:
            answers = admin.list_offsets(
                {TopicPartition(*partition): which for partition in partitions},
                isolation_level=IsolationLevel.READ_UNCOMMITTED,
                request_timeout=_READ_SECONDS,
            )
            return {(self._topics[at.topic], at.partition): answer.result().offset for at, answer in answers.items()}

    @contextmanager
    def _admin(self) -> Iterator[AdminClient]:
        client = self._client
        if client is None:
            options = {"bootstrap.servers": self._settings.kafka, "allow.auto.create.topics": False}
            client = self._client = AdminClient(options, logger=logging.getLogger("kafka"))  # type: ignore[arg-type]
        try:
            yield client
        except KafkaException as error:
            self._client = None  # after a broker restart, an old client can go on failing
            raise Unavailable(f"Kafka at {self._settings.kafka} did not answer: {error.args[0].str()}") from error
        finally:
            client.poll(0)  # hands over its queued log lines


def _retention(days: int) -> dict[str, str]:
    return {"retention.ms": str(-1 if days < 0 else days * 86_400_000)}


@contextmanager
def _ignoring(code: int) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() != code:
            raise

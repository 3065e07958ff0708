"""Kafka's topics and their offsets. Every call here blocks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec
from confluent_kafka.cimpl import OFFSET_INVALID, NewTopic

from feedloom.schemas.errors import Refused
from feedloom.schemas.settings import Settings
from feedloom.schemas.topics import Offsets, Partition, Topic
from feedloom.streams.kafka.connection import Refusals, connection_config
from feedloom.streams.kafka.topic_plan import plan_topics, required_config
from feedloom.streams.log import Extent
from feedloom_client.errors import SetupError, Unavailable

_READ_SECONDS = 4
_CHANGE_SECONDS = 30
_LONGEST_SECONDS = 3_600


class TopicState(NamedTuple):
    partitions: int
    replicas: int
    in_sync: int
    """Of its worst partition."""
    config: dict[str, str]


class Layout(NamedTuple):
    brokers: int
    topics: dict[str, TopicState]


class KafkaAdmin:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._topics = {settings.topic_name(topic): topic for topic in Topic}
        self._client: AdminClient | None = None
        self._refusals = Refusals()

    def missing_topics(self) -> list[str]:
        present = {name for name, _ in self._partitions()}
        return [name for name in self._topics if name not in present]

    def extents(self) -> dict[Partition, Extent]:
        partitions = self._partitions()
        starts = self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]
        ends = self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]
        return {partition: Extent(start, ends[partition]) for partition, start in starts.items()}

    def topic_ids(self) -> dict[Topic, str]:
        ids = {}
        with self._admin() as admin:
            answers = admin.describe_topics(TopicCollection(list(self._topics)), request_timeout=_READ_SECONDS)
            for name, answer in answers.items():
                with _ignoring(KafkaError.UNKNOWN_TOPIC_OR_PART):
                    found = answer.result().topic_id
                    has_id = found.get_most_significant_bits() or found.get_least_significant_bits()
                    ids[self._topics[name]] = str(found) if has_id else ""
        return ids

    def offsets_at(self, micros: int) -> Offsets:
        extents = self.extents()  # first, so that a record which arrives meanwhile is not passed over
        at = OffsetSpec.for_timestamp(max(0, micros // 1000))
        found = self._offsets(self._partitions(), at)
        return {partition: end if found[partition] < 0 else found[partition] for partition, (_, end) in extents.items()}

    def committed(self) -> Offsets:
        """Asked by a consumer that never joins the group.

        In librdkafka 2.16, an admin client that asks this crashes the process if the coordinator is not ready.
        """
        asked = [TopicPartition(*partition) for partition in self._partitions()]
        options = self._options() | {"group.id": self._settings.keyspace_name, "enable.auto.commit": False}
        with closing(Consumer(options)) as consumer, self._explaining_errors(consumer):
            places = consumer.committed(asked, _READ_SECONDS) if asked else []
            if errors := [at.error for at in places if at.error]:
                raise KafkaException(errors[0])
        return {(self._topics[at.topic], at.partition): at.offset for at in places if at.offset != OFFSET_INVALID}

    def create_topics(self) -> None:
        """It asks for no change that is not needed, so topics that someone else made take no right to manage them."""
        existing = self.layout().topics
        with self._admin() as admin:
            brokers = len(admin.list_topics(timeout=_READ_SECONDS).brokers)
            for name, partitions, replicas, config in plan_topics(self._settings, brokers):
                if name not in existing:
                    if replicas > brokers:
                        raise SetupError(f"FEEDLOOM_REPLICATION={replicas}: Kafka has {brokers} brokers")
                    new = NewTopic(name, partitions, replicas, config=config)
                    with _ignoring(KafkaError.TOPIC_ALREADY_EXISTS):
                        admin.create_topics([new], request_timeout=_CHANGE_SECONDS)[name].result()
                elif changes := required_config(self._settings, name).items() - existing[name].config.items():
                    entries = [ConfigEntry(*item, incremental_operation=AlterConfigOpType.SET) for item in changes]
                    resource = ConfigResource("topic", name, incremental_configs=entries)
                    admin.incremental_alter_configs([resource], request_timeout=_CHANGE_SECONDS)[resource].result()

    def layout(self) -> Layout:
        with self._admin() as admin:
            found = admin.list_topics(timeout=_READ_SECONDS)
            topics = {}
            for name in [name for name in self._topics if name in found.topics]:
                [described] = admin.describe_configs(
                    [ConfigResource("topic", name)], request_timeout=_READ_SECONDS
                ).values()
                partitions = found.topics[name].partitions.values()
                topics[name] = TopicState(
                    len(partitions),
                    min(len(each.replicas) for each in partitions),
                    min(len(each.isrs) if each.leader >= 0 else 0 for each in partitions),
                    {setting: entry.value for setting, entry in described.result().items()},
                )
        return Layout(len(found.brokers), topics)

    def led_partitions(self, topic: Topic) -> dict[str, int]:
        """For each broker that leads a partition of the topic, one of those."""
        name = self._settings.topic_name(topic)
        with self._admin() as admin:
            found = admin.list_topics(timeout=_READ_SECONDS)
        partitions = found.topics[name].partitions.values() if name in found.topics else ()
        leaders = [(found.brokers[each.leader], each.id) for each in partitions if each.leader in found.brokers]
        return {f"{broker.host}:{broker.port}": number for broker, number in leaders}

    def worker_hosts(self) -> list[str]:
        group = self._settings.keyspace_name
        with self._group_admin() as admin, _ignoring(KafkaError.GROUP_ID_NOT_FOUND):
            answer = admin.describe_consumer_groups([group], request_timeout=_LONGEST_SECONDS)[group]
            return [member.host.lstrip("/") for member in answer.result(_READ_SECONDS).members]
        return []

    def forget_consumers(self) -> None:
        group = self._settings.keyspace_name
        with self._group_admin() as admin, _ignoring(KafkaError.GROUP_ID_NOT_FOUND):
            try:
                admin.delete_consumer_groups([group], request_timeout=_LONGEST_SECONDS)[group].result(_CHANGE_SECONDS)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.NON_EMPTY_GROUP:
                    raise SetupError(
                        f"this is a new store or log, but workers run in the group {group}. Stop them"
                    ) from None
                raise

    def rewind(self, starts: Offsets) -> None:
        group = self._settings.keyspace_name
        if self.worker_hosts():
            raise SetupError(f"workers run in the group {group}. Stop them first")
        places = [TopicPartition(self._settings.topic_name(topic), n, start) for (topic, n), start in starts.items()]
        with self._group_admin() as admin:
            request = ConsumerGroupTopicPartitions(group, places)
            answer = admin.alter_consumer_group_offsets([request], request_timeout=_LONGEST_SECONDS)[group]
            for place in answer.result(_CHANGE_SECONDS).topic_partitions:
                if place.error:
                    raise KafkaException(place.error)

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
            found = {(self._topics[at.topic], at.partition): answer.result().offset for at, answer in answers.items()}
            if OFFSET_INVALID in found.values():  # librdkafka's answer, with no error, for a leader that is silent
                raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
        return found

    @contextmanager
    def _admin(self) -> Iterator[AdminClient]:
        client = self._client = self._new_client() if self._client is None else self._client
        with self._explaining_errors(client):
            yield client

    @contextmanager
    def _group_admin(self) -> Iterator[AdminClient]:
        """librdkafka 2.16 aborts the process when it finds a group's coordinator after the request has timed out.

        So such a request gets the longest timeout, and a client of its own, which is closed when we stop waiting.
        """
        with self._new_client() as client, self._explaining_errors(client):
            yield client

    def _new_client(self) -> AdminClient:
        return AdminClient(self._options())

    def _options(self) -> dict[str, Any]:
        options = connection_config(self._settings.kafka, self._settings)
        return options | {"allow.auto.create.topics": False, "error_cb": self._refusals.note}

    @contextmanager
    def _explaining_errors(self, client: AdminClient | Consumer) -> Iterator[None]:
        try:
            yield
        except (KafkaException, TimeoutError) as error:
            self._client = None  # after a broker restart, an old client can go on failing
            client.poll(0)
            cause = error.args[0] if isinstance(error, KafkaException) else KafkaError(KafkaError._TIMED_OUT)
            refusal, self._refusals.last = self._refusals.last, None
            if refusal or cause.name().endswith("AUTHORIZATION_FAILED"):
                raise Refused(refusal or f"FEEDLOOM_KAFKA_USERNAME lacks a right: {cause.name()}") from error
            raise Unavailable(f"Kafka at {self._settings.kafka} did not answer: {cause.str()}") from error
        finally:
            client.poll(0)  # hands over its queued log lines


@contextmanager
def _ignoring(code: int) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() != code:
            raise

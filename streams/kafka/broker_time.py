"""Reads a broker's clock. A broker tells its time only by dating a record."""

from confluent_kafka import KafkaError, Message, Producer

from feedloom.schemas.events import UserActive, encode_event
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import NO_TIME
from feedloom.schemas.topics import Topic
from feedloom.streams.kafka.admin import KafkaAdmin
from feedloom.streams.kafka.producer import producer_config
from feedloom_client.errors import Unavailable

_DELIVERY_MS = 10_000
_PROBE = UserActive(v=1, at=NO_TIME, user="doctor")  # workers pass over a request that is so old


class BrokerTime:
    """Every call blocks."""

    def __init__(self, settings: Settings) -> None:
        self._topic = settings.topic_name(Topic.ACTIVITY)
        self._partitions = KafkaAdmin(settings).led_partitions(Topic.ACTIVITY)
        self._producer = Producer(producer_config(settings.kafka, _DELIVERY_MS, settings))
        self.brokers = sorted(self._partitions)

    def unix_time(self, broker: str) -> float:
        reports: list[tuple[KafkaError | None, Message]] = []
        self._producer.produce(
            self._topic,
            encode_event(_PROBE),
            partition=self._partitions[broker],
            on_delivery=lambda *report: reports.append(report),
        )
        self._producer.flush()
        [(error, message)] = reports
        if error:
            raise Unavailable(f"Kafka did not take a record to date: {error.str()}")
        return message.timestamp()[1] / 1000

"""A producer for programs without an event loop. Only the process that made it may use or close it."""

import ctypes
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from feedloom.schemas.settings import Settings
from feedloom.schemas.times import SECOND, system_clock
from feedloom.streams.admission import admit
from feedloom.streams.kafka.connection import Refusals
from feedloom.streams.kafka.producer import producer_config
from feedloom_client.errors import InvalidInput, SetupError, Unavailable

Report = Callable[[str | None, int | None, int | None], None]
"""Gets an error, or else the partition and the offset."""

_POLL_SECONDS = 0.05
_ROOM_SECONDS = 0.005
_QUEUED_MESSAGES = 20_000
_NO_SUCH_TOPIC = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC)
_TOPIC_WAIT_MS = 3_000
_LINGER_MS = 10


class Sender:
    def __init__(
        self, servers: str, timeout_seconds: float, overrides: Mapping[str, Any], settings: Settings | None = None
    ) -> None:
        config = producer_config(servers, round(timeout_seconds * 1000), settings)
        self._refusals = Refusals()
        config |= {
            "queue.buffering.max.messages": _QUEUED_MESSAGES,
            "topic.metadata.propagation.max.ms": _TOPIC_WAIT_MS,
            "linger.ms": _LINGER_MS,
            "error_cb": self._refusals.note,
        }
        try:
            self._producer = Producer(config | dict(overrides))
        except KafkaException as error:
            raise SetupError(f"config: {error.args[0].str()}") from None
        # A forked child must never free its copy, which would wait for threads that it does not have.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._producer))
        self._closing = threading.Event()
        self._poller = threading.Thread(target=self._poll, name="feedloom-publisher", daemon=True)
        self._poller.start()

    def send(self, topic: str, key: bytes, value: bytes, report: Report) -> None:
        """Waits while the queue is full. The delivery timeout ends that."""
        while True:
            try:
                return self._producer.produce(topic, value, key, on_delivery=partial(self._report, report, topic))
            except BufferError:
                if threading.current_thread() is self._poller:
                    raise Unavailable("the queue is full, and on_delivery cannot wait for room") from None
                time.sleep(_ROOM_SECONDS)
            except KafkaException as error:
                return report(_cause(error.args[0], topic), None, None)

    def flush(self) -> None:
        while self._producer.flush(_POLL_SECONDS):  # in steps, so that Ctrl-C gets through
            pass

    def close(self) -> None:
        if not self._closing.is_set():
            self.flush()
            self._closing.set()
            self._poller.join()
            ctypes.pythonapi.Py_DecRef(ctypes.py_object(self._producer))

    def _poll(self) -> None:
        while not self._closing.is_set():
            self._producer.poll(_POLL_SECONDS)

    def _report(self, report: Report, topic: str, error: KafkaError | None, message: Message) -> None:
        if error:
            report(self._refusals.last or _cause(error, topic), None, None)
        else:
            self._refusals.last = None
            wrong_clock = _wrong_clock(message)
            report(wrong_clock, *((None, None) if wrong_clock else (message.partition(), message.offset())))


def _wrong_clock(message: Message) -> str | None:
    """The broker's answer has its time, by which a worker will judge the event."""
    appended_micros = message.timestamp()[1] * 1000
    if (ahead := system_clock() - appended_micros) > SECOND:
        try:
            admit(message.value(), appended_micros)
        except InvalidInput as error:
            return (
                f"{error}, so it becomes a dead letter. This machine's clock is {ahead // SECOND:,} s ahead of Kafka's"
            )
    return None


def _cause(error: KafkaError, topic: str) -> str:
    if error.code() in _NO_SUCH_TOPIC:
        return f"there is no topic {topic}. Check the namespace, and run `feedloom migrate`"
    return str(error.str())

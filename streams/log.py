"""The event log that Kafka, PostgreSQL and the embedded file each provide."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

from feedloom.schemas.events import Event, encode_event
from feedloom.schemas.topics import Offsets, Partition, Topic

Headers = tuple[tuple[str, bytes], ...]

_BLANK = (("erased", b"true"),)


class Message(NamedTuple):
    topic: Topic
    key: bytes | None
    value: bytes | None
    headers: Headers = ()


class Record(NamedTuple):
    partition: Partition
    offset: int
    appended_micros: int
    key: bytes | None
    value: bytes | None
    headers: Headers = ()

    def blanked(self) -> Self:
        """What is left when all that it said is erased. It keeps its offset, and readers pass over it."""
        return self._replace(key=None, value=None, headers=_BLANK)

    @property
    def is_blank(self) -> bool:
        return self.value is None and self.headers == _BLANK


class Extent(NamedTuple):
    start: int
    end: int
    """Counts records of open transactions too."""


class RecordRun(NamedTuple):
    records: list[Record]
    next_offset: int
    """Where reading stopped. Offsets have gaps, so this can be well past the last record."""


class Staged(NamedTuple):
    """Events that are published, but have no offset yet. Only PostgreSQL has any."""

    events: int = 0
    oldest_micros: int | None = None
    newest_micros: int = 0


class Log(Protocol):
    """Any call may raise `Unavailable`."""

    async def publish(self, messages: Sequence[Message]) -> Offsets:
        """Returns once all are durable. A failed call may have published any of them."""

    async def extents(self) -> dict[Partition, Extent]: ...

    async def staged(self) -> Staged:
        """Ask before `extents`, or an event could pass from the one to the other unseen."""

    async def topic_ids(self) -> dict[Topic, str]:
        """For each topic that exists, what tells it from an earlier one of its name. Empty if the log cannot tell."""

    async def read(self, starts: Offsets, limit: int) -> dict[Partition, RecordRun]:
        """Up to `limit` committed records of each partition, fewer if they are large. It waits for no new ones."""

    async def offsets_at(self, micros: int) -> Offsets:
        """Of each partition, the first record that was appended then or later, or else its end."""

    async def committed(self) -> Offsets:
        """Where the workers would go on from, if the log keeps that."""

    async def missing_topics(self) -> list[str]: ...

    async def create_topics(self) -> None:
        """Skips those that exist, but gives them the retention, if one is set."""

    async def forget_consumers(self) -> None:
        """Makes the next worker start from the beginning."""

    async def rewind(self, starts: Offsets) -> None:
        """Makes the next worker read these partitions from there. It refuses while workers run."""

    async def drop(self) -> None:
        """Destroys every topic."""


def message_for(event: Event) -> Message:
    return Message(event.topic, event.record_key.encode(), encode_event(event))


async def ends_of(log: Log) -> Offsets:
    return {partition: extent.end for partition, extent in (await log.extents()).items()}

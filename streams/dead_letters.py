"""Reads the dead letters, and turns them back into records."""

from collections.abc import AsyncGenerator
from typing import NamedTuple, Self

from feedloom.schemas.times import system_clock
from feedloom.schemas.topics import CONSUMED_TOPICS, STAGING, Offsets, Topic
from feedloom.storage.sqlite.disk_set import disk_set
from feedloom.streams.admission import admit
from feedloom.streams.log import Log, Message, Record
from feedloom.streams.log_walk import LogWalk
from feedloom_client.errors import InvalidInput


class Letter(NamedTuple):
    record: Record
    topic: str
    partition: int
    offset: int
    reason: str
    truncated: bool

    @classmethod
    def of(cls, record: Record) -> Self:
        """Any producer can write to the topic, so no header is taken for granted."""
        headers = {name: value.decode(errors="replace") for name, value in record.headers}
        try:
            origin = headers["topic"], int(headers["partition"]), int(headers["offset"])
        except (KeyError, ValueError):
            origin = record.partition[0], record.partition[1], record.offset
        return cls(record, *origin, headers.get("reason", "not sent by a worker"), "truncated" in headers)

    @property
    def goes_to_staging(self) -> bool:
        """It may name posts by key, which no topic allows."""
        return self.topic.rpartition(".")[2] == STAGING and not self.truncated

    def to_retry(self) -> Message | None:
        """A sound event goes to its own topic, wherever it came from. None for what cannot be sent again."""
        key, value = self.record.key, self.record.value
        if self.truncated:
            return None
        try:
            event = admit(value, system_clock())
        except InvalidInput:
            name = self.topic.rpartition(".")[2]
            return Message(Topic(name), key, value) if name in (*CONSUMED_TOPICS, Topic.WEBHOOKS) else None
        return Message(event.topic, event.record_key.encode(), value)


async def letter_ends(log: Log) -> Offsets:
    return {
        partition: end for partition, (_, end) in (await log.extents()).items() if partition[0] is Topic.DEAD_LETTERS
    }


async def letters_between(log: Log, starts: Offsets, ends: Offsets) -> AsyncGenerator[Letter, None]:
    for partition, end in ends.items():
        async for record in LogWalk(log, partition, starts.get(partition, 0), end).records():
            yield Letter.of(record)


async def open_letters(log: Log, retried: Offsets, ends: Offsets) -> AsyncGenerator[Letter, None]:
    """Those not yet retried. A crash or a rebuild sends a letter again, and each is given once."""
    with disk_set() as seen:
        async for letter in letters_between(log, {}, ends):
            is_past = letter.record.offset < retried.get(letter.record.partition, 0)
            if seen.add(f"{letter.topic}/{letter.partition}/{letter.offset}") and not is_past:
                yield letter

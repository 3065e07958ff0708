"""A bad record as it goes to the dead letters."""

import logging

from feedloom.schemas.topics import Topic
from feedloom.streams.log import Log, Message, Record

logger = logging.getLogger(__name__)

# Together under Kafka's default limit of a megabyte, with room for the headers.
_VALUE_BYTES = 900_000
_KEY_BYTES = 10_000


def dead_letter(record: Record, topic_name: str, reason: str) -> Message:
    _, number = record.partition
    key, value = record.key and record.key[:_KEY_BYTES], record.value and record.value[:_VALUE_BYTES]
    headers = {"topic": topic_name, "partition": number, "offset": record.offset, "reason": reason}
    if (key, value) != (record.key, record.value):
        headers["truncated"] = "true"
    encoded = tuple((name, str(text).encode(errors="replace")) for name, text in headers.items())
    return Message(Topic.DEAD_LETTERS, key, value, encoded)


async def publish_letters(log: Log, letters: list[Message]) -> None:
    await log.publish(letters)
    reason = dict(letters[0].headers)["reason"].decode()
    logger.warning("Sent %d to the dead letters; the first: %a", len(letters), reason)

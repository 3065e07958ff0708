"""A bad record as it goes to the dead letters."""

from feedloom.schemas.topics import Topic
from feedloom.streams.log import Message, Record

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

"""Where in the log format 2 ended. It ignored fields that are now refused or read, and what it applied stays as it is.

The note is kept in the log, because a rebuild starts with an empty store.
"""

import msgspec

from feedloom.runtime.retrying import until_available
from feedloom.schemas.events import Event, type_in
from feedloom.schemas.fields import REQUEST_BYTES, decode_json
from feedloom.schemas.topics import FACT_TOPICS, Offsets, Topic
from feedloom.streams.admission import admit, admit_despite_misspelling, judged_at
from feedloom.streams.log import Log, Message, Record
from feedloom_client.errors import InvalidValue

_PARTITION = (Topic.UPGRADES, 0)
_KEY = b"format 2 applied up to"
_MOST_NOTES = 100
_PLACES = msgspec.json.Decoder(list[tuple[Topic, str, int, int]])  # with the topic's id, a partition and an offset
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
LATER_TYPES = (
    "follow.requested",
    "reaction.added",
    "reaction.removed",
    "group.updated",
    "member.added",
    "member.removed",
    "tag.followed",
    "tag.unfollowed",
    "list.added",
    "list.removed",
    "notification.sent",
    "notifications.seen",
)
_LATER_FIELDS = {
    "post.created": ("kind", "mentions", "group"),
    "follow.added": ("backfill", "approved"),
    "user.updated": ("backfill", "extra", "private", "muted_words"),
}


async def note_upgrade(log: Log, applied: Offsets) -> None:
    """Only the first note counts."""
    if await _read_note(log) is None:
        ids = await log.topic_ids()
        places = [(t, ids[t], number, offset) for (t, number), offset in applied.items() if t in FACT_TOPICS and offset]
        await log.publish([Message(Topic.UPGRADES, _KEY, msgspec.json.encode(places))])


class Upgrade:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._offsets: Offsets | None = None

    async def admit(self, record: Record) -> Event:
        """Judges the record as the workers did that first applied it."""
        if self._offsets is None:
            self._offsets = await until_available(self._read_offsets)
        if record.offset < self._offsets.get(record.partition, 0):
            return admit_despite_misspelling(_as_format_2_read(record.value), judged_at(record))
        return admit(record.value, judged_at(record))

    async def _read_offsets(self) -> Offsets:
        places, ids = await _read_note(self._log) or [], await self._log.topic_ids()
        return {(topic, number): offset for topic, its_id, number, offset in places if ids.get(topic) == its_id}


def _as_format_2_read(raw: bytes | None) -> bytes | None:
    if not raw or len(raw) > REQUEST_BYTES:
        return raw
    fields = decode_json(_FIELDS, raw)
    if (kind := type_in(raw)) in LATER_TYPES:
        raise InvalidValue(f"type: {kind} was unknown when this record was first applied")
    later = fields.keys() & _LATER_FIELDS.get(kind, ("backfill",))
    return msgspec.json.encode({name: value for name, value in fields.items() if name not in later}) if later else raw


async def _read_note(log: Log) -> list[tuple[Topic, str, int, int]] | None:
    records = (await log.read({_PARTITION: (await log.extents())[_PARTITION].start}, _MOST_NOTES))[_PARTITION].records
    return next((_PLACES.decode(record.value or b"") for record in records if record.key == _KEY), None)

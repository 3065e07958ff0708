"""A webhook as it waits in the log, and which ones a keyspace sends."""

from collections.abc import Collection
from typing import NamedTuple, Self

import msgspec
from msgspec import Raw, Struct

from feedloom.schemas.events import Event, PostEvent, encode_event
from feedloom.schemas.fields import decode_json
from feedloom.schemas.ids import key_digest
from feedloom.schemas.tables import META
from feedloom.schemas.times import Clock, from_micros
from feedloom.schemas.topics import Topic
from feedloom.storage.damage import Decoding
from feedloom.storage.store import Store, Write, stamp_of
from feedloom.streams.log import Message

PARTITION = (Topic.WEBHOOKS, 0)
_SCOPE, _SWITCH = "webhooks", "switch"


class Webhook(Struct, omit_defaults=True):
    webhook_id: str
    type: str
    micros: int
    data: Raw
    user: str | None = None
    id: str | None = None
    """With `user`, whose text and which post it holds, by which an erasure finds it in the embedded log."""

    @classmethod
    def of(cls, event: Event) -> Self:
        """Its id repeats with the event, so a worker that applies that again makes the same webhook."""
        data = encode_event(event)
        user, post = (event.author, event.id) if isinstance(event, PostEvent) else (getattr(event, "user", None), None)
        return cls(webhook_id(data.decode()), event.type, event.stamp, Raw(data), user, post)

    @property
    def body(self) -> str:
        return msgspec.json.encode(
            {"type": self.type, "timestamp": from_micros(self.micros), "data": self.data}
        ).decode()

    @property
    def message(self) -> Message:
        return Message(Topic.WEBHOOKS, None, msgspec.json.encode(self))


_DECODER = msgspec.json.Decoder(Webhook)


def decode_webhook(raw: bytes) -> Webhook:
    return decode_json(_DECODER, raw)


def webhook_id(identity: str) -> str:
    return f"msg_{key_digest(identity)}"


class Switch(NamedTuple):
    """With no types, webhooks are off."""

    types: tuple[str, ...] = ()
    since_micros: int = 0
    """What the log took before then sends none, so a rebuild sends none."""


async def stored_switch(store: Store) -> Switch:
    cells = (await store.get(META, [_SCOPE], [_SWITCH])).get(_SCOPE)
    with Decoding(META, _SCOPE):
        return msgspec.json.decode(cells[0].value, type=Switch) if cells else Switch()


async def set_switch(store: Store, clock: Clock, types: Collection[str]) -> Switch:
    before = await stored_switch(store)
    since = before.since_micros if before.types else clock() // 1000 * 1000  # Kafka's times are whole milliseconds
    if (switch := Switch(tuple(sorted(types)), since)).types != before.types:
        stamp = max(clock(), (await stamp_of(store, META, _SCOPE, _SWITCH) or 0) + 1)
        await store.write(META, [Write([_SCOPE], _SWITCH, msgspec.json.encode(switch), stamp)])
    return switch

"""The notifications that the application sends. For one user and key, the earliest stands."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Sequence

import msgspec
from msgspec import Raw, Struct

from feedloom.schemas.events import NotificationSent
from feedloom.schemas.ids import key_digest
from feedloom.schemas.tables import SENT_NOTIFICATIONS
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.registers import FINAL, REMOVED, encode_register, is_removed, payload
from feedloom.storage.store import Cell, Store, Write, walk

_FALLING_FROM = FINAL // 2  # a stamp that falls as time rises, and stays below that of an erasure


class Custom(Struct, gc=False):
    key: str
    micros: int
    actor: str | None
    post: int | None
    extra: Raw


def custom_name(user: str, digest: str) -> str:
    return f"{user}/{digest}"


def stored_custom(user: str, cell: Cell[str]) -> Custom | None:
    with Decoding(SENT_NOTIFICATIONS, user):
        return None if is_removed(cell.value) else msgspec.json.decode(payload(cell.value), type=Custom)


class CustomNotifications:
    def __init__(self, store: Store, tiers: Tiers) -> None:
        self._store = store
        self.records = Records[str, Custom](tiers, "custom", str, json_codec(Custom), self._load)
        """By `custom_name`."""

    async def add(self, events: Sequence[NotificationSent]) -> None:
        writes = []
        for event in events:
            post, extra = int(event.post) if event.post else None, Raw(msgspec.json.encode(event.extra))
            register = encode_register(Custom(event.key, event.stamp, event.actor, post, extra))
            writes.append(Write([event.user], key_digest(event.key), register, _FALLING_FROM - event.stamp))
        await self._write(writes)

    async def erase(self, names: Collection[tuple[str, str]]) -> None:
        """By user and digest."""
        await self._write([Write([user], digest, REMOVED, FINAL) for user, digest in names])

    async def walk_digests(self, user: str, page: int, after: str) -> AsyncGenerator[str, None]:
        async for cell in walk(self._store, SENT_NOTIFICATIONS, user, page, after):
            yield cell.position

    async def _write(self, writes: Sequence[Write[str, str]]) -> None:
        await self._store.write(SENT_NOTIFICATIONS, writes)
        await self.records.invalidate({custom_name(write.keys[0], write.position) for write in writes})

    async def _load(self, names: Collection[str]) -> dict[str, Custom]:
        digests, found = defaultdict(list), {}
        for name in names:
            user, _, digest = name.partition("/")
            digests[user].append(digest)
        for user, own in digests.items():
            for cell in (await self._store.get(SENT_NOTIFICATIONS, [user], own)).get(user, []):
                if custom := stored_custom(user, cell):
                    found[custom_name(user, cell.position)] = custom
        return found

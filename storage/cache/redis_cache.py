"""The cache on Redis, which may be empty, frozen, down or back with old data."""

import asyncio
import hashlib
import secrets
import struct
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial
from typing import Protocol

from feedloom.runtime.callbacks import ignore
from feedloom.runtime.concurrency import chunks
from feedloom.schemas.settings import DEFAULT_TIMELINE_CACHE_SIZE
from feedloom.schemas.times import Clock
from feedloom.storage.cache import redis_scripts as scripts
from feedloom.storage.cache.interface import (
    CacheState,
    Deliveries,
    FinishFill,
    Head,
    HeadLoader,
    Keep,
    Loader,
    OnChanged,
    OutboxAddition,
    no_head,
)
from feedloom.storage.cache.redis_connection import RedisConnection, Reply, open_connection
from feedloom.storage.cache.redis_heads import decode_head, delivery_calls, encode_head
from feedloom.storage.cache.redis_identity import identify
from feedloom.storage.cache.redis_tracking import Tracking
from feedloom.storage.cache.shared_loads import SharedLoads
from feedloom.storage.cache_version_history import SETTLE_MICROS, TRUST_MICROS, CacheVersionHistory, server_of
from feedloom.storage.versions import POLL_SECONDS, CurrentVersions, Versions
from feedloom_client.errors import Unavailable

_TOKEN_SECONDS = 30
_VALUE_SECONDS = 86_400
_HEAD_SECONDS = 7 * 86_400
_TAG_BYTES = 8
_LAYOUT = b"4"
"""Raise it when a cached value is encoded differently, so that no build reads what another wrote."""
_TOKEN, _VALUE = b"T", b"V"
_KEYS_PER_CALL = 2_000


class CacheVersions(Protocol):
    """`Versions`, or on a Redis Cluster those of one bucket."""

    cache_history: CacheVersionHistory

    @property
    def fresh(self) -> CurrentVersions | None: ...

    async def current(self) -> CurrentVersions: ...

    async def renew_cache_version(self, server: str) -> None: ...

    async def void_cache(self) -> None: ...

    async def wait_out_earlier_cache_versions(self) -> None: ...


class RedisCache:
    """Each value starts with the tag under which its fill began, and any other tag is a miss.

    The tag stands for the store's cache version, which names the one Redis that may be used under it. A write that
    cannot reach that Redis renews the version. So does each process that is connected to another Redis, four times a
    second, and so nothing is cached until all processes agree.

    A version kept in Redis would come back with an old snapshot. One kept in the keys would let a writer with the
    new version miss the value that a reader with the old one is using.
    """

    def __init__(
        self, connection: RedisConnection, prefix: str, versions: CacheVersions, clock: Clock, head_size: int
    ) -> None:
        self.connection, self._versions, self._clock, self._head_size = connection, versions, clock, head_size
        self._prefix, self._head_prefix = f"{prefix}:", f"{prefix}:inbox:"
        self.server, self._server_asked_micros = "", 0
        self._replaced = ""
        self._disputed_micros: int | None = None
        self._value_loads, self._head_loads = SharedLoads[bytes](), SharedLoads[Head]()
        self.tracking: Tracking | None = None
        self._on_changed: OnChanged = ignore
        self._tracked_tag = b""

    @property
    def state(self) -> CacheState:
        return "up" if self._answers() and self._versions.fresh and not self._is_disputed() else "down"

    def track(self, on_changed: OnChanged) -> None:
        if not self.tracking:
            self._on_changed = on_changed
            self.tracking = Tracking(self.connection, self._prefix, on_changed, lambda key: key[len(self._prefix) :])

    def is_tracking(self) -> bool:
        if not (self.tracking and self.tracking.state == "on" and (tag := self._tag())):
            return False
        if tag != self._tracked_tag:
            self._tracked_tag = tag
            self._on_changed(None)
        return True

    def sync(self) -> Reply | None:
        return self.connection.sync() if self.tracking and self.tracking.state == "on" else None

    async def read_through(self, keys: Sequence[str], load: Loader, keep: Keep | None = None) -> list[bytes | None]:
        tag, is_tracked = self._tag(), self.is_tracking()

        def on_answer(stored: list[bytes | None]) -> list[bytes | None]:
            """Not after an `await`: the news of a change may be just behind the answer, and comes only once."""
            values = _untagged(stored, tag)
            if keep and is_tracked and tag == self._tracked_tag:
                for key, value in zip(keys, values, strict=True):
                    if value is not None:
                        keep(key, value)
            return values

        values: list[bytes | None] | None = None
        if keys and tag:
            values = await self.connection.call("MGET", *map(self._prefix.__add__, keys), on_answer=on_answer)
        if values is None:
            return list(map((await load(list(keys))).get, keys))
        if None not in values:
            return values
        filled = await self._fill(
            list({key for key, value in zip(keys, values, strict=True) if value is None}), load, tag
        )
        return list(map(filled.get, keys, values))

    async def begin_fill(self, keys: Sequence[str]) -> FinishFill:
        entries = await self._begin_fill(keys, tag) if (tag := self._tag()) else {}
        return partial(self._finish_fill, {k: e for k, e in entries.items() if e.startswith(tag + _TOKEN)}, tag)

    async def peek(self, key: str) -> bytes | None:
        tag = self._tag()
        return _untagged([await self.connection.call("GET", self._prefix + key)], tag)[0] if tag else None

    async def invalidate(self, keys: Collection[str]) -> None:
        await self._change(
            [partial(self.connection.call, "DEL", *self._full(some)) for some in chunks(keys, _KEYS_PER_CALL)]
        )

    async def invalidate_differing(self, values: Mapping[str, bytes]) -> None:
        def delete(keys: list[str]) -> Reply:
            header = self._header_to_match()
            return self.connection.evaluate(
                scripts.DELETE_DIFFERING, self._full(keys), *(header + values[key] for key in keys)
            )

        await self._change([partial(delete, some) for some in chunks(values, _KEYS_PER_CALL)])

    async def add_to_outboxes(self, additions: Sequence[OutboxAddition]) -> None:
        def add(some: list[OutboxAddition]) -> Reply:
            keys, header = self._full(each.key for each in some), self._header_to_match()
            pairs = [part for _, size, ids in some for part in (size, struct.pack(f">{len(ids)}Q", *ids))]
            return self.connection.evaluate(scripts.ADD_TO_OUTBOXES, keys, header, _VALUE_SECONDS, *pairs)

        await self._change([partial(add, some) for some in chunks(additions, _KEYS_PER_CALL)])

    def ask_head(self, reader: str, count: int, before: int | None) -> Callable[[], Awaitable[Head | None]]:
        if not (tag := self._tag()):
            return no_head
        below = () if before is None else (before.to_bytes(8),)
        reply = self.connection.evaluate(
            scripts.READ_HEAD, [self._head_prefix + reader], tag + _VALUE, self._head_size, count, *below
        )

        async def answer() -> Head | None:
            return decode_head(*parts) if (parts := await reply) else None

        return answer

    async def fill_head(self, reader: str, load: HeadLoader) -> Head | None:
        key, tag = self._head_prefix + reader, self._tag()
        token = (
            await self.connection.evaluate(scripts.BEGIN_HEAD_FILL, [key], tag, _new_token(tag), _TOKEN_SECONDS)
            if tag
            else None
        )
        if not token or not token.startswith(tag + _TOKEN):
            return None

        async def load_and_keep(_: list[str]) -> dict[str, Head]:
            head = await load(self._head_size)
            self.connection.evaluate(
                scripts.FINISH_HEAD_FILL, [key], token, _HEAD_SECONDS, *encode_head(head, tag + _VALUE)
            )
            return {key: head}

        return (await self._head_loads.load({key: token}, load_and_keep))[key]

    async def add_to_heads(self, deliveries: Deliveries) -> None:
        def add(readers: Sequence[str], pairs: list[bytes | int]) -> Reply:
            keys = [self._head_prefix + reader for reader in readers]
            return self.connection.evaluate(scripts.ADD_TO_HEADS, keys, self._head_size, *pairs)

        await self._change([partial(add, *call) for call in delivery_calls(deliveries)])

    async def drop_head(self, reader: str) -> None:
        await self._change([partial(self.connection.call, "DEL", self._head_prefix + reader)])

    async def refresh(self) -> None:
        await self._identify()
        if self.tracking and self.server:
            await self.tracking.start()
        await self.name_own_server()

    async def name_own_server(self) -> None:
        """Begins a cache version for this Redis, unless the present one is."""
        versions = self._versions.fresh
        if versions and self._answers() and (named := server_of(versions.cache_version)) != self.server:
            # One other name is a restart or a failover. A name that comes back is another process's.
            self._disputed_micros = self._clock() if named and named == self._replaced else self._disputed_micros
            self._replaced = named or self._replaced
            await self._versions.renew_cache_version(self.server)

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(Unavailable):
                await self.refresh()

    async def _identify(self) -> None:
        asked = self._clock()
        self.server, self._server_asked_micros = await identify(self.connection), asked

    def _answers(self) -> bool:
        is_known = self.server and 0 <= self._clock() - self._server_asked_micros <= TRUST_MICROS
        return bool(is_known) and not self.connection.broken

    def _is_disputed(self) -> bool:
        return self._disputed_micros is not None and 0 <= self._clock() - self._disputed_micros < 2 * SETTLE_MICROS

    async def _fill(self, keys: list[str], load: Loader, tag: bytes) -> dict[str, bytes]:
        if not (entries := await self._begin_fill(keys, tag)):
            return await load(keys)
        values = _untagged([*entries.values()], tag)
        found = {key: value for key, value in zip(keys, values, strict=True) if value is not None}
        # Another reader's token serves too: it was there before our read of the store began.
        tokens = {key: token for key, token in entries.items() if key not in found}

        async def load_and_keep(missing: list[str]) -> dict[str, bytes]:
            self._finish_fill(tokens, tag, loaded := await load(missing))
            return loaded

        return found | await self._value_loads.load(tokens, load_and_keep)

    async def _begin_fill(self, keys: Sequence[str], tag: bytes) -> dict[str, bytes]:
        """Each key's value or token. Empty if Redis failed."""
        entries = await self.connection.evaluate(
            scripts.BEGIN_FILL, self._full(keys), tag, _new_token(tag), _TOKEN_SECONDS
        )
        return dict(zip(keys, entries or (), strict=False))

    def _finish_fill(self, tokens: Mapping[str, bytes], tag: bytes, values: Mapping[str, bytes]) -> None:
        if keys := [key for key in values if key in tokens]:
            pairs = [part for key in keys for part in (tokens[key], tag + _VALUE + values[key])]
            self.connection.evaluate(scripts.FINISH_FILL, self._full(keys), _VALUE_SECONDS, *pairs)

    async def _change(self, calls: Sequence[Callable[[], Reply]]) -> None:
        if not calls:
            return None
        # The cache version is read after the store was written: a later one settles only when fills can see that write.
        named = server_of((await self._versions.current()).cache_version)
        if not named or named != self.server:
            return await self._versions.void_cache()
        for call in calls:
            if self.connection.broken or await call() is None:
                return await self._versions.void_cache()
        return await self._versions.wait_out_earlier_cache_versions()

    def _full(self, keys: Iterable[str]) -> list[str]:
        return [self._prefix + key for key in keys]

    def _header_to_match(self) -> bytes:
        """That of the values in use. While that is not known, one that no value has."""
        return (self._tag() or bytes(_TAG_BYTES)) + _VALUE

    def _tag(self) -> bytes:
        """Empty while Redis must be bypassed."""
        versions = self._versions.fresh
        if not (versions and self._versions.cache_history.settled and self._answers()):
            return b""
        return tag_of(versions.cache_version, self.server)


@lru_cache(64)
def tag_of(cache_version: str, server: str) -> bytes:
    return (
        hashlib.blake2b(cache_version.encode(), digest_size=_TAG_BYTES, person=_LAYOUT).digest()
        if server_of(cache_version) == server
        else b""
    )


def _new_token(tag: bytes) -> bytes:
    return tag + _TOKEN + secrets.token_bytes(12)


def _untagged(stored: list[bytes | None], tag: bytes) -> list[bytes | None]:
    header, start = tag + _VALUE, _TAG_BYTES + 1
    return [value[start:] if value and value[:start] == header else None for value in stored]


@asynccontextmanager
async def connect_redis(
    url: str, prefix: str, versions: Versions, clock: Clock, head_size: int = DEFAULT_TIMELINE_CACHE_SIZE
) -> AsyncIterator[RedisCache]:
    async with open_connection(url, clock) as connection:
        cache = RedisCache(connection, prefix, versions, clock, head_size)
        await versions.current()
        await cache.refresh()
        yield cache

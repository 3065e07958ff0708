"""The cache on Redis, which may be empty, frozen, down or back with old data."""

import asyncio
import hashlib
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from importlib.resources import files

from feedloom.schemas.settings import DEFAULT_TIMELINE_CACHE_SIZE
from feedloom.schemas.times import Clock
from feedloom.storage.cache import CacheState, Deliveries, Head, HeadLoader, Loader, no_head
from feedloom.storage.concurrency import chunks
from feedloom.storage.generations import POLL_SECONDS, TRUST_MICROS, Generations
from feedloom.storage.redis_heads import decode_head, delivery_calls, encode_head
from feedloom.storage.redis_line import RedisLine, Reply, open_line
from feedloom.storage.shared_loads import SharedLoads

_TOKEN_SECONDS = 30
_VALUE_SECONDS = 86_400
_HEAD_SECONDS = 7 * 86_400
_TAG_BYTES = 8
_TOKEN, _VALUE = b"T", b"V"
_KEYS_PER_DELETE = 2_000
_IDENTITY = re.compile(rb"^(?:run_id|master_replid):(\w+)", re.MULTILINE)


def _script(*names: str) -> bytes:
    """Sent whole with each call, so that a restarted Redis lacks none. Comments stay behind."""
    source = "".join(files("feedloom.storage").joinpath("lua", f"{name}.lua").read_text() for name in names)
    return re.sub(r"(?m)^\s*(--.*\n)?", "", source).encode()


_BEGIN_FILL, _FINISH_FILL = _script("begin_fill"), _script("finish_fill")
_BEGIN_HEAD_FILL, _FINISH_HEAD_FILL = _script("begin_head_fill"), _script("finish_head_fill")
_READ_HEAD, _ADD_TO_HEADS = _script("heads", "read_head"), _script("heads", "add_to_heads")


class RedisCache:
    """Each value starts with the tag under which its fill began, and any other tag is a miss.

    The tag joins the store's epoch, which a failed invalidation renews, with the identity of the Redis process.
    An epoch kept in Redis would come back with an old snapshot. One kept in the keys would let a writer with the
    new epoch miss the value that a reader with the old one is using.
    """

    def __init__(self, line: RedisLine, prefix: str, generations: Generations, clock: Clock, head_size: int) -> None:
        self.line, self._generations, self._clock, self._head_size = line, generations, clock, head_size
        self._prefix, self._head_prefix = f"{prefix}:", f"{prefix}:inbox:"
        self._identity, self._identity_asked_micros = b"", 0
        self._value_loads, self._head_loads = SharedLoads[bytes](), SharedLoads[Head]()

    @property
    def state(self) -> CacheState:
        return "up" if self._tag() else "down"

    async def read_through(self, keys: Sequence[str], load: Loader) -> list[bytes | None]:
        tag = self._tag()
        stored = await self.line.call("MGET", *map(self._prefix.__add__, keys)) if keys and tag else None
        if stored is None:
            return list(map((await load(list(keys))).get, keys))
        values = _untagged(stored, tag)
        if None not in values:
            return values
        filled = await self._fill(
            list({key for key, value in zip(keys, values, strict=True) if value is None}), load, tag
        )
        return list(map(filled.get, keys, values))

    async def peek(self, key: str) -> bytes | None:
        tag = self._tag()
        return _untagged([await self.line.call("GET", self._prefix + key)], tag)[0] if tag else None

    async def invalidate(self, keys: Collection[str]) -> None:
        await self._change([("DEL", *[self._prefix + key for key in each]) for each in chunks(keys, _KEYS_PER_DELETE)])

    def ask_head(self, reader: str, count: int, before: int | None) -> Callable[[], Awaitable[Head | None]]:
        if not (tag := self._tag()):
            return no_head
        below = () if before is None else (before.to_bytes(8),)
        reply = self._run(_READ_HEAD, [self._head_prefix + reader], tag + _VALUE, self._head_size, count, *below)

        async def answer() -> Head | None:
            return decode_head(*parts) if (parts := await reply) else None

        return answer

    async def fill_head(self, reader: str, load: HeadLoader) -> Head | None:
        key, tag = self._head_prefix + reader, self._tag()
        token = await self._run(_BEGIN_HEAD_FILL, [key], tag, _new_token(tag), _TOKEN_SECONDS) if tag else None
        if not token or not token.startswith(tag + _TOKEN):
            return None

        async def load_and_keep(_: list[str]) -> dict[str, Head]:
            head = await load(self._head_size)
            self._run(_FINISH_HEAD_FILL, [key], token, _HEAD_SECONDS, *encode_head(head, tag + _VALUE))
            return {key: head}

        return (await self._head_loads.load({key: token}, load_and_keep))[key]

    async def add_to_heads(self, deliveries: Deliveries) -> None:
        await self._change(
            [
                (
                    "EVAL",
                    _ADD_TO_HEADS,
                    len(readers),
                    *[self._head_prefix + r for r in readers],
                    self._head_size,
                    *pairs,
                )
                for readers, pairs in delivery_calls(deliveries)
            ]
        )

    async def drop_head(self, reader: str) -> None:
        await self._change([("DEL", self._head_prefix + reader)])

    async def refresh(self) -> None:
        asked = self._clock()
        server, replication = await asyncio.gather(
            *(self.line.call("INFO", each) for each in ("server", "replication"))
        )
        if server and replication:
            self._identity, self._identity_asked_micros = b"".join(_IDENTITY.findall(server + replication)), asked

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.refresh()

    async def _fill(self, keys: list[str], load: Loader, tag: bytes) -> dict[str, bytes]:
        full_keys = [self._prefix + key for key in keys]
        values = await self._run(_BEGIN_FILL, full_keys, tag, _new_token(tag), _TOKEN_SECONDS)
        if values is None:
            return await load(keys)
        found = {key: value for key, value in zip(keys, _untagged(values, tag), strict=True) if value is not None}
        # Another reader's token serves too: it was there before our read of the store began.
        tokens = {key: token for key, token in zip(keys, values, strict=True) if key not in found}

        async def load_and_keep(missing: list[str]) -> dict[str, bytes]:
            if loaded := await load(missing):
                pairs = [part for key, value in loaded.items() for part in (tokens[key], tag + _VALUE + value)]
                self._run(_FINISH_FILL, [self._prefix + key for key in loaded], _VALUE_SECONDS, *pairs)
            return loaded

        return found | await self._value_loads.load(tokens, load_and_keep)

    async def _change(self, commands: Sequence[tuple[str | bytes | int, ...]]) -> None:
        for command in commands:
            if self.line.broken or await self.line.call(*command) is None:
                return await self._generations.renew_epoch()
        return None

    def _run(self, script: bytes, keys: Sequence[str], *arguments: bytes | int) -> Reply:
        return self.line.call("EVAL", script, len(keys), *keys, *arguments)

    def _tag(self) -> bytes:
        """Empty while Redis must be bypassed."""
        reading = self._generations.fresh
        if not reading or self.line.broken or not 0 <= self._clock() - self._identity_asked_micros <= TRUST_MICROS:
            return b""
        return _tag_of(reading.epoch, self._identity)


@lru_cache(1)
def _tag_of(epoch: str, identity: bytes) -> bytes:
    return hashlib.blake2b(epoch.encode() + identity, digest_size=_TAG_BYTES).digest()


def _new_token(tag: bytes) -> bytes:
    return tag + _TOKEN + secrets.token_bytes(12)


def _untagged(stored: list[bytes | None], tag: bytes) -> list[bytes | None]:
    mark, start = tag + _VALUE, _TAG_BYTES + 1
    return [value[start:] if value and value[:start] == mark else None for value in stored]


@asynccontextmanager
async def connect_redis(
    url: str, prefix: str, generations: Generations, clock: Clock, head_size: int = DEFAULT_TIMELINE_CACHE_SIZE
) -> AsyncIterator[RedisCache]:
    if not (await generations.current()).epoch:  # else a new store would believe the values of an earlier one
        await generations.renew_epoch()
        await generations.refresh()
    async with open_line(url, clock) as line:
        cache = RedisCache(line, prefix, generations, clock, head_size)
        await cache.refresh()
        yield cache

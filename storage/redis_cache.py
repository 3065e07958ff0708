"""The cache on Redis, which may be empty, frozen, down or back with old data."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Collection
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import RedisError

from feedloom.schemas.errors import SetupError
from feedloom.schemas.times import SECOND, Clock
from feedloom.storage.cache import CacheState, Loader
from feedloom.storage.generations import POLL_SECONDS, TRUST_MICROS, Generations

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 0.5
_BREAKER_MICROS = SECOND
_TOKEN_SECONDS = 30
_ENTRY_SECONDS = 86_400
_TOKEN, _VALUE = b"T", b"V"


class RedisCache:
    """Each entry starts with the tag under which its fill began, and any other tag is a miss.

    The tag joins the store's epoch, which a failed invalidation renews, with the identity of the Redis process.
    An epoch kept in Redis would come back with an old snapshot. One kept in the keys would let a writer with the
    new epoch miss the entry that a reader with the old one is using.
    """

    def __init__(self, client: Redis, prefix: str, generations: Generations, clock: Clock) -> None:
        self._client, self._prefix, self._generations, self._clock = client, prefix, generations, clock
        self._begin_fill, self._finish_fill = (
            client.register_script(files("feedloom.storage").joinpath(name).read_text())
            for name in ("begin_fill.lua", "finish_fill.lua")
        )
        self._identity, self._identity_asked_micros = "", 0
        self._failed_micros: int | None = None

    @property
    def state(self) -> CacheState:
        return "up" if self._tag() else "down"

    async def read_through(self, keys: Collection[str], load: Loader) -> dict[str, bytes]:
        tag = self._tag()
        entries = None
        if keys and tag:
            token = tag + _TOKEN + secrets.token_bytes(12)
            entries = await self._attempt(self._begin_fill(self._full(keys), [tag, token, _TOKEN_SECONDS]))
        if entries is None:
            return await load(list(keys))

        found, tokens, value_mark = {}, {}, tag + _VALUE
        for key, entry in zip(keys, entries, strict=True):
            if entry.startswith(value_mark):
                found[key] = entry.removeprefix(value_mark)
            else:
                tokens[key] = entry  # another reader's token serves too: it was there before our read began
        if tokens and (loaded := await load(list(tokens))):
            pairs = [part for key, value in loaded.items() for part in (tokens[key], value_mark + value)]
            await self._attempt(self._finish_fill(self._full(loaded), [_ENTRY_SECONDS, *pairs]))
            found |= loaded
        return found

    async def invalidate(self, keys: Collection[str]) -> None:
        if keys and (self._broken() or await self._attempt(self._client.delete(*self._full(keys))) is None):
            await self._generations.renew_epoch()

    async def refresh(self) -> None:
        asked = self._clock()
        if info := await self._attempt(self._client.info("server", "replication")):
            self._identity = f"{info['run_id']!s:.12}{info['master_replid']!s:.12}"
            self._identity_asked_micros = asked
            if self._failed_micros is not None and not self._broken():
                self._failed_micros = None
                logger.info("Redis answers again")

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.refresh()

    def _tag(self) -> bytes:
        """Empty while Redis must be bypassed."""
        reading = self._generations.fresh
        if not reading or self._broken() or not 0 <= self._clock() - self._identity_asked_micros <= TRUST_MICROS:
            return b""
        return f"{reading.epoch}.{self._identity}.".encode()

    def _broken(self) -> bool:
        return self._failed_micros is not None and 0 <= self._clock() - self._failed_micros < _BREAKER_MICROS

    def _full(self, keys: Collection[str]) -> list[str]:
        return [f"{self._prefix}:{key}" for key in keys]

    async def _attempt(self, call: Awaitable[Any]) -> Any:
        """None if Redis failed."""
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                return await call
        except (RedisError, OSError) as error:
            if self._failed_micros is None:
                logger.warning("Going on without Redis: %s", str(error) or "it timed out")
            self._failed_micros = self._clock()
            return None


@asynccontextmanager
async def connect_redis(url: str, prefix: str, generations: Generations, clock: Clock) -> AsyncIterator[RedisCache]:
    try:
        # Connections from a pool never retry. The client's own timeout can swallow a cancellation on Python 3.11.
        pool = BlockingConnectionPool.from_url(url, max_connections=32, socket_timeout=None)
        pool.make_connection()  # type: ignore[no-untyped-call]  # checks the URL's options, without connecting
    except (ValueError, TypeError) as error:
        raise SetupError(f"FEEDLOOM_REDIS: {error}") from None
    client = Redis.from_pool(pool)
    try:
        cache = RedisCache(client, prefix, generations, clock)
        await cache.refresh()
        yield cache
    finally:
        await client.aclose()

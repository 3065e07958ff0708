"""The connections to a cluster's nodes, and the buckets that each serves now."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from feedloom.runtime.concurrency import together
from feedloom.schemas.times import SECOND, Clock
from feedloom.storage.cache.interface import OnChanged
from feedloom.storage.cache.redis_cache import RedisCache, tag_of
from feedloom.storage.cache.redis_cluster.bucket_versions import BucketVersions
from feedloom.storage.cache.redis_connection import RedisConnection, Reply
from feedloom.storage.cache.redis_identity import identify
from feedloom.storage.cache.redis_tracking import Tracking
from feedloom.storage.versions import POLL_SECONDS
from feedloom_client.errors import Unavailable

_RETRY_MICROS = 3 * SECOND


class Bucket(RedisCache):
    """The keys of one slot. It treats its shard as a single Redis, and is right for the same reasons."""

    def __init__(self, shard: "Shard", prefix: str, versions: BucketVersions, clock: Clock, head_size: int) -> None:
        super().__init__(shard.connection, prefix, versions, clock, head_size)
        self.prefix = f"{prefix}:"

    def follow(self, shard: "Shard", *, is_owner: bool = True) -> None:
        self.connection, self.tracking = shard.connection, shard.tracking
        self.server, self._server_asked_micros = shard.server if is_owner else "", shard.asked_micros
        self._on_changed = shard.on_changed or self._on_changed
        self.is_tracking()

    def is_tracking(self) -> bool:
        """Other buckets go on using the memory, so it is emptied as soon as this one's part is in doubt."""
        versions, tag = self._versions.fresh, b""
        if self.tracking and self.tracking.state == "on" and self._versions.cache_history.settled:
            tag = tag_of(versions.cache_version, self.server) if versions else self._tracked_tag
        if self._tracked_tag and tag != self._tracked_tag:
            self._on_changed(None)
        self._tracked_tag = tag
        return bool(tag)

    async def _change(self, calls: Sequence[Callable[[], Reply]]) -> None:
        connection = self.connection
        await super()._change(calls)
        if connection is not self.connection:  # a deposed primary may have taken the calls
            await self._versions.void_cache()


class Shard:
    """Each polls by itself, so that one which hangs does not make the others seem lost."""

    def __init__(self, connection: RedisConnection, clock: Clock) -> None:
        self.connection, self._clock = connection, clock
        self.server, self.asked_micros = "", 0
        self._tried_micros = 0
        self.buckets: list[Bucket] = []
        self.tracking: Tracking | None = None
        self.on_changed: OnChanged | None = None

    def serve(self, buckets: list[Bucket]) -> None:
        self.buckets = buckets
        for bucket in buckets:
            bucket.follow(self)

    async def refresh(self) -> None:
        if not self.buckets:
            return
        asked = self._clock()
        self.server, self.asked_micros = await identify(self.connection), asked
        if self.on_changed and self.buckets and self.server and self._should_try_tracking():
            self._tried_micros = asked
            self.tracking = Tracking(self.connection, self.buckets[0].prefix, self.on_changed, _unprefixed)
            await self.tracking.start()
        self.serve(self.buckets)
        await together(*(bucket.name_own_server() for bucket in self.buckets))

    def _should_try_tracking(self) -> bool:
        """A refusal may mean only that the slot of the trial key was moving, or that the node had just started."""
        state = self.tracking.state if self.tracking else "untried"
        return state == "untried" or (state == "refused" and abs(self._clock() - self._tried_micros) > _RETRY_MICROS)

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(Unavailable):
                await self.refresh()


def _unprefixed(key: str) -> str:
    return key.partition("}:")[2]

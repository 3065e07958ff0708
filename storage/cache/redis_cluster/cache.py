"""The cache on a Redis Cluster, which hands each key to its bucket."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from feedloom.runtime.concurrency import background, together
from feedloom.schemas.times import Clock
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
)
from feedloom.storage.cache.redis_cluster.bucket_versions import CLUSTER, versions_of_buckets
from feedloom.storage.cache.redis_cluster.buckets import HASH_TAGS, bucket_of_id, bucket_of_key, by_bucket
from feedloom.storage.cache.redis_cluster.joining import JointSyncs, joint_loader
from feedloom.storage.cache.redis_cluster.shards import Bucket, Shard
from feedloom.storage.cache.redis_cluster.topology import Address, ClusterUrl, Topology, ask_topology
from feedloom.storage.cache.redis_connection import RedisConnection, keep_open, new_connection
from feedloom.storage.cache_version_history import server_of
from feedloom.storage.entries import Entry
from feedloom.storage.versions import POLL_SECONDS, CurrentVersions, Versions
from feedloom_client.errors import Unavailable

T = TypeVar("T")
R = TypeVar("R")


class ClusterCache:
    """It follows no redirect. A call that meets one fails, which voids its bucket, and the next poll finds the way."""

    def __init__(self, url: ClusterUrl, prefix: str, versions: Versions, clock: Clock, head_size: int) -> None:
        self._url, self._versions, self._clock = url, versions, clock
        self.server = ""
        self.shards = {address: self._new_shard(address) for address in url.seeds}
        seed = self.shards[url.seeds[0]]
        self.buckets = [
            Bucket(seed, f"{prefix}:{{{hash_tag}}}", its_versions, clock, head_size)
            for hash_tag, its_versions in zip(HASH_TAGS, versions_of_buckets(versions, clock), strict=True)
        ]
        self._running: dict[Address, asyncio.Task[None]] = {}
        self._on_changed: OnChanged | None = None
        self._checked: CurrentVersions | None = None
        self._syncs = JointSyncs()

    @property
    def state(self) -> CacheState:
        return "up" if any(bucket.state == "up" for bucket in self.buckets) else "down"

    def track(self, on_changed: OnChanged) -> None:
        self._on_changed = self._on_changed or on_changed

    def is_tracking(self) -> bool:
        if (versions := self._versions.fresh) and versions is not self._checked:
            self._checked = versions
            for bucket in self.buckets:
                bucket.is_tracking()
        return bool(versions and self._tracked())

    def sync(self) -> Awaitable[object] | None:
        """It asks every shard, since a write of the viewer's own may have gone to any."""
        return self._syncs.add(tracked) if (tracked := self._tracked()) else None

    async def read_through(self, keys: Sequence[str], load: Loader, keep: Keep | None = None) -> list[bytes | None]:
        load, parts = joint_loader(load), by_bucket(keys, bucket_of_key)
        values = await self._in_each(parts, lambda bucket, some: bucket.read_through(some, load, keep))
        found = dict(zip(itertools.chain(*parts.values()), itertools.chain(*values), strict=True))
        return [found[key] for key in keys]

    async def begin_fill(self, keys: Sequence[str]) -> FinishFill:
        finishes = await self._in_each(by_bucket(keys, bucket_of_key), Bucket.begin_fill)
        return lambda values: [finish(values) for finish in finishes]

    async def peek(self, key: str) -> bytes | None:
        return await self.buckets[bucket_of_key(key)].peek(key)

    async def invalidate(self, keys: Collection[str]) -> None:
        await self._in_each(by_bucket(keys, bucket_of_key), Bucket.invalidate)

    async def invalidate_differing(self, values: Mapping[str, bytes]) -> None:
        parts = by_bucket(values.items(), lambda item: bucket_of_key(item[0]))
        await self._in_each(parts, lambda bucket, some: bucket.invalidate_differing(dict(some)))

    async def add_to_outboxes(self, additions: Sequence[OutboxAddition]) -> None:
        await self._in_each(by_bucket(additions, lambda each: bucket_of_key(each.key)), Bucket.add_to_outboxes)

    def ask_head(self, reader: str, count: int, before: int | None) -> Callable[[], Awaitable[Head | None]]:
        return self.buckets[bucket_of_id(reader)].ask_head(reader, count, before)

    async def fill_head(self, reader: str, load: HeadLoader) -> Head | None:
        return await self.buckets[bucket_of_id(reader)].fill_head(reader, load)

    async def add_to_heads(self, deliveries: Deliveries) -> None:
        parts: dict[int, list[tuple[Entry, Sequence[str]]]] = {}
        for entry, readers in deliveries:
            for number, some in by_bucket(readers, bucket_of_id).items():
                parts.setdefault(number, []).append((entry, some))
        await self._in_each(parts, Bucket.add_to_heads)

    async def drop_head(self, reader: str) -> None:
        await self.buckets[bucket_of_id(reader)].drop_head(reader)

    async def run(self, has_begun: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as tasks:
            self._run_shards(tasks)
            while True:
                with suppress(Unavailable):
                    await self._refresh(tasks)
                    if not has_begun.is_set():  # or the first writes of a short command would void their buckets
                        await together(*(shard.refresh() for shard in self.shards.values()))
                has_begun.set()
                await asyncio.sleep(POLL_SECONDS)

    async def _refresh(self, tasks: asyncio.TaskGroup) -> None:
        for address, shard in list(self.shards.items()):
            if topology := await ask_topology(shard.connection, address):
                self._adopt(topology)
                self._run_shards(tasks)
                break
            self.shards[address] = self.shards.pop(address)  # it is asked last from now on
        else:
            self.server = ""
        if self.server and (versions := self._versions.fresh) and server_of(versions.cache_version) != CLUSTER:
            await self._versions.renew_cache_version(CLUSTER)

    def _adopt(self, topology: Topology) -> None:
        self.server, owners = topology.first_node_id, list(zip(self.buckets, topology.owners, strict=True))
        wanted = {*self._url.seeds, *filter(None, topology.owners)}
        for address in self.shards.keys() - wanted:
            self.shards.pop(address).serve([])
        self.shards |= {address: self._new_shard(address) for address in wanted - self.shards.keys()}
        for address, shard in self.shards.items():
            shard.on_changed = self._on_changed
            shard.serve([bucket for bucket, owner in owners if owner == address])
        for bucket in (bucket for bucket, owner in owners if owner is None):
            bucket.follow(self.shards[self._url.seeds[0]], is_owner=False)

    def _run_shards(self, tasks: asyncio.TaskGroup) -> None:
        for address in self._running.keys() - self.shards.keys():
            self._running.pop(address).cancel()
        for address in self.shards.keys() - self._running.keys():
            self._running[address] = tasks.create_task(_run(self.shards[address]))

    def _new_shard(self, address: Address) -> Shard:
        return Shard(new_connection(self._url.of_node(address), self._clock), self._clock)

    def _tracked(self) -> list[RedisConnection]:
        shards = self.shards.values()
        return [each.connection for each in shards if each.buckets and each.tracking and each.tracking.state == "on"]

    async def _in_each(self, parts: Mapping[int, T], call: Callable[[Bucket, T], Coroutine[Any, Any, R]]) -> list[R]:
        calls = [call(self.buckets[number], part) for number, part in parts.items()]
        return [await calls[0]] if len(calls) == 1 else await together(*calls)


async def _run(shard: Shard) -> None:
    async with keep_open(shard.connection):
        await shard.keep_fresh()


@asynccontextmanager
async def connect_cluster(
    url: str, prefix: str, versions: Versions, clock: Clock, head_size: int
) -> AsyncIterator[ClusterCache]:
    cache, has_begun = ClusterCache(ClusterUrl(url), prefix, versions, clock, head_size), asyncio.Event()
    await versions.refresh()
    async with background(cache.run(has_begun)):
        await has_begun.wait()
        yield cache

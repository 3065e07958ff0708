"""Reads records of several kinds at once: from this process's memory, else the shared cache, else the store.

Where Redis says when a key changes, the memory holds any record until then. Elsewhere it holds only hot records, and
for half a second.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from feedloom.runtime.concurrency import together
from feedloom.runtime.metrics import Metrics
from feedloom.schemas.times import SECOND, Clock
from feedloom.storage.cache.codecs import Codec
from feedloom.storage.cache.interface import Cache
from feedloom.storage.cache.memory import Memory
from feedloom.storage.versions import Versions

Id = TypeVar("Id", bound=Hashable)
V = TypeVar("V")

SHORT_LIFE_MICROS = SECOND // 2
_SHORT_LIVED_BYTES = 16 * 2**20
_LONG_READS_AT_ONCE = 2

Want = tuple["Records[Any, Any]", Collection[Any], dict[Any, Any], bool]
"""The kind, the ids, where to put the records, and whether they are hot. A named tuple is slower to make."""
Stale = tuple["Records[Any, Any]", Collection[Any]]


class Records(Generic[Id, V]):
    """One kind of record. They are shared between requests, so nobody may change what one says.

    A record may have a field for what follows from the rest, which is filled in when it is first needed.
    """

    def __init__(
        self,
        tiers: "Tiers",
        name: str,
        id_type: Callable[[str], Id],
        codec: Codec,
        load_stored: Callable[[Collection[Id]], Awaitable[dict[Id, V]]],
    ) -> None:
        self._tiers, self.name, self.id_type, self.codec, self.load_stored = tiers, name, id_type, codec, load_stored
        tiers.kinds[name] = self

    def key(self, record_id: Id) -> str:
        return f"{self.name}:{record_id}"

    def encoded(self, records: Mapping[Id, V]) -> dict[str, bytes]:
        """As the shared cache holds them."""
        return {self.key(each): self.codec.encode(record) for each, record in records.items()}

    def want(self, ids: Collection[Id], into: dict[Id, V], *, hot: bool = False) -> Want:
        """`hot` ones may be half a second old, so they must never be the viewer's own."""
        return self, ids, into, hot

    async def load(self, ids: Collection[Id], *, hot: bool = False) -> dict[Id, V]:
        found: dict[Id, V] = {}
        await self._tiers.fetch(self.want(ids, found, hot=hot))
        return found

    async def peek(self, record_id: Id) -> V | None:
        """The shared cache's copy, if it has one."""
        cached = await self._tiers.cache.peek(self.key(record_id))
        return None if cached is None else self.codec.decode(cached)

    async def invalidate(self, ids: Collection[Id]) -> None:
        await self._tiers.invalidate((self, ids))

    def forget(self, ids: Iterable[Id]) -> None:
        """Ends the short life of this process's copies."""
        for each in ids:
            self._tiers.short_lived.drop(self.name, each)


class Tiers:
    def __init__(self, cache: Cache, versions: Versions, clock: Clock, metrics: Metrics) -> None:
        self.cache, self._versions, self._clock, self._metrics = cache, versions, clock, metrics
        self.kinds: dict[str, Records[Any, Any]] = {}
        self.tracked, self.short_lived = Memory(0), Memory(_SHORT_LIVED_BYTES)
        self._short_life_began = clock()
        self.long_reads = asyncio.Semaphore(_LONG_READS_AT_ONCE)
        """A read of many steps takes a turn for each after its first, so that short ones never queue behind many."""

    @property
    def shared(self) -> bool:
        """Whether what is loaded now will be kept in the shared cache."""
        return self.cache.state == "up"

    def remember(self, most_bytes: int) -> None:
        """For a process that serves pages. Redis must note each key that such a process reads, so others do not ask."""
        self.tracked.most_bytes = most_bytes
        self.cache.track(self._on_changed)

    def forget(self) -> None:
        """Ends every short life."""
        self.short_lived.clear()
        self._short_life_began = self._clock()

    async def fetch(self, *wants: Want) -> None:
        """One round trip if the shared cache has them all. A record that does not exist is left out."""
        # Going round the cache because the store is slow to give its version would only make the store slower.
        await self._versions.current()
        if (synced := self.cache.sync()) is None:
            return await self.fetch_after_sync(*wants)
        remembered, lacking = [], []
        for records, ids, into, hot in wants:
            if absent := self.tracked.take(records.name, ids, {}):
                lacking.append((records, absent, into, hot))
                ids = set(ids).difference(absent)
            remembered.append((records, ids, into, hot))
        if lacking:
            await self.fetch_after_sync(*lacking)  # which travels with the sync
        await synced
        return await self.fetch_after_sync(*remembered)

    async def fetch_after_sync(self, *wants: Want) -> None:
        """For a request that has called `fetch`, which proved the memory as fresh as Redis. It may take no trip."""
        is_tracked = self.cache.is_tracking()
        if not (is_tracked or 0 <= self._clock() - self._short_life_began < SHORT_LIFE_MICROS):
            self.forget()
        memory, missing, asked, lacked = self.tracked if is_tracked else self.short_lived, [], 0, 0
        for records, ids, into, hot in wants:
            if ids:
                asked += len(ids)
                if absent := memory.take(records.name, ids, into) if is_tracked or hot else ids:
                    lacked += len(absent)
                    missing.append((records, absent, into, hot and not is_tracked))
        self._metrics.lookups.unreported += asked
        self._metrics.memory_hits.unreported += asked - lacked
        if missing:
            await self._load(missing)

    async def invalidate(self, *stale: Stale) -> None:
        await self.cache.invalidate([records.key(each) for records, ids in stale for each in ids])
        for records, ids in stale:
            records.forget(ids)

    async def _load(self, wants: list[Want]) -> None:
        drops = self.short_lived.drops
        if self.shared:
            loaded = await self._through_cache(wants)
        else:
            loaded = await together(*(records.load_stored(ids) for records, ids, _, _ in wants))
        for (records, _, into, short_lived), found in zip(wants, loaded, strict=True):
            into.update(found)
            if short_lived and drops == self.short_lived.drops:  # else a record may be from before its drop
                for each, record in found.items():
                    self.short_lived.keep(records.name, each, record, records.codec.weigh(records.codec.encode(record)))

    async def _through_cache(self, wants: list[Want]) -> list[dict[Any, Any]]:
        named = {records.key(each): (records, each) for records, ids, _, _ in wants for each in ids}
        decoded: dict[str, Any] = {}
        missed: list[str] = []

        def keep(key: str, value: bytes) -> None:
            records, each = named[key]
            decoded[key] = record = records.codec.decode(value)
            self.tracked.keep(records.name, each, record, records.codec.weigh(value))

        async def load(missing: list[str]) -> dict[str, bytes]:
            missed.extend(missing)
            wanted: dict[Records[Any, Any], list[Any]] = defaultdict(list)
            for records, each in map(named.__getitem__, missing):
                wanted[records].append(each)
            stored = await together(*(records.load_stored(ids) for records, ids in wanted.items()))
            return {
                key: value
                for records, found in zip(wanted, stored, strict=True)
                for key, value in records.encoded(found).items()
            }

        values = await self.cache.read_through([*named], load, keep)
        self._metrics.redis_hits.unreported += len(named) - len(missed)
        by_kind: dict[Records[Any, Any], dict[Any, Any]] = defaultdict(dict)
        for (key, (records, each)), value in zip(named.items(), values, strict=True):
            if value is not None:
                by_kind[records][each] = decoded[key] if key in decoded else records.codec.decode(value)
        return [
            {each: by_kind[records][each] for each in ids if each in by_kind[records]} for records, ids, *_ in wants
        ]

    def _on_changed(self, keys: Iterable[str] | None) -> None:
        if keys is None:
            return self.tracked.clear()
        for key in keys:
            name, _, record_id = key.partition(":")
            if records := self.kinds.get(name):
                self.tracked.drop(name, records.id_type(record_id))
        return None

"""The shared cache. It is never the truth, and its failures never reach a caller."""

from collections.abc import Awaitable, Callable, Collection
from typing import Generic, Literal, Protocol, TypeVar

import msgspec

from feedloom.schemas.tables import K
from feedloom.storage.generations import Generations

V = TypeVar("V")
Loader = Callable[[list[str]], Awaitable[dict[str, bytes]]]
CacheState = Literal["none", "up", "down"]


class Cache(Protocol):
    @property
    def state(self) -> CacheState: ...

    async def read_through(self, keys: Collection[str], load: Loader) -> dict[str, bytes]:
        """`load` reads the missing keys from the store. What it omits is not remembered."""

    async def invalidate(self, keys: Collection[str]) -> None:
        """Call it after writing the store and before acknowledging. Raises only if the store is unavailable."""


class NoCache:
    """Other processes may have a cache that this one cannot reach, so each write starts a new epoch."""

    state: CacheState = "none"

    def __init__(self, generations: Generations) -> None:
        self._generations = generations

    async def read_through(self, keys: Collection[str], load: Loader) -> dict[str, bytes]:
        return await load(list(keys))

    async def invalidate(self, keys: Collection[str]) -> None:
        if keys:
            await self._generations.renew_epoch()


class CachedRecords(Generic[K, V]):
    """One kind of record, by id, read through a cache."""

    def __init__(
        self, cache: Cache, prefix: str, kind: type[V], load: Callable[[Collection[K]], Awaitable[dict[K, V]]]
    ) -> None:
        self._cache, self._prefix, self._decoder = cache, prefix, msgspec.json.Decoder(kind)
        self._load: Callable[[Collection[K]], Awaitable[dict[K, V]]] = load

    async def load(self, ids: Collection[K]) -> dict[K, V]:
        id_by_key = {self._key(each): each for each in ids}

        async def load_missing(keys: list[str]) -> dict[str, bytes]:
            records = await self._load([id_by_key[key] for key in keys])
            return {self._key(each): msgspec.json.encode(record) for each, record in records.items()}

        found = await self._cache.read_through(id_by_key, load_missing)
        return {id_by_key[key]: self._decoder.decode(raw) for key, raw in found.items()}

    async def invalidate(self, ids: Collection[K]) -> None:
        await self._cache.invalidate([self._key(each) for each in ids])

    def _key(self, record_id: K) -> str:
        return f"{self._prefix}:{record_id}"

"""The shared cache. It is never the truth, and its failures never reach a caller."""

from collections.abc import Awaitable, Callable, Collection
from typing import Literal, Protocol

from feedloom.storage.generations import Generations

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

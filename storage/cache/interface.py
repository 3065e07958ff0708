"""The shared cache. It is never the truth, and its failures never reach a caller."""

from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from feedloom.runtime.callbacks import ignore
from feedloom.storage.entries import Entry
from feedloom.storage.versions import Versions

Loader = Callable[[list[str]], Coroutine[Any, Any, dict[str, bytes]]]
Keep = Callable[[str, bytes], object]
OnChanged = Callable[[list[str] | None], object]
"""Gets the keys that have changed, or None if all may have."""
FinishFill = Callable[[Mapping[str, bytes]], object]
CacheState = Literal["none", "up", "down"]
Deliveries = Sequence[tuple[Entry, Sequence[str]]]
"""Each entry with its readers."""


class Head(NamedTuple):
    """A reader's claims, and a run of the inbox as it stood after those were stored."""

    claims: bytes
    entries: list[Entry]
    cut: int
    """No entry above this id is missing from the cache."""


class OutboxAddition(NamedTuple):
    key: str
    head_size: int
    ids: Collection[int]


HeadLoader = Callable[[int], Awaitable[Head]]
"""Reads a head of at most so many entries from the store."""


class Cache(Protocol):
    """Call what changes it after writing the store, and before acknowledging. That raises only if the store is down."""

    @property
    def state(self) -> CacheState: ...

    @property
    def server(self) -> str:
        """Tells this Redis from any other. Empty while there is none to use."""

    def track(self, on_changed: OnChanged) -> None:
        """Asks to be told when a value that was given to a `keep` is outdated."""

    def is_tracking(self) -> bool:
        """Whether those values may be used now."""

    def sync(self) -> Awaitable[object] | None:
        """Ends once `on_changed` has been told of every earlier write. None if nothing is tracked."""

    async def read_through(self, keys: Sequence[str], load: Loader, keep: Keep | None = None) -> list[bytes | None]:
        """`load` reads the missing keys from the store. What it omits is None, and is not remembered.

        `keep` gets each value that is tracked from now on, which a loaded one never is.
        """

    async def begin_fill(self, keys: Sequence[str]) -> FinishFill:
        """What is given to the result is cached, unless a write to its key comes in between."""

    async def peek(self, key: str) -> bytes | None: ...

    async def invalidate(self, keys: Collection[str]) -> None: ...

    async def invalidate_differing(self, values: Mapping[str, bytes]) -> None:
        """Leaves a key that holds just this value."""

    async def add_to_outboxes(self, additions: Sequence[OutboxAddition]) -> None: ...

    def ask_head(self, reader: str, count: int, before: int | None) -> Callable[[], Awaitable[Head | None]]:
        """Asks at once, so as to share a round trip with the next call. The answer is None on a miss."""

    async def fill_head(self, reader: str, load: HeadLoader) -> Head | None:
        """None if it cannot be filled now."""

    async def add_to_heads(self, deliveries: Deliveries) -> None: ...

    async def drop_head(self, reader: str) -> None: ...


async def no_head() -> None:
    return None


class NoCache:
    """Other processes may have a cache that this one cannot reach, so each write starts a new cache version."""

    state: CacheState = "none"
    server = ""

    def __init__(self, versions: Versions) -> None:
        self._versions = versions

    def track(self, on_changed: OnChanged) -> None:
        pass

    def is_tracking(self) -> bool:
        return False

    def sync(self) -> None:
        return None

    async def read_through(self, keys: Sequence[str], load: Loader, keep: Keep | None = None) -> list[bytes | None]:
        return list(map((await load(list(keys))).get, keys))

    async def begin_fill(self, keys: Sequence[str]) -> FinishFill:
        return ignore

    async def peek(self, key: str) -> bytes | None:
        return None

    async def invalidate(self, keys: Collection[str]) -> None:
        if keys:
            await self._versions.void_cache()

    async def invalidate_differing(self, values: Mapping[str, bytes]) -> None:
        await self.invalidate(values)

    async def add_to_outboxes(self, additions: Sequence[OutboxAddition]) -> None:
        await self.invalidate([addition.key for addition in additions])

    def ask_head(self, reader: str, count: int, before: int | None) -> Callable[[], Awaitable[Head | None]]:
        return no_head

    async def fill_head(self, reader: str, load: HeadLoader) -> Head | None:
        return None

    async def add_to_heads(self, deliveries: Deliveries) -> None:
        if deliveries:
            await self._versions.void_cache()

    async def drop_head(self, reader: str) -> None:
        await self._versions.void_cache()

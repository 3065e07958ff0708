"""The two values that say what can be trusted: the inbox version for claims, and the cache version for the cache."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from feedloom.runtime.batching import Batcher
from feedloom.runtime.callbacks import ignore
from feedloom.runtime.polling import Demand
from feedloom.schemas.tables import FORMAT_VERSION, META
from feedloom.schemas.times import SECOND, Clock
from feedloom.storage.cache_version_history import TRUST_MICROS, CacheVersionHistory
from feedloom.storage.clocks.clock_check import ClockCheck
from feedloom.storage.damage import Decoding
from feedloom.storage.format_version import refuse_newer
from feedloom.storage.store import Store, Write
from feedloom_client.errors import Unavailable

POLL_SECONDS = 0.25
_SCOPE, _INBOX, _CACHE = "generations", "era", "epoch"  # as they are stored


class CurrentVersions(NamedTuple):
    asked_micros: int
    inbox_version: str | None
    """None when no claim can be trusted."""
    cache_version: str
    lease_seconds: int


class Versions:
    def __init__(self, store: Store, clock: Clock, sleep: Callable[[float], Awaitable[None]] = asyncio.sleep) -> None:
        self._store, self._clock, self._sleep = store, clock, sleep
        self.cache_history = CacheVersionHistory()
        self.clock_check = ClockCheck(store, clock)
        """Claims last until a time, so a process with a wrong clock neither makes nor trusts one."""
        self._last = CurrentVersions(0, None, "", 0)
        self.history_id = 0
        self.on_reading: Callable[[CurrentVersions, Mapping[str, str]], object] = ignore
        """Gets each reading, with all that is stored beside the two versions."""
        self._demand = Demand()
        self._readings = Batcher[None, None, CurrentVersions](lambda *_: self.refresh())
        self._renewals = Batcher[None, None, None](lambda *_: self.renew_cache_version())

    @property
    def fresh(self) -> CurrentVersions | None:
        """The last reading, unless it is too old to trust."""
        return self._last if 0 <= self._clock() - self._last.asked_micros <= TRUST_MICROS else None

    async def current(self) -> CurrentVersions:
        """Call it before relying on `fresh`, since a process that has been idle reads the versions only rarely."""
        self._demand.note()
        return self.fresh or await self._readings.add(None)

    async def refresh(self) -> CurrentVersions:
        asked = self._clock()
        stored, boot_id = await self._stored(), await self._store.boot_id()
        history_id = await self._store.history_id()
        with Decoding(META, _SCOPE):
            random_part, lease_seconds, *store_format = stored.get(_INBOX, "/0").split("/")
            refuse_newer(int(store_format[0].removeprefix("format ")) if store_format else 0)
        is_known = boot_id is not None and random_part and self.clock_check.is_right
        inbox_version = f"{random_part}.{boot_id}" if is_known else None
        if not (self.fresh and self._last.asked_micros > asked):  # a later reading may have overtaken this one
            # What was cached before the store went back in time must not be used.
            self.history_id, cache_version = history_id, f"{history_id or ''}{stored.get(_CACHE, '')}"
            self._last = CurrentVersions(asked, inbox_version, cache_version, int(lease_seconds))
            self.cache_history.note(self._last.cache_version, asked, self._clock())
            self.on_reading(self._last, stored)
        return self._last

    async def keep_fresh(self) -> None:
        while True:
            with suppress(Unavailable):
                await self.refresh()
            await self._demand.pause(POLL_SECONDS)

    async def adopt_lease(self, lease_seconds: int) -> None:
        """Rows kept for one lease length cannot back claims of another, so the length is part of the version."""
        if (await self.refresh()).lease_seconds != lease_seconds:
            await self.renew_inbox_version(lease_seconds)

    async def renew_inbox_version(self, lease_seconds: int) -> None:
        """It names the format, so that a process of an earlier release stops as soon as it reads it."""
        await self.replace({_INBOX: f"{secrets.token_hex(8)}/{lease_seconds}/format {FORMAT_VERSION}"})
        await self.refresh()

    async def renew_cache_version(self, server: str = "") -> None:
        """Voids all that is cached. The new cache version is for the Redis that `server` names, or for none."""
        await self.current()
        await self.replace({_CACHE: f"{secrets.token_hex(8)}/{server}"})
        if server or self.cache_history.has_named_a_server:
            await self.refresh()

    async def void_cache(self) -> None:
        """Returns once no process serves what was cached before the call."""
        await self._renewals.add(None)
        await self.wait_out_earlier_cache_versions()

    async def wait_out_earlier_cache_versions(self) -> None:
        await self.wait_out(self.cache_history)

    async def wait_out(self, history: CacheVersionHistory) -> None:
        if (left := history.earlier_used_until - self._clock()) > 0:
            await self._sleep(min(left, TRUST_MICROS) / SECOND)

    async def replace(self, values: Mapping[str, str]) -> None:
        # Outbidding the stored stamps lets a process with a slow clock win too.
        cells = (await self._store.get(META, [_SCOPE], list(values))).get(_SCOPE, [])
        stamp = max([self._clock(), *(cell.stamp + 1 for cell in cells)])
        await self._store.write(META, [Write([_SCOPE], name, value.encode(), stamp) for name, value in values.items()])

    async def _stored(self) -> dict[str, str]:
        cells = (await self._store.get(META, [_SCOPE])).get(_SCOPE, [])
        with Decoding(META, _SCOPE):
            return {cell.position: cell.value.decode() for cell in cells}

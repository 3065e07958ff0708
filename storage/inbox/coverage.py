"""What lets a reader trust the inbox: leases, claims, and the list of pulled authors."""

import logging
from collections.abc import Collection, Mapping
from typing import NamedTuple

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.errors import Unreadable
from feedloom.schemas.tables import ACTIVE_FOLLOWERS, COVERAGE, PULLED_AUTHORS
from feedloom.schemas.times import Clock
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.inbox.claims import Claim, Claims
from feedloom.storage.store import Store, Write, walk

logger = logging.getLogger(__name__)

ALL_PULLED = "all"
_CLAIMS = "claims"


class LeasePage(NamedTuple):
    readers: list[str]
    lease_seconds: int
    """The longest that any of them was granted for."""


def row_seconds(lease_seconds: int) -> int:
    """Inbox rows and pulled authors outlive the leases that they were written for."""
    return lease_seconds + 2 * _skew_seconds(lease_seconds)


def _skew_seconds(lease_seconds: int) -> int:
    return min(60, max(2, lease_seconds // 20))


class Coverage:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds, clock: Clock) -> None:
        self._store, self._bounds, self._clock = store, bounds, clock
        self.pulled = Records[str, frozenset[str]](tiers, "pulled", str, json_codec(frozenset[str]), self._load_pulled)
        """The pulled authors are its one record, `ALL_PULLED`. That is missing while they are unreadable."""

    async def stored_claims(self, reader: str) -> bytes:
        cells = (await self._store.get(COVERAGE, [reader], [_CLAIMS])).get(reader)
        return cells[0].value if cells else b""

    async def claims(self, reader: str) -> dict[str, Claim]:
        return Claims.decode(await self.stored_claims(reader)).by_author()

    async def save_claims(self, reader: str, claims: Mapping[str, Claim], lease_seconds: int) -> None:
        """The reader goes on with the old ones until their cached head is dropped."""
        write = Write([reader], _CLAIMS, Claims.of(claims).encode(), self._clock())
        await self._store.write(COVERAGE, [write], lease_seconds)

    async def grant_leases(self, reader: str, authors: list[str], lease_seconds: int) -> None:
        write = Write(authors, reader, b"%d" % lease_seconds, self._clock())
        await self._store.write(ACTIVE_FOLLOWERS, [write], lease_seconds + _skew_seconds(lease_seconds))

    async def leases(self, authors: Collection[str], limit: int, after: str | None = None) -> dict[str, LeasePage]:
        found = await self._store.slice(ACTIVE_FOLLOWERS, authors, limit, after)
        return {
            author: LeasePage([cell.position for cell in cells], max(map(int, {cell.value for cell in cells})))
            for author, cells in found.items()
        }

    async def add_pulled_authors(self, authors: Collection[str], lease_seconds: int) -> None:
        writes = [Write([ALL_PULLED], author, b"", self._clock()) for author in authors]
        await self._store.write(PULLED_AUTHORS, writes, row_seconds(lease_seconds))
        # Most are listed already, and reloading the list for each of a celebrity's posts would be wasted.
        cached = await self.pulled.peek(ALL_PULLED)
        if cached is None or not cached.issuperset(authors):
            await self.pulled.invalidate([ALL_PULLED])

    async def pulled_authors(self) -> frozenset[str]:
        pulled = walk(self._store, PULLED_AUTHORS, ALL_PULLED, self._bounds.cells_per_page)
        return frozenset([cell.position async for cell in pulled])

    async def _load_pulled(self, _: Collection[str]) -> dict[str, frozenset[str]]:
        try:
            return {ALL_PULLED: await self.pulled_authors()}
        except Unreadable as error:
            logger.warning("Pulling, since the pulled authors are unreadable: %s", error)
            return {}

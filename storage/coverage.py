"""What lets a reader trust the inbox: leases, claims, and marks on the authors who were not pushed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import msgspec

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.ids import MAX_POST_ID
from feedloom.schemas.tables import ACTIVE_FOLLOWERS, COVERAGE, PULLED_AUTHORS
from feedloom.schemas.times import SECOND, Clock
from feedloom.storage.store import Store, Write, walk

NEVER_PUSHED = MAX_POST_ID
"""The floor of a claim on a celebrity."""

_CLAIMS = "claims"
_ALL = "all"


class Claim(NamedTuple):
    """Until `until_micros`, and in this era, the inbox has each of the author's pushed posts from `floor` up."""

    floor: int
    until_micros: int
    era: str

    def holds(self, era: str | None, at_micros: int) -> bool:
        return self.era == era and at_micros < self.until_micros


class LeasePage(NamedTuple):
    readers: list[str]
    lease_seconds: int
    """The longest that any of them was granted for."""


_GROUPED_CLAIMS = msgspec.msgpack.Decoder(list[tuple[Claim, list[str]]])


def row_seconds(lease_seconds: int) -> int:
    """Inbox rows and marks outlive the leases that they were written for."""
    return lease_seconds + 2 * _skew_seconds(lease_seconds)


def _skew_seconds(lease_seconds: int) -> int:
    return min(60, max(2, lease_seconds // 20))


def needing_claims(
    followees: Collection[str], claims: Mapping[str, Claim], era: str, lease_seconds: int, now_micros: int
) -> list[str]:
    """The unclaimed followees; or all of them, once any claim has less than half a lease left."""
    live = {
        author: claims[author] for author in followees if author in claims and claims[author].holds(era, now_micros)
    }
    halfway = now_micros + lease_seconds * SECOND // 2
    if any(not claim.holds(era, halfway) for claim in live.values()):
        return list(followees)
    return [author for author in followees if author not in live]


class Coverage:
    def __init__(self, store: Store, bounds: Bounds, clock: Clock) -> None:
        self._store, self._bounds, self._clock = store, bounds, clock

    async def claims(self, reader: str) -> dict[str, Claim]:
        cells = (await self._store.get(COVERAGE, [reader], [_CLAIMS])).get(reader)
        groups = _GROUPED_CLAIMS.decode(cells[0].value) if cells else []
        return {author: claim for claim, authors in groups for author in authors}

    async def save_claims(self, reader: str, claims: Mapping[str, Claim], lease_seconds: int) -> None:
        groups: dict[Claim, list[str]] = defaultdict(list)
        for author, claim in claims.items():
            groups[claim].append(author)
        value = msgspec.msgpack.encode(list(groups.items()))
        await self._store.write(COVERAGE, [Write([reader], _CLAIMS, value, self._clock())], lease_seconds)

    async def grant_leases(self, reader: str, authors: list[str], lease_seconds: int) -> None:
        write = Write(authors, reader, b"%d" % lease_seconds, self._clock())
        await self._store.write(ACTIVE_FOLLOWERS, [write], lease_seconds + _skew_seconds(lease_seconds))

    async def leases(self, authors: Collection[str], limit: int, after: str | None = None) -> dict[str, LeasePage]:
        found = await self._store.slice(ACTIVE_FOLLOWERS, authors, limit, after)
        return {
            author: LeasePage([cell.position for cell in cells], max(map(int, {cell.value for cell in cells})))
            for author, cells in found.items()
        }

    async def mark_pulled(self, authors: Iterable[str], lease_seconds: int) -> None:
        writes = [Write([_ALL], author, b"", self._clock()) for author in authors]
        await self._store.write(PULLED_AUTHORS, writes, row_seconds(lease_seconds))

    async def pulled_authors(self) -> set[str]:
        return {cell.position async for cell in walk(self._store, PULLED_AUTHORS, _ALL, self._bounds.cells_per_page)}

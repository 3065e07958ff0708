"""Each user's lists. A membership is also noted under its target, where only that user's erasure reads it."""

from collections.abc import AsyncGenerator, Collection, Sequence
from typing import NamedTuple, Self

from feedloom.runtime.concurrency import together
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.events import AnyListEvent, ListRemoved
from feedloom.schemas.tables import LISTED_IN, LISTS
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.facts.registers import FINAL, is_removed, presence
from feedloom.storage.store import Cell, Store, Write, stamp_of, walk

_ROWS_FOR_NAMES = 200


class ListMember(NamedTuple):
    user: str
    list_id: str
    target: str
    removed: bool = True
    stamp: int = FINAL
    """By default, the membership's erasure."""

    @classmethod
    def of(cls, event: AnyListEvent) -> Self:
        return cls(event.user, event.list, event.target, isinstance(event, ListRemoved), event.stamp)

    @classmethod
    def stored(cls, user: str, cell: Cell[str]) -> Self:
        list_id, _, target = cell.position.partition("/")
        return cls(user, list_id, target, is_removed(cell.value), cell.stamp)

    @property
    def position(self) -> str:
        return f"{self.list_id}/{self.target}"


def list_name(user: str, list_id: str) -> str:
    return f"{user}/{list_id}"


class Lists:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds) -> None:
        self._store, self._bounds = store, bounds
        self.members = Records[str, frozenset[str]](tiers, "list", str, json_codec(frozenset[str]), self._load_members)
        """By `list_name`."""

    async def apply(self, members: Sequence[ListMember]) -> None:
        own = [Write([each.user], each.position, presence(each.removed), each.stamp) for each in members]
        notes = [Write([each.target], list_name(each.user, each.list_id), b"", 0) for each in members]
        await together(self._store.write(LISTS, own), self._store.write(LISTED_IN, notes))
        await self.members.invalidate({list_name(each.user, each.list_id) for each in members})

    async def walk(
        self, user: str, page: int, after: str = "", until: str | None = None
    ) -> AsyncGenerator[ListMember, None]:
        """The rows of all the user's lists by position, removed ones included."""
        async for cell in walk(self._store, LISTS, user, page, after, until):
            yield ListMember.stored(user, cell)

    def walk_one(self, user: str, list_id: str, page: int, after: str = "") -> AsyncGenerator[ListMember, None]:
        return self.walk(user, page, f"{list_id}/{after}", f"{list_id}0")

    async def walk_firsts(self, user: str, after: str = "") -> AsyncGenerator[ListMember, None]:
        """Each list's rows as far as its first member. The rest of that list is skipped."""
        while True:
            cells, done = (await self._store.slice(LISTS, [user], _ROWS_FOR_NAMES, after)).get(user, []), None
            for member in (ListMember.stored(user, cell) for cell in cells):
                if member.list_id != done:
                    yield member
                    after = past(member)
                    done = None if member.removed else member.list_id
            if len(cells) < _ROWS_FOR_NAMES:
                return

    async def walk_listings_of(self, target: str, page: int, after: str) -> AsyncGenerator[ListMember, None]:
        """The erasure of each row that has ever named the target."""
        async for cell in walk(self._store, LISTED_IN, target, page, after):
            user, _, list_id = cell.position.partition("/")
            yield ListMember(user, list_id, target)

    async def stamp(self, member: ListMember) -> int | None:
        return await stamp_of(self._store, LISTS, member.user, member.position)

    async def _load_members(self, names: Collection[str]) -> dict[str, frozenset[str]]:
        found = {}
        for name in names:
            user, _, list_id = name.partition("/")
            rows = self.walk_one(user, list_id, self._bounds.cells_per_page)
            found[name] = frozenset([member.target async for member in rows if not member.removed])
        return found


def past(member: ListMember) -> str:
    """Where `walk_firsts` goes on after this row."""
    return member.position if member.removed else f"{member.list_id}0"

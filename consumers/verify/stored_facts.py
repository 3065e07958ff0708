"""The stored facts, read straight from their tables. No cache, count, copy or derived row is consulted."""

from collections.abc import AsyncGenerator, Collection
from typing import Any

import msgspec

from feedloom.schemas.ids import is_shared
from feedloom.schemas.tables import (
    GROUPS,
    OUTBOX,
    OUTBOX_PERIODS,
    POSTS,
    REACTIONS,
    RELATIONS,
    SHARED_OUTBOX,
    SUBSCRIPTIONS,
    USERS,
    Table,
)
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.post_cells import StoredPost, assemble
from feedloom.storage.facts.registers import is_removed, payload
from feedloom.storage.facts.shared_outboxes import PERIOD_BITS, period_key
from feedloom.storage.store import Cell, Store, walk

FOLLOW, MUTE, BLOCK, LIKE, OTHER_REACTION = "f", "m", "b", "l", "k"
SUBSCRIPTION = "subscription"

_CELLS_PER_READ = 5_000
_LEAST_PER_OUTBOX = 5


class StoredFacts:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def posts(self, ids: Collection[int]) -> dict[int, StoredPost]:
        found = await self._store.get(POSTS, ids)
        return {post_id: post for post_id, cells in found.items() if (post := assemble(post_id, cells))}

    async def users(self, users: Collection[str]) -> dict[str, dict[str, Any]]:
        """Each one's profile, with `deleted` and `standing` true for a deleted and a suspended one."""
        found = await self._store.get(USERS, users)
        return {user: {cell.position: _value(user, cell) for cell in found.get(user, [])} for user in users}

    async def own(self, kind: str, user: str) -> AsyncGenerator[tuple[str, Cell[str]], None]:
        """The user's follows, mutes, blocks, reactions or subscriptions, by target, removed ones included."""
        if kind == SUBSCRIPTION:
            async for cell in walk(self._store, SUBSCRIPTIONS, user, _CELLS_PER_READ):
                yield cell.position, cell
            return
        async for cell in walk(self._store, _table_of(kind), user, _CELLS_PER_READ, f"{kind}/", f"{kind}0"):
            yield cell.position[2:], cell

    async def aimed_at(self, kind: str, target: str, users: Collection[str]) -> dict[str, Cell[str]]:
        table, position = (SUBSCRIPTIONS, target) if kind == SUBSCRIPTION else (_table_of(kind), f"{kind}/{target}")
        found = await self._store.get(table, users, [position])
        return {user: cell for user, (cell,) in found.items()}

    async def access(self, groups: Collection[str]) -> dict[str, str]:
        found = await self._store.get(GROUPS, groups, ["access"])
        return dict.fromkeys(groups, "closed") | {group: _value(group, cell) for group, (cell,) in found.items()}

    async def listed_by(self, sources: Collection[str], floor: int = 0) -> AsyncGenerator[dict[int, bool], None]:
        """Their post ids from `floor` up, newest first, a stretch at a time. Each says whether an author lists it."""
        keys = {OUTBOX: [source for source in sources if not is_shared(source)], SHARED_OUTBOX: []}
        for source in filter(is_shared, sources):
            periods = walk(self._store, OUTBOX_PERIODS, source, _CELLS_PER_READ, until=floor >> PERIOD_BITS)
            keys[SHARED_OUTBOX] += [period_key(source, cell.position) async for cell in periods]
        before = None
        while total := sum(map(len, keys.values())):
            each = max(_LEAST_PER_OUTBOX, _CELLS_PER_READ // total)
            found = {table: await self._store.slice(table, own, each, before, floor) for table, own in keys.items()}
            slices = [(table, cells) for table in (SHARED_OUTBOX, OUTBOX) for cells in found[table].values()]
            before = max((cells[-1].position for _, cells in slices if len(cells) == each), default=0)
            ids = {
                cell.position: table is OUTBOX for table, cells in slices for cell in cells if cell.position >= before
            }
            yield dict(sorted(ids.items(), reverse=True))
            keys = {table: list(own) if before else [] for table, own in found.items()}


def holds(cell: Cell[str]) -> bool:
    """Not if it is removed, or is a follow that is only requested."""
    return not (is_removed(cell.value) or is_requested(cell))


def is_requested(cell: Cell[str]) -> bool:
    return payload(cell.value).startswith(b"~")


def _table_of(kind: str) -> Table[str, str]:
    return REACTIONS if kind in (LIKE, OTHER_REACTION) else RELATIONS


def _value(user: str, cell: Cell[str]) -> Any:
    if is_removed(cell.value):
        return cell.position in ("deleted", "standing") or None
    with Decoding(USERS, user):
        return msgspec.json.decode(payload(cell.value) or b"false")

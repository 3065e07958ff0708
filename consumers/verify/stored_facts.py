"""The stored facts, read straight from their tables. No cache, count, copy or derived row is consulted."""

from collections.abc import AsyncGenerator, Collection
from typing import Any

import msgspec

from feedloom.schemas.tables import OUTBOX, POSTS, REACTIONS, RELATIONS, USERS, Table
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.post_cells import StoredPost, assemble
from feedloom.storage.facts.registers import is_removed, payload
from feedloom.storage.store import Cell, Store, walk

FOLLOW, MUTE, BLOCK, LIKE, OTHER_REACTION = "f", "m", "b", "l", "k"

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
        """The user's follows, mutes, blocks or reactions, by target, removed ones included."""
        async for cell in walk(self._store, _table_of(kind), user, _CELLS_PER_READ, f"{kind}/", f"{kind}0"):
            yield cell.position[2:], cell

    async def aimed_at(self, kind: str, target: str, users: Collection[str]) -> dict[str, Cell[str]]:
        found = await self._store.get(_table_of(kind), users, [f"{kind}/{target}"])
        return {user: cell for user, (cell,) in found.items()}

    async def written_by(self, authors: Collection[str], floor: int = 0) -> AsyncGenerator[list[int], None]:
        """Their post ids from `floor` up, newest first, a stretch at a time."""
        before = None
        while authors:
            each = max(_LEAST_PER_OUTBOX, _CELLS_PER_READ // len(authors))
            found = await self._store.slice(OUTBOX, authors, each, before, floor)
            before = max((cells[-1].position for cells in found.values() if len(cells) == each), default=0)
            ids = {cell.position for cells in found.values() for cell in cells if cell.position >= before}
            yield sorted(ids, reverse=True)
            authors = list(found) if before else []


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

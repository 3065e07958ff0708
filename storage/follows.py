"""Whom each user follows."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable

import msgspec
from msgspec import Struct

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.events import FollowAdded, RelationEvent
from feedloom.schemas.tables import RELATIONS
from feedloom.storage.registers import REMOVED, encode_register, is_removed, payload
from feedloom.storage.store import Store, Write, walk

_PREFIX = "f/"  # other kinds of relation share the partition under other letters
_PAST_PREFIX = "f0"


class Follow(Struct, omit_defaults=True):
    close_friend: bool = False
    reposts: bool = True


_FOLLOW = msgspec.json.Decoder(Follow)


class Follows:
    def __init__(self, store: Store, bounds: Bounds) -> None:
        self._store, self._bounds = store, bounds

    async def apply(self, events: Iterable[RelationEvent]) -> None:
        # Imported follows of one target mostly share their cell, and so become one bulk write.
        users_by_cell: dict[tuple[str, bytes, int], list[str]] = defaultdict(list)
        for event in events:
            added = isinstance(event, FollowAdded) and encode_register(Follow(event.close_friend, event.reposts))
            users_by_cell[_PREFIX + event.target, added or REMOVED, event.stamp].append(event.user)
        await self._store.write(RELATIONS, (Write(users, *cell) for cell, users in users_by_cell.items()))

    async def followees(self, user: str) -> set[str]:
        return {target async for target, follow in self.walk(user, self._bounds.cells_per_page) if follow}

    async def walk(self, user: str, page: int, after: str = "") -> AsyncIterator[tuple[str, Follow | None]]:
        """Targets in order, with None for those no longer followed."""
        async for position, value, _ in walk(self._store, RELATIONS, user, page, _PREFIX + after, _PAST_PREFIX):
            yield position.removeprefix(_PREFIX), None if is_removed(value) else _FOLLOW.decode(payload(value))

    async def stamp(self, user: str, target: str) -> int | None:
        cells = (await self._store.get(RELATIONS, [user], [_PREFIX + target])).get(user)
        return cells[0].stamp if cells else None

    async def followed_among(self, user: str, targets: Iterable[str]) -> set[str]:
        positions = {_PREFIX + target for target in targets}
        cells = (await self._store.get(RELATIONS, [user], positions)).get(user, []) if positions else []
        return {cell.position.removeprefix(_PREFIX) for cell in cells if not is_removed(cell.value)}

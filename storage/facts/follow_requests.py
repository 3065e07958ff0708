"""Who has asked to follow each user. A row copies the state of the follow, which is kept under whoever asked.

Only a follow that was once requested has a row, so that an ordinary follow costs no further write.
"""

from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable

from feedloom.runtime.concurrency import bounded_map
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.tables import FOLLOW_REQUESTS
from feedloom.storage.facts.registers import PRESENT, REMOVED, is_removed
from feedloom.storage.facts.relations import Relation, RelationKind, Relations
from feedloom.storage.store import Store, Write, walk_growing

_TARGETS_AT_ONCE = 8


class FollowRequests:
    def __init__(self, store: Store, bounds: Bounds, relations: Relations) -> None:
        self._store, self._bounds, self._relations = store, bounds, relations

    async def note(self, relations: Iterable[Relation]) -> None:
        """Call it after writing them. Of a request and an answer that race, at least one then sees the other."""
        follows = [relation for relation in relations if relation.kind is RelationKind.FOLLOW]
        if requests := [_row(follow) for follow in follows if follow.requested]:
            await self._store.write(FOLLOW_REQUESTS, requests)
        users: dict[str, set[str]] = defaultdict(set)
        for follow in follows:
            users[follow.target].add(follow.user)

        async def copy_states(target: str) -> None:
            if listed := (await self._store.get(FOLLOW_REQUESTS, [target], users[target])).get(target):
                stored = await self._relations.follows_of(target, [cell.position for cell in listed])
                await self._store.write(FOLLOW_REQUESTS, map(_row, stored.values()))

        await bounded_map(copy_states, await self._store.slice(FOLLOW_REQUESTS, users, 1), _TARGETS_AT_ONCE)

    async def walk(self, target: str, first: int, after: str) -> AsyncGenerator[tuple[str, bool], None]:
        """Each user who has ever asked, and whether they still wait."""
        most = max(first, self._bounds.entries_per_read)
        async for cells in walk_growing(self._store, FOLLOW_REQUESTS, target, first, most, after):
            follows = await self._relations.follows_of(target, [c.position for c in cells if not is_removed(c.value)])
            for user, _, _ in cells:
                yield user, user in follows and follows[user].requested

    async def has_any(self) -> bool:
        return await anext(self._store.scan(FOLLOW_REQUESTS), None) is not None


def _row(follow: Relation) -> Write[str, str]:
    """A follow's is stamped a microsecond early, since a request wins a tie with it."""
    return Write([follow.target], follow.user, PRESENT if follow.requested else REMOVED, follow.stamp - follow.holds)

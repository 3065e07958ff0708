"""Serves the lists of a user's relations."""

from collections.abc import AsyncGenerator
from typing import TypeVar

from feedloom.runtime.concurrency import async_chunks
from feedloom.schemas.ids import is_shared
from feedloom.storage.facts.relations import Relation, RelationKind
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import FollowerCursor, TargetCursor, decode_cursor
from feedloom.timeline.paging import SPARE_ROWS, Candidates, fill_page
from feedloom_client.errors import Forbidden
from feedloom_client.views import Followee, ListedUser, Page

U = TypeVar("U", bound=ListedUser)


class People:
    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def refuse_outsider(self, user: str, viewer: str) -> None:
        """Keeps a private account's two follow lists from all but itself and its followers."""
        if viewer != user and (await self._data.users.get(user)).private:
            ties = await self._data.relations.relationships_with(viewer, [user])
            if user not in ties.follows or user in ties.blocked or (await self._data.users.get(viewer)).deleted:
                raise Forbidden("user: this account is private, so only its followers see its lists")

    async def following(self, user: str, limit: int, cursor: str | None) -> Page[Followee]:
        candidates = (
            (TargetCursor(r.target), Followee(r.target, r.follow.close_friend, r.follow.reposts) if r.holds else None)
            async for r in self._relations(RelationKind.FOLLOW, user, limit, cursor)
        )
        return await self._page(user, candidates, limit)

    async def targets(self, kind: RelationKind, user: str, limit: int, cursor: str | None) -> Page[ListedUser]:
        candidates = (
            (TargetCursor(relation.target), None if relation.removed else ListedUser(relation.target))
            async for relation in self._relations(kind, user, limit, cursor)
        )
        return await self._page(user, candidates, limit)

    async def list_members(self, user: str, list_id: str, limit: int, cursor: str | None) -> Page[ListedUser]:
        start = decode_cursor(cursor, TargetCursor) or TargetCursor("")
        candidates = (
            (TargetCursor(member.target), None if member.removed else ListedUser(member.target))
            async for member in self._data.lists.walk_one(user, list_id, limit + SPARE_ROWS, start.after)
        )
        return await self._page(user, candidates, limit)

    async def followers(self, source: str, limit: int, cursor: str | None) -> Page[ListedUser]:
        """Those of a user, or a group's members."""
        start = decode_cursor(cursor, FollowerCursor) or FollowerCursor(0, "")
        members = self._data.followers.walk(source, limit + SPARE_ROWS, (start.shard, start.after))
        candidates = (
            (FollowerCursor(shard, member), ListedUser(member) if follows else None)
            async for (shard, member), follows in members
        )
        return await self._page(source, candidates, limit)

    async def follow_requests(self, user: str, limit: int, cursor: str | None) -> Page[ListedUser]:
        start = decode_cursor(cursor, TargetCursor) or TargetCursor("")
        askers = self._data.follow_requests.walk(user, limit + SPARE_ROWS, start.after)

        async def unblocked() -> Candidates[ListedUser]:
            async for chunk in async_chunks(askers, limit + SPARE_ROWS):
                waiting = {asker for asker, waits in chunk if waits}
                waiting -= (await self._data.relations.relationships_with(user, waiting)).blocked
                for asker, _ in chunk:
                    yield TargetCursor(asker), ListedUser(asker) if asker in waiting else None

        return await self._page(user, unblocked(), limit)

    async def living(self, users: list[str]) -> Page[ListedUser]:
        stored = await self._data.users.load(users)
        return Page([ListedUser(user) for user in users if not stored[user].deleted], None)

    def _relations(
        self, kind: RelationKind, user: str, limit: int, cursor: str | None
    ) -> AsyncGenerator[Relation, None]:
        start = decode_cursor(cursor, TargetCursor) or TargetCursor("")
        return self._data.relations.walk(kind, user, limit + SPARE_ROWS, start.after)

    async def _page(self, user: str, candidates: Candidates[U], limit: int) -> Page[U]:
        """Deleted users are left out at once, though their rows take a while to erase."""
        if not is_shared(user) and (await self._data.users.get(user)).deleted:
            return Page([], None)

        async def living() -> Candidates[U]:
            async for chunk in async_chunks(candidates, limit + SPARE_ROWS):
                users = await self._data.users.load(ids) if (ids := [each.id for _, each in chunk if each]) else {}
                for cursor, listed in chunk:
                    yield cursor, listed if listed and not users[listed.id].deleted else None

        return await fill_page(living(), limit, self._data.bounds.hidden_entries)

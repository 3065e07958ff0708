"""Serves profiles, and the lists of a user's relations."""

from collections.abc import AsyncGenerator
from typing import TypeVar

from msgspec import UNSET

from feedloom.runtime.concurrency import async_chunks
from feedloom.schemas.errors import NotFound
from feedloom.schemas.views import Followee, ListedUser, Page, Profile, ProfileCounts
from feedloom.storage.facts.relations import Relation, RelationKind, Relationships
from feedloom.storage.facts.users import StoredUser
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import FollowerCursor, TargetCursor, decode_cursor
from feedloom.timeline.paging import Candidates, fill_page

U = TypeVar("U", bound=ListedUser)

_SPARE_ROWS = 20  # read beyond the page, since some rows are removals


class People:
    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def profile(self, user: str, *, with_interests: bool = False) -> Profile:
        data = self._data
        users: dict[str, StoredUser] = {}
        followers: dict[str, int] = {}
        relationships: dict[str, Relationships] = {}
        await data.tiers.fetch(
            data.users.records.want([user], users),
            data.follower_counts.want([user], followers),
            data.relations.records.want([user], relationships),
        )
        stored = users[user]
        if stored.deleted:
            raise NotFound("user: this user is deleted")
        return Profile(
            id=user,
            name=stored.name,
            avatar_url=stored.avatar_url,
            interests=list(stored.interests) if with_interests else UNSET,
            locked=stored.locked,
            counts=ProfileCounts(followers[user], len(relationships[user].follows)),
        )

    async def following(self, user: str, limit: int, cursor: str | None) -> Page[Followee]:
        candidates = (
            (TargetCursor(r.target), None if r.removed else Followee(r.target, r.follow.close_friend, r.follow.reposts))
            async for r in self._relations(RelationKind.FOLLOW, user, limit, cursor)
        )
        return await self._page(user, candidates, limit)

    async def targets(self, kind: RelationKind, user: str, limit: int, cursor: str | None) -> Page[ListedUser]:
        candidates = (
            (TargetCursor(relation.target), None if relation.removed else ListedUser(relation.target))
            async for relation in self._relations(kind, user, limit, cursor)
        )
        return await self._page(user, candidates, limit)

    async def followers(self, user: str, limit: int, cursor: str | None) -> Page[ListedUser]:
        start = decode_cursor(cursor, FollowerCursor) or FollowerCursor(0, "")
        members = self._data.followers.walk(user, limit + _SPARE_ROWS, (start.shard, start.after))
        candidates = (
            (FollowerCursor(shard, member), ListedUser(member) if follows else None)
            async for (shard, member), follows in members
        )
        return await self._page(user, candidates, limit)

    async def living(self, users: list[str]) -> Page[ListedUser]:
        stored = await self._data.users.load(users)
        return Page([ListedUser(user) for user in users if not stored[user].deleted], None)

    def _relations(
        self, kind: RelationKind, user: str, limit: int, cursor: str | None
    ) -> AsyncGenerator[Relation, None]:
        start = decode_cursor(cursor, TargetCursor) or TargetCursor("")
        return self._data.relations.walk(kind, user, limit + _SPARE_ROWS, start.after)

    async def _page(self, user: str, candidates: Candidates[U], limit: int) -> Page[U]:
        """Deleted users are left out at once, though their rows take a while to erase."""
        if (await self._data.users.get(user)).deleted:
            return Page([], None)

        async def living() -> Candidates[U]:
            async for chunk in async_chunks(candidates, limit + _SPARE_ROWS):
                users = await self._data.users.load([listed.id for _, listed in chunk if listed])
                for cursor, listed in chunk:
                    yield cursor, listed if listed and not users[listed.id].deleted else None

        return await fill_page(living(), limit, self._data.bounds.hidden_entries)

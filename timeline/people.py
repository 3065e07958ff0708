"""Serves profiles and follow lists."""

from feedloom.schemas.views import Followee, Follower, Page, Profile, ProfileCounts
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import FolloweeCursor, FollowerCursor, decode_cursor
from feedloom.timeline.paging import Candidates, fill_page

_SPARE_ROWS = 20  # read beyond the page, since some rows are unfollows


class People:
    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def profile(self, user: str) -> Profile:
        followers = (await self._data.followers.sizes([user]))[user]
        return Profile(id=user, counts=ProfileCounts(followers, len(await self._data.follows.followees(user))))

    async def following(self, user: str, limit: int, cursor: str | None) -> Page[Followee]:
        start = decode_cursor(cursor, FolloweeCursor) or FolloweeCursor("")

        async def candidates() -> Candidates[Followee]:
            async for target, follow in self._data.follows.walk(user, limit + _SPARE_ROWS, start.after):
                yield FolloweeCursor(target), Followee(target, follow.close_friend, follow.reposts) if follow else None

        return await fill_page(candidates(), limit, self._data.bounds.hidden_entries)

    async def followers(self, user: str, limit: int, cursor: str | None) -> Page[Follower]:
        start = decode_cursor(cursor, FollowerCursor) or FollowerCursor(0, "")

        async def candidates() -> Candidates[Follower]:
            members = self._data.followers.walk(user, limit + _SPARE_ROWS, (start.shard, start.after))
            async for (shard, member), follows in members:
                yield FollowerCursor(shard, member), Follower(member) if follows else None

        return await fill_page(candidates(), limit, self._data.bounds.hidden_entries)

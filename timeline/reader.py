"""Serves posts: home, a user's own, and by id."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence, Set
from functools import partial

from feedloom.schemas.errors import Unreadable
from feedloom.schemas.views import Explanation, Page, Post
from feedloom.storage.coverage import Claim, needing_claims
from feedloom.storage.entries import Entry
from feedloom.storage.posts import StoredPost
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import PostCursor, decode_cursor
from feedloom.timeline.merge import HomeEntries
from feedloom.timeline.paging import Candidates, fill_page
from feedloom.timeline.presenting import present
from feedloom.timeline.rules import SHOWN, Viewer, home_reason, may_see

logger = logging.getLogger(__name__)

_NewestEntries = Callable[[int, int | None], Awaitable[list[Entry]]]


class Reader:
    def __init__(self, data: Repositories, request_activation: Callable[[str], None]) -> None:
        self._data, self._request_activation = data, request_activation

    async def home(self, reader: str, limit: int = 20, cursor: str | None = None) -> Page[Post]:
        start = decode_cursor(cursor, PostCursor)
        followees, (claims, pulled) = await asyncio.gather(self._data.follows.followees(reader), self._coverage(reader))
        reading, now = self._data.generations.fresh, self._data.clock()
        if reading and reading.era and needing_claims(followees, claims, reading.era, reading.lease_seconds, now):
            self._request_activation(reader)
        entries = HomeEntries(self._data, reader, followees, {a: c for a, c in claims.items() if a not in pulled})
        viewer = Viewer(reader, followees)
        return await self._page(
            entries.newest, entries.authors, lambda p: home_reason(viewer, p) in SHOWN, limit, start
        )

    async def posts_by(self, author: str, viewer_id: str | None, limit: int, cursor: str | None) -> Page[Post]:
        start = decode_cursor(cursor, PostCursor)
        viewer = await self._viewer(viewer_id, {author})
        newest = partial(self._data.outboxes.newest, [author])
        return await self._page(newest, {author}, lambda p: p.author == author and may_see(viewer, p), limit, start)

    async def posts(self, ids: Sequence[int], viewer_id: str | None) -> list[Post]:
        """Those served to the viewer, in the order asked."""
        posts = await self._data.posts.load(ids)
        viewer = await self._viewer(viewer_id, {p.author for p in posts.values() if p.visibility == "followers"})
        return [present(post) for post_id in ids if (post := posts.get(post_id)) and may_see(viewer, post)]

    async def explain(self, reader: str, post_id: int) -> Explanation:
        post = (await self._data.posts.load([post_id])).get(post_id)
        reason = home_reason(await self._viewer(reader, {post.author} if post else set()), post)
        pushed = await self._data.inboxes.holds(reader, post_id)
        return Explanation(shown=reason in SHOWN, reason=reason, via="inbox" if pushed else "outbox")

    async def _viewer(self, viewer_id: str | None, authors: Set[str]) -> Viewer:
        return Viewer(viewer_id, await self._data.follows.followed_among(viewer_id, authors) if viewer_id else set())

    async def _coverage(self, reader: str) -> tuple[dict[str, Claim], set[str]]:
        try:
            return await asyncio.gather(self._data.coverage.claims(reader), self._data.coverage.pulled_authors())
        except Unreadable as error:
            logger.warning("Pulling instead of trusting claims: %s", error)
            return {}, set()

    async def _page(
        self,
        newest: _NewestEntries,
        authors: Set[str],
        shows: Callable[[StoredPost], bool],
        limit: int,
        start: PostCursor | None,
    ) -> Page[Post]:
        async def candidates() -> Candidates[Post]:
            count, before = limit + 1, start.before if start else None  # one more shows whether this is the end
            while True:
                entries = await newest(count, before)
                posts = await self._data.posts.load([entry.post_id for entry in entries if entry.author in authors])
                for before, _ in entries:
                    post = posts.get(before)
                    yield PostCursor(before), present(post) if post and shows(post) else None
                if len(entries) < count:
                    return
                count = min(2 * count, self._data.bounds.entries_per_round)

        return await fill_page(candidates(), limit, self._data.bounds.hidden_entries)

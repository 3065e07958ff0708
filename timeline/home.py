"""One reader's home, for the length of one request."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

from feedloom.schemas.errors import Unreadable
from feedloom.schemas.views import Page, Post
from feedloom.storage.coverage import Claim, needing_claims
from feedloom.storage.relations import Ties
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import HomeCursor
from feedloom.timeline.merge import HomeEntries
from feedloom.timeline.paging import Candidates, entries_in_rounds, fill_page
from feedloom.timeline.presenting import add_reactions, present_if_served
from feedloom.timeline.scene import load_scene

logger = logging.getLogger(__name__)


class Home:
    def __init__(self, data: Repositories, reader: str, ties: Ties, entries: HomeEntries) -> None:
        self.reader, self.ties = reader, ties
        self._data, self._entries = data, entries
        self._load_scene = partial(load_scene, data, reader, ties=ties)

    @classmethod
    async def open(cls, data: Repositories, reader: str, request_activation: Callable[[str], None]) -> Self | None:
        """None for a deleted reader."""
        user, ties, (claims, pulled) = await asyncio.gather(
            data.users.get(reader), data.relations.ties(reader), _coverage(data, reader)
        )
        if user.deleted:
            return None
        reading, now = data.generations.fresh, data.clock()
        if reading and reading.era and needing_claims(ties.follows, claims, reading.era, reading.lease_seconds, now):
            request_activation(reader)
        trusted = {author: claim for author, claim in claims.items() if author not in pulled}
        return cls(data, reader, ties, HomeEntries(data, reader, set(filter(ties.hears, ties.follows)), trusted))

    async def page(self, limit: int, start: HomeCursor | None) -> Page[Post]:
        page = await fill_page(self._candidates(limit, start), limit, self._data.bounds.hidden_entries)
        await add_reactions(self._data, self.reader, page.items)
        return page

    async def still_shown(self, ids: Sequence[int]) -> list[Post]:
        scene = await self._load_scene(ids)
        posts = [post for post_id in ids if (post := present_if_served(scene, post_id, on_home=True))]
        await add_reactions(self._data, self.reader, posts)
        return posts

    async def _candidates(self, limit: int, start: HomeCursor | None) -> Candidates[Post]:
        """Once a repost is shown, the pass leaves out its original and the other reposts of that."""
        bounds = self._data.bounds
        remembered = start.originals if start else ()
        shown_originals = set(remembered)
        async for entries in entries_in_rounds(self._entries.newest, limit, start.before if start else None, bounds):
            scene = await self._load_scene([e.post_id for e in entries if e.author in self._entries.authors])
            for post_id, _ in entries:
                post = present_if_served(scene, post_id, on_home=True)
                original = int(post.repost_of.id) if post and post.repost_of else None
                if (original or post_id) in shown_originals:
                    post = None
                elif original:
                    shown_originals.add(original)
                    remembered = (*remembered, original)[-bounds.remembered_originals :]
                yield HomeCursor(post_id, remembered), post


async def _coverage(data: Repositories, reader: str) -> tuple[dict[str, Claim], set[str]]:
    try:
        return await asyncio.gather(data.coverage.claims(reader), data.coverage.pulled_authors())
    except Unreadable as error:
        logger.warning("Pulling instead of trusting claims: %s", error)
        return {}, set()

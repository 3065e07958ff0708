"""Serves the posts of a tag, a group or a list. Each is pulled from outboxes, through their cached heads."""

from collections.abc import Awaitable, Collection
from functools import partial
from typing import NamedTuple

from feedloom.schemas.ids import group_source, tag_source
from feedloom.storage.entries import Entry
from feedloom.storage.facts.lists import list_name
from feedloom.storage.facts.shared_outboxes import group_posts_of
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import FeedCursor, decode_cursor, encode_cursor
from feedloom.timeline.feed_paging import FeedSource, show_feed
from feedloom.timeline.feeds.groups import GroupReads
from feedloom.timeline.filters import PostFilter
from feedloom.timeline.post_context import PostContext, PostLoader, Viewer, listed_in
from feedloom.timeline.post_paging import PostPage
from feedloom.timeline.presenting import unmuted_as_json
from feedloom.timeline.rules import Feed, group_feed, list_feed, tag_feed


class PageRequest(NamedTuple):
    limit: int = 20
    cursor: str | None = None
    only: PostFilter | None = None


class FeedPages:
    def __init__(self, data: Repositories) -> None:
        self._data, self._groups = data, GroupReads(data)

    async def of_tag(self, tag: str, viewer: str | None, request: PageRequest) -> PostPage:
        source = tag_source(tag)
        return await self._page([source], tag_feed(source), await Viewer.load(self._data, viewer), request)

    async def of_group(
        self, group: str, viewer: str | None, request: PageRequest, *, for_token: bool = False
    ) -> PostPage:
        access = (await self._groups.stored(group, for_token=for_token)).access
        looking = await Viewer.load(self._data, viewer)
        if access == "open" or (access == "closed" and await self._groups.has_member(group, looking)):
            sources = [group_source(group)]
        else:  # an outsider is served at most what they wrote, and must not learn from cursors when others did
            sources = [group_posts_of(looking.id)] if looking.id and access == "closed" else []
        return await self._page(sources, group_feed(group), looking, request)

    async def of_list(self, user: str, list_id: str, request: PageRequest) -> PostPage:
        found: dict[str, frozenset[str]] = {}
        looking = await Viewer.load(self._data, user, self._data.lists.members.want([list_name(user, list_id)], found))
        members = found[list_name(user, list_id)] if looking.id else frozenset()
        ties = looking.relationships
        heard = members - ties.muted - ties.blocked if ties and (ties.muted or ties.blocked) else members
        return await self._page(heard, list_feed(members), looking, request)

    async def _page(self, sources: Collection[str], feed: Feed, viewer: Viewer, request: PageRequest) -> PostPage:
        def load(entries: list[Entry]) -> Awaitable[PostContext]:
            return PostLoader(self._data, viewer).load(listed_in(entries))

        source = FeedSource(partial(self._data.outboxes.newest_through_cache, sources), load, feed, request.only)
        start = decode_cursor(request.cursor, FeedCursor)
        posts, rest = await show_feed(self._data, source, unmuted_as_json, request.limit, start)
        return PostPage(posts, encode_cursor(rest) if rest else None)

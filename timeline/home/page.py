"""One reader's home, for the length of one request."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Self, TypeVar

from feedloom.runtime.concurrency import chunks
from feedloom.storage.cache.tiers import Want
from feedloom.storage.entries import Entry
from feedloom.storage.facts.outboxes import OutboxHead
from feedloom.storage.inbox.claims import FolloweeClaims
from feedloom.storage.inbox.coverage import ALL_PULLED
from feedloom.storage.inbox.inboxes import OpenInbox
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import FeedCursor
from feedloom.timeline.feed_paging import FeedSource, show_feed
from feedloom.timeline.filters import PostFilter
from feedloom.timeline.home.merge import HomeEntries, HomeSources
from feedloom.timeline.home.runs import HomeRuns
from feedloom.timeline.post_context import PostContext, PostLoader, Viewer
from feedloom.timeline.post_paging import Present, first_round
from feedloom.timeline.presenting import present_if_served
from feedloom.timeline.rules import HOME
from feedloom_client.views import Post

T = TypeVar("T")


class Home:
    def __init__(
        self, data: Repositories, viewer: Viewer, entries: HomeEntries, request_activation: Callable[[str], None]
    ) -> None:
        self._data, self.viewer, self._entries, self._request_activation = data, viewer, entries, request_activation

    @classmethod
    async def open(
        cls,
        data: Repositories,
        reader: str,
        request_activation: Callable[[str], None],
        limit: int,
        start: FeedCursor | None,
        *also: Want,
    ) -> Self | None:
        """None for a deleted reader. One round trip brings their state, and the entries of the page named."""
        await data.versions.current()
        inbox = OpenInbox(data.inboxes, reader, first_round(limit), start.before if start else None)
        pulled: dict[str, frozenset[str]] = {}
        heads: dict[str, OutboxHead] = {}
        wants = (
            data.coverage.pulled.want([ALL_PULLED], pulled, hot=True),
            data.outboxes.heads.want([reader] if data.tiers.shared else (), heads),
        )
        viewer = await Viewer.load(data, reader, *wants, *also, with_relationships=True)
        if (relationships := viewer.relationships) is None:
            return None
        stored = await inbox.claims()
        if relationships.claims is None or relationships.claims.stored != stored:
            relationships.claims = FolloweeClaims(relationships.sources, stored)
        sources = HomeSources(reader, relationships, relationships.claims, inbox)
        return cls(data, viewer, HomeEntries(data, sources, pulled.get(ALL_PULLED), heads), request_activation)

    async def page(
        self, present: Present[T], limit: int, start: FeedCursor | None, only: PostFilter | None = None
    ) -> tuple[dict[int, T], FeedCursor | None]:
        runs = self._runs_from(start) if start else None
        source = FeedSource((runs or self._entries).newest, self._load, HOME, only)
        posts, rest = await show_feed(self._data, source, present, limit, start)
        self._activate_if_needed()  # only now, so that its work does not compete with this page's
        if rest and runs:
            rest.run_top = runs.top
        return posts, rest

    async def still_shown(self, ids: Sequence[int], only: PostFilter | None) -> list[Post]:
        shown: list[Post] = []
        for some in chunks(ids, self._data.bounds.entries_per_round):
            context = await PostLoader(self._data, self.viewer, hot=True).load(dict.fromkeys(some))
            wanted = [each for each in some if each in context.posts and (not only or only.passes(context.posts[each]))]
            shown += filter(None, [present_if_served(context, post_id, HOME) for post_id in wanted])
        return shown

    def _load(self, entries: list[Entry]) -> Awaitable[PostContext]:
        return PostLoader(self._data, self.viewer, hot=True).load(self._entries.sources.worth_loading(entries))

    def _runs_from(self, start: FeedCursor) -> HomeRuns | None:
        top = max(start.before, start.run_top or 0)
        if self._entries.is_first_slice_cached or not self._data.old_entries.can_keep_below(top):
            return None
        return HomeRuns(self._data, self._entries.sources, top)

    def _activate_if_needed(self) -> None:
        (reader, _, claims, _), versions = self._entries.sources, self._data.versions.fresh
        if (
            versions
            and versions.inbox_version
            and claims.needed(versions.inbox_version, versions.lease_seconds, self._data.clock())
        ):
            self._request_activation(reader)

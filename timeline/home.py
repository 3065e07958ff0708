"""One reader's home, for the length of one request."""

from collections.abc import Callable, Sequence
from typing import Self

from feedloom.schemas.views import Page, Post
from feedloom.storage.claims import Claims
from feedloom.storage.coverage import ALL_MARKS
from feedloom.storage.inboxes import OpenInbox
from feedloom.storage.outboxes import OutboxHead
from feedloom.storage.repositories import Repositories
from feedloom.storage.tiers import Want
from feedloom.timeline.cursors import HomeCursor
from feedloom.timeline.merge import HomeEntries
from feedloom.timeline.paging import Candidates, entries_in_rounds, fill_page, first_round
from feedloom.timeline.presenting import present_if_served
from feedloom.timeline.scene import Staging, Viewer


class Home:
    def __init__(self, data: Repositories, viewer: Viewer, entries: HomeEntries) -> None:
        self._data, self.viewer, self._entries = data, viewer, entries

    @classmethod
    async def open(
        cls,
        data: Repositories,
        reader: str,
        request_activation: Callable[[str], None],
        limit: int,
        start: HomeCursor | None,
        *also: Want,
    ) -> Self | None:
        """None for a deleted reader. One round trip brings their state, and the entries of the page named."""
        inbox = OpenInbox(data.inboxes, reader, first_round(limit), start.before if start else None)
        marks: dict[str, frozenset[str]] = {}
        heads: dict[str, OutboxHead] = {}
        wants = (
            data.coverage.marks.want([ALL_MARKS], marks, hot=True),
            data.outboxes.heads.want([reader] if data.tiers.shared else (), heads),
        )
        viewer = await Viewer.load(data, reader, *wants, *also, with_ties=True)
        if (ties := viewer.ties) is None:
            return None
        claims, reading = await inbox.claims(), data.generations.fresh
        if reading and reading.era and claims.needed(ties.follows, reading.era, reading.lease_seconds, data.clock()):
            request_activation(reader)
        followees = ties.heard
        trusted, marked = (claims, followees & marks[ALL_MARKS]) if marks else (Claims([]), set())
        return cls(data, viewer, HomeEntries(data, followees | {reader}, inbox, trusted, marked, heads))

    async def page(self, limit: int, start: HomeCursor | None) -> Page[Post]:
        return await fill_page(self._candidates(limit, start), limit, self._data.bounds.hidden_entries)

    async def still_shown(self, ids: Sequence[int]) -> list[Post]:
        scene = await Staging(self._data, self.viewer, hot=True).load(dict.fromkeys(ids))
        return [post for post_id in ids if (post := present_if_served(scene, post_id, on_home=True))]

    async def _candidates(self, limit: int, start: HomeCursor | None) -> Candidates[Post]:
        """Once a repost is shown, the pass leaves out its original and the other reposts of that."""
        bounds, authors = self._data.bounds, self._entries.authors
        remembered = start.originals if start else ()
        shown_originals = set(remembered)
        async for entries in entries_in_rounds(self._entries.newest, limit, start.before if start else None, bounds):
            listed = {post_id: author for post_id, author in entries if author in authors}
            scene = await Staging(self._data, self.viewer, hot=True).load(listed)
            for post_id, _ in entries:
                post = present_if_served(scene, post_id, on_home=True) if post_id in listed else None
                original = int(post.repost_of.id) if post and post.repost_of else None
                if (original or post_id) in shown_originals:
                    post = None
                elif original:
                    shown_originals.add(original)
                    remembered = (*remembered, original)[-bounds.remembered_originals :]
                yield HomeCursor(post_id, remembered), post

"""Merges a reader's inbox with the outboxes that it does not cover. The result always equals pulling them all."""

import heapq
import logging
from collections.abc import Set
from contextlib import nullcontext
from typing import NamedTuple

from feedloom.runtime.concurrency import chunks
from feedloom.schemas.errors import Unreadable
from feedloom.schemas.ids import is_shared
from feedloom.storage.entries import Entry
from feedloom.storage.facts.outboxes import OutboxHead
from feedloom.storage.facts.relations import Relationships
from feedloom.storage.inbox.claims import NEVER_PUSHED, Claim, FolloweeClaims
from feedloom.storage.inbox.inboxes import OpenInbox
from feedloom.storage.repositories import Repositories

logger = logging.getLogger(__name__)

_HEADS_WORTH_MEMORY_ALONE = 16


class HomeSources(NamedTuple):
    reader: str
    relationships: Relationships
    claims: FolloweeClaims
    inbox: OpenInbox

    def worth_loading(self, entries: list[Entry]) -> dict[int, str | None]:
        """An inbox also has entries by sources that were left, muted or blocked since.

        A post that came by several sources has one row, which rules it out only if no other source could bring it.
        """
        reader, relationships = self.reader, self.relationships
        follows, muted, blocked = relationships.follows, relationships.muted, relationships.blocked
        has_subscriptions = bool(relationships.subscriptions)
        return {
            post_id: source if source in follows or not is_shared(source) else None
            for post_id, source in entries
            if (source in follows or has_subscriptions or source == reader or is_shared(source))
            and source not in muted
            and source not in blocked
        }

    def count_stale(self, entries: list[Entry]) -> int:
        shown = self.relationships.shown_sources
        return sum(source not in shown for _, source in entries)


def merge_newest(pulled: list[Entry], pushed: list[Entry], count: int) -> list[Entry]:
    """Both run newest first. Of two entries for one post, the pulled one is kept."""
    if not pulled or not pushed:
        return (pulled or pushed)[:count]
    return sorted({entry.post_id: entry for entry in (*pushed, *pulled)}.values(), reverse=True)[:count]


class HomeEntries:
    """`pulled_authors` are all who were not pushed, or None if that is not known, so that no claim can be trusted.

    `heads` are the outbox heads that are at hand already. With None, it uses no cached head.
    """

    def __init__(
        self,
        data: Repositories,
        sources: HomeSources,
        pulled_authors: frozenset[str] | None,
        heads: dict[str, OutboxHead] | None,
    ) -> None:
        self._data, self.sources, self._heads = data, sources, heads
        self._claims = [] if pulled_authors is None else sources.claims.all
        pulled, relationships = pulled_authors or frozenset(), sources.relationships
        self._pulled = relationships.follows & pulled | relationships.subscriptions & pulled
        self._read_entries = self._stale_entries = 0

    @property
    def is_first_slice_cached(self) -> bool:
        """For the followees who are pushed."""
        floors = [claim.floor for claim in self._live_claims() if claim.floor != NEVER_PUSHED]
        return bool(floors) and self.sources.inbox.first_slice_reaches(max(floors))

    async def newest(self, count: int, before: int | None) -> list[Entry]:
        """Short only at the end. It may include entries whose authors are no longer shown."""
        reader, relationships, claims, _ = self.sources
        pushed = await self._pushed(count, before)
        lowest = pushed[-1].post_id if len(pushed) == count else 0
        # Judged again after the slice: a claim that has ended by now vouches for nothing that was just read.
        uncovered = claims.not_covered_by([claim for claim in self._live_claims() if claim.floor <= lowest])
        if uncovered := uncovered | self._pulled:
            uncovered = uncovered - relationships.muted - relationships.blocked
            await self._load_heads(uncovered, is_first_page=before is None)
        pulled = await self._data.outboxes.newest([*uncovered, reader], count, before, lowest, self._heads)
        self._data.metrics.inbox_entries.unreported += len(pushed)
        self._data.metrics.outbox_entries.unreported += len(pulled)
        return merge_newest(pulled, pushed, count)

    async def _pushed(self, count: int, before: int | None) -> list[Entry]:
        floor = min([claim.floor for claim in self._live_claims()], default=NEVER_PUSHED)
        if floor < (before or NEVER_PUSHED):
            try:
                entries = await self.sources.inbox.newest(count, before, floor)
            except Unreadable as error:
                logger.warning("Pulling instead of reading an inbox: %s", error)
            else:
                self._read_entries += len(entries)
                if self._read_entries > self._data.bounds.stale_inbox_entries:  # most pages never get this far
                    self._stale_entries += self.sources.count_stale(entries)
                if self._stale_entries <= self._data.bounds.stale_inbox_entries:
                    return entries
        self._claims = []
        return []

    async def _load_heads(self, authors: Set[str], *, is_first_page: bool) -> None:
        """Only celebrities' whole heads are shared by enough readers to repay loading them."""
        tiers, outboxes, bounds, heads = self._data.tiers, self._data.outboxes, self._data.bounds, self._heads
        if heads is None:
            return
        celebrities = authors & (self.sources.claims.celebrities | self._pulled)
        if celebrities and (len(celebrities) <= _HEADS_WORTH_MEMORY_ALONE or tiers.shared):
            some = heapq.nsmallest(bounds.celebrity_heads, celebrities)  # the same each time, so they stay cached
            await tiers.fetch_after_sync(
                outboxes.heads.want([each for each in some if each not in heads], heads, hot=True)
            )
        if is_first_page and tiers.shared:
            for number, some in enumerate(chunks(authors - heads.keys(), bounds.outboxes_per_read)):
                async with tiers.long_reads if number else nullcontext():
                    await tiers.fetch_after_sync(outboxes.latest.want(some, heads))

    def _live_claims(self) -> list[Claim]:
        versions, now = self._data.versions.fresh, self._data.clock()
        self._claims = [claim for claim in self._claims if versions and claim.holds(versions.inbox_version, now)]
        return self._claims

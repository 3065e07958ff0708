"""Merges a reader's inbox with the outboxes that it does not cover. The result always equals pulling them all."""

import heapq
import logging
from collections.abc import Iterable, Mapping, Set
from itertools import groupby, islice

from feedloom.schemas.errors import Unreadable
from feedloom.storage.coverage import NEVER_PUSHED, Claim
from feedloom.storage.entries import Entry
from feedloom.storage.repositories import Repositories

logger = logging.getLogger(__name__)


def merge_newest(pulled: Iterable[Entry], pushed: Iterable[Entry], count: int) -> list[Entry]:
    """Both run newest first. Of two entries for one post, the pulled one is kept."""
    merged = heapq.merge(pulled, pushed, key=lambda entry: -entry.post_id)
    return [next(copies) for _, copies in islice(groupby(merged, lambda entry: entry.post_id), count)]


class HomeEntries:
    """The claims must have been loaded before this is built, less those on authors marked as pulled."""

    def __init__(self, data: Repositories, reader: str, followees: Set[str], claims: Mapping[str, Claim]) -> None:
        self._data, self._reader = data, reader
        self.authors = followees | {reader}
        self._claims = {a: claim for a, claim in claims.items() if a in followees and claim.floor != NEVER_PUSHED}
        self._stale_entries = 0

    async def newest(self, count: int, before: int | None) -> list[Entry]:
        """Short only at the end. It may include entries that were pushed by other authors than `authors`."""
        pushed = await self._inbox(count, before)
        lowest = pushed[-1].post_id if len(pushed) == count else 0
        # Judged again after the slice: a claim that has ended by now vouches for nothing that was just read.
        covered = {author for author, claim in self._live_claims().items() if claim.floor <= lowest}
        pulled = await self._data.outboxes.newest(self.authors - covered, count, before, lowest)
        return merge_newest(pulled, pushed, count)

    async def _inbox(self, count: int, before: int | None) -> list[Entry]:
        floor = min((claim.floor for claim in self._live_claims().values()), default=None)
        if floor is not None and (before is None or before > floor):
            try:
                entries = await self._data.inboxes.newest(self._reader, count, before, floor)
            except Unreadable as error:
                logger.warning("Pulling instead of reading an inbox: %s", error)
            else:
                self._stale_entries += sum(entry.author not in self.authors for entry in entries)
                if self._stale_entries <= self._data.bounds.stale_inbox_entries:
                    return entries
        self._claims = {}
        return []

    def _live_claims(self) -> dict[str, Claim]:
        reading, now = self._data.generations.fresh, self._data.clock()
        era = reading.era if reading else None
        self._claims = {author: claim for author, claim in self._claims.items() if claim.holds(era, now)}
        return self._claims

"""Pushes posts to the inboxes of active followers, or lists their source as one to pull."""

import asyncio
import logging
from collections.abc import Mapping

from feedloom.schemas.errors import Unreadable
from feedloom.storage.entries import Entry
from feedloom.storage.inbox.coverage import LeasePage, row_seconds
from feedloom.storage.repositories import Repositories

logger = logging.getLogger(__name__)

_LONG_PAGES_AT_ONCE = 2


class FanOut:
    def __init__(self, data: Repositories, celebrity_threshold: int) -> None:
        self._data, self._threshold = data, celebrity_threshold
        self._long_turns = asyncio.Semaphore(_LONG_PAGES_AT_ONCE)

    async def begin(self, posts_by_source: Mapping[str, list[int]]) -> list[str]:
        """Call it after the outbox rows are written. Returns the sources that are too big to do in passing."""
        sizes = await self._data.followers.sizes(posts_by_source)
        celebrities = [source for source, size in sizes.items() if size >= self._threshold]
        await self._add_pulled_authors(await self._leases(celebrities, 1))
        pulled = sum(len(posts_by_source[source]) for source in celebrities)
        self._data.metrics.pulled_posts.inc(pulled)
        self._data.metrics.pushed_posts.inc(sum(map(len, posts_by_source.values())) - pulled)

        page_size = self._data.bounds.followers_per_page
        pages = await self._leases([source for source, size in sizes.items() if size < self._threshold], page_size)
        long = [
            source for source, page in pages.items() if len(page.readers) * len(posts_by_source[source]) >= page_size
        ]
        await self._deliver(posts_by_source, {source: page for source, page in pages.items() if source not in long})
        await self._data.old_entries.note_listed([post_id for ids in posts_by_source.values() for post_id in ids])
        return long

    async def deliver_page(self, source: str, post_ids: list[int], after: str | None) -> str | None:
        """Returns the reader to go on after, or None when done. Long fan-outs take turns, a page each."""
        page_size = self._data.bounds.followers_per_page
        async with self._long_turns:
            pages = await self._leases([source], page_size, after)
            await self._deliver({source: post_ids}, pages)
        await self._data.old_entries.note_listed(post_ids)
        self._data.inboxes.long_pages += 1
        readers = pages[source].readers if pages else []
        return readers[-1] if len(readers) == page_size else None

    async def _deliver(self, posts_by_source: Mapping[str, list[int]], pages: Mapping[str, LeasePage]) -> None:
        if pages:
            deliveries = [
                (Entry(post_id, source), page.readers)
                for source, page in pages.items()
                for post_id in posts_by_source[source]
            ]
            await self._data.inboxes.deliver(deliveries, row_seconds(max(p.lease_seconds for p in pages.values())))
            self._data.metrics.deliveries.inc(sum(len(readers) for _, readers in deliveries))

    async def _leases(self, sources: list[str], limit: int, after: str | None = None) -> dict[str, LeasePage]:
        try:
            return await self._data.coverage.leases(sources, limit, after)
        except Unreadable as error:
            logger.warning("Leases are unreadable, so %d sources will be pulled: %s", len(sources), error)
            await self._add_pulled_authors({source: LeasePage([], 0) for source in sources})
            return {}

    async def _add_pulled_authors(self, pages: Mapping[str, LeasePage]) -> None:
        if pages:
            versions = await self._data.versions.current()
            lease_seconds = max(versions.lease_seconds, *(page.lease_seconds for page in pages.values()))
            await self._data.coverage.add_pulled_authors(pages, lease_seconds)


class LongFanOut:
    """Remembers its place, so that an outage does not send it back to the first follower."""

    def __init__(self, fan_out: FanOut, source: str, post_ids: list[int]) -> None:
        self._fan_out, self._source, self._post_ids = fan_out, source, post_ids
        self._after: str | None = None

    async def finish(self) -> None:
        while (after := await self._fan_out.deliver_page(self._source, self._post_ids, self._after)) is not None:
            self._after = after

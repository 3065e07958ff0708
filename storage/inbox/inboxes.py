"""Inboxes, and their cached heads.

A head is cached in one key with the claims that were read just before it, so the two always agree. Deliveries add
to it. An activation drops it, and so need not add what it copies.
"""

import logging
from collections.abc import Iterable
from functools import partial

from feedloom.schemas.errors import Unreadable
from feedloom.schemas.tables import INBOX
from feedloom.schemas.times import Clock
from feedloom.storage.cache.interface import Cache, Deliveries, Head
from feedloom.storage.damage import Decoding
from feedloom.storage.entries import Entry
from feedloom.storage.inbox.claims import NEVER_PUSHED, Claims
from feedloom.storage.inbox.coverage import Coverage
from feedloom.storage.store import Store, Write
from feedloom.storage.versions import Versions
from feedloom_client.names import MAX_POST_ID

logger = logging.getLogger(__name__)

_ALL_CUT = MAX_POST_ID


class Inboxes:
    def __init__(self, store: Store, cache: Cache, coverage: Coverage, versions: Versions, clock: Clock) -> None:
        self._store, self._clock, self._coverage, self._versions = store, clock, coverage, versions
        self.cache = cache
        self.delivered = 0
        """Rows that this process has pushed."""
        self.long_pages = 0
        """Pages of long fan-outs that it has finished."""

    async def deliver(self, deliveries: Deliveries, ttl_seconds: int) -> None:
        await self._write(deliveries, ttl_seconds)
        await self.cache.add_to_heads(deliveries)
        self.delivered += sum(len(readers) for _, readers in deliveries)

    async def copy(self, reader: str, entries: Iterable[Entry], ttl_seconds: int) -> None:
        await self._write([(entry, [reader]) for entry in entries], ttl_seconds)

    async def newest(self, reader: str, count: int, before: int | None, floor: int) -> list[Entry]:
        cells = (await self._store.slice(INBOX, [reader], count, before, floor)).get(reader, [])
        with Decoding(INBOX, reader):
            return [Entry(cell.position, cell.value.decode()) for cell in cells]

    async def holds(self, reader: str, post_id: int) -> bool:
        return bool(await self._store.get(INBOX, [reader], [post_id]))

    async def load_head(self, reader: str) -> Head:
        """After a miss. If the cache cannot be filled, it has the claims alone."""
        try:
            filled = await self.cache.fill_head(reader, partial(self._stored_head, reader))
            return filled or Head(await self._coverage.stored_claims(reader), [], _ALL_CUT)
        except Unreadable as error:
            logger.warning("Pulling instead of reading an inbox: %s", error)
            return Head(b"", [], _ALL_CUT)

    async def _stored_head(self, reader: str, size: int) -> Head:
        claims = await self._coverage.stored_claims(reader)
        floor = Claims.decode(claims).live((await self._versions.current()).inbox_version, self._clock()).lowest_floor
        if floor == NEVER_PUSHED:
            return Head(claims, [], _ALL_CUT)
        entries = await self.newest(reader, size + 1, None, floor)
        return Head(claims, entries[:size], entries[size].post_id if len(entries) > size else max(floor - 1, 0))

    async def _write(self, deliveries: Deliveries, ttl_seconds: int) -> None:
        # Stamped with the time of writing: under the event's stamp, an expired copy would win the tie.
        now = self._versions.clock_check.now()
        writes = (Write(readers, entry.post_id, entry.author.encode(), now) for entry, readers in deliveries)
        await self._store.write(INBOX, writes, ttl_seconds)


class OpenInbox:
    """One reader's inbox, for one request. It asks the cache at once for the slice that will be wanted first."""

    def __init__(self, inboxes: Inboxes, reader: str, count: int, before: int | None) -> None:
        self._inboxes, self._reader, self._first_slice = inboxes, reader, (count, before)
        self._answer = inboxes.cache.ask_head(reader, count, before)
        self._head = Head(b"", [], _ALL_CUT)

    async def claims(self) -> bytes:
        """As they are stored. Call it before `newest`."""
        if head := await self._answer():
            self._head = head
        else:
            (count, before), head = self._first_slice, await self._inboxes.load_head(self._reader)
            below = [entry for entry in head.entries if before is None or entry.post_id < before]
            self._head = head._replace(entries=below[:count])
        return self._head.claims

    def first_slice_reaches(self, floor: int) -> bool:
        """Whether the cache has given the entries that were asked for first, with none missing down to `floor`."""
        entries, (count, _) = self._head.entries, self._first_slice
        return entries[-1].post_id >= floor if 0 < len(entries) == count else self._head.cut == floor == 0

    def forget_first_slice(self) -> None:
        """From now on, each slice is read when it is asked for."""
        self._first_slice = (0, None)

    async def newest(self, count: int, before: int | None, floor: int) -> list[Entry]:
        """Short only if it has every entry from `floor` up."""
        head: Head | None = None
        if (count, before) == self._first_slice:
            head = self._head
        elif self._head.cut < (before or _ALL_CUT):
            head = await self._inboxes.cache.ask_head(self._reader, count, before)()
        # A head with other claims may have been read before ours were stored.
        if head and head.claims == self._head.claims and (len(head.entries) == count or head.cut < max(floor, 1)):
            return head.entries
        return await self._inboxes.newest(self._reader, count, before, floor)

"""Inboxes and outboxes: post ids with their authors, newest first."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from feedloom.schemas.tables import INBOX, OUTBOX
from feedloom.schemas.times import Clock
from feedloom.storage.store import Store, Write

_ROWS_WORTH_ONE_ROUND = 500


class Entry(NamedTuple):
    post_id: int
    author: str


class Inboxes:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock

    async def deliver(self, deliveries: Iterable[tuple[Entry, Sequence[str]]], ttl_seconds: int) -> None:
        # Stamped with the time of writing: under the event's stamp, an expired copy would win the tie.
        now = self._clock()
        writes = (Write(readers, entry.post_id, entry.author.encode(), now) for entry, readers in deliveries)
        await self._store.write(INBOX, writes, ttl_seconds)

    async def newest(self, reader: str, count: int, before: int | None, floor: int) -> list[Entry]:
        cells = (await self._store.slice(INBOX, [reader], count, before, floor)).get(reader, [])
        return [Entry(cell.position, cell.value.decode()) for cell in cells]

    async def holds(self, reader: str, post_id: int) -> bool:
        return bool(await self._store.get(INBOX, [reader], [post_id]))


class Outboxes:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def newest(
        self, authors: Collection[str], count: int, before: int | None = None, floor: int = 0
    ) -> list[Entry]:
        """The newest `count` distinct posts over all these outboxes, from `floor` up to just below `before`.

        It reads a little of every outbox, and then more of only those that can still reach the result.
        """
        best: dict[int, str] = {}
        depth = 0
        while authors:
            depth = min(count, max(depth * 8, _ROWS_WORTH_ONE_ROUND // len(authors), 1))
            found = await self._store.slice(OUTBOX, authors, depth, before, floor)
            best |= {cell.position: author for author, cells in found.items() for cell in cells}
            if len(best) >= count:
                best = dict(heapq.nlargest(count, best.items()))
                floor = min(best)
            authors = [a for a, cells in found.items() if len(cells) == depth < count and cells[-1].position > floor]
        return [Entry(*item) for item in sorted(best.items(), reverse=True)]

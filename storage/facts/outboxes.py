"""The outboxes of every kind of source, and their cached heads."""

import heapq
import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from operator import neg
from typing import NamedTuple

from feedloom.runtime.concurrency import chunks, together
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.ids import is_shared
from feedloom.schemas.tables import OUTBOX
from feedloom.storage.cache.codecs import Codec
from feedloom.storage.cache.interface import OutboxAddition
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.entries import Entry
from feedloom.storage.facts.shared_outboxes import SharedOutboxes
from feedloom.storage.old_entries import OldEntries
from feedloom.storage.store import Store

_ROWS_WORTH_ONE_ROUND = 500
_LATEST_AT_ONCE = 1_000


class OutboxHead(NamedTuple):
    ids: Sequence[int]
    """Newest first."""
    whole: bool


def _encode_head(head: OutboxHead) -> bytes:
    """As `add_to_outboxes.lua` changes it."""
    return struct.pack(f">?{len(head.ids)}Q", head.whole, *head.ids)


def _decode_head(encoded: bytes) -> OutboxHead:
    return OutboxHead(struct.unpack_from(f">{len(encoded) // 8}Q", encoded, 1), bool(encoded[0]))


_CODEC = Codec(_encode_head, _decode_head, lambda encoded: 120 + 5 * len(encoded))


class Outboxes:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds, old_entries: OldEntries) -> None:
        self._store, self._tiers, self._old_entries = store, tiers, old_entries
        self.shared, self._bounds = SharedOutboxes(store), bounds
        self._per_read, self._long_reads = bounds.outboxes_per_read, tiers.long_reads
        self.heads = Records[str, OutboxHead](tiers, "outbox", str, _CODEC, partial(self._load, bounds.outbox_head))
        self.latest = Records[str, OutboxHead](tiers, "latest", str, _CODEC, partial(self._load, 1))
        """Heads of one id, which show which of many outboxes are worth reading."""
        self._sizes = {self.heads: bounds.outbox_head, self.latest: 1}

    async def note_added(self, entries: Collection[Entry]) -> None:
        """Call it after writing their rows."""
        ids = defaultdict(list)
        for post_id, author in entries:
            ids[author].append(post_id)
        additions = [OutboxAddition(kind.key(a), size, ids[a]) for kind, size in self._sizes.items() for a in ids]
        await self._tiers.cache.add_to_outboxes(additions)
        await self._old_entries.note_listed([post_id for post_id, _ in entries])
        for kind in self._sizes:
            kind.forget(ids)

    async def newest(
        self,
        sources: Collection[str],
        count: int,
        before: int | None = None,
        floor: int = 0,
        heads: Mapping[str, OutboxHead] | None = None,
    ) -> list[Entry]:
        """The newest `count` distinct posts over all these outboxes, from `floor` up to just below `before`.

        It takes what it can from `heads`. It then reads a little of every other outbox, and more of only those that
        can still reach the result.
        """
        best: dict[int, str] = {}
        if heads:
            sources = [a for a in sources if a not in heads or (heads[a].ids and heads[a].ids[0] >= floor)]
        if heads and sources:
            best = _newest_in_heads({a: heads[a].ids for a in sources if a in heads}, count, before, floor)
            floor = min(best) if len(best) == count else floor
            sources = [a for a in sources if a not in heads or not (heads[a].whole or heads[a].ids[-1] <= floor)]
        depth = 0
        while sources:
            depth = min(count, max(depth * 8, _ROWS_WORTH_ONE_ROUND // len(sources), 1))
            reached: dict[str, int] = {}
            for number, some in enumerate(chunks(sources, self._per_read)):
                async with self._long_reads if number else nullcontext():
                    found = await self._slice(some, depth, before, floor)
                best |= {post_id: source for source, ids in found.items() for post_id in ids}
                if len(best) >= count:
                    best = dict(heapq.nlargest(count, best.items()))
                    floor = min(best)
                reached |= {source: ids[-1] for source, ids in found.items() if len(ids) == depth < count}
            sources = [source for source, lowest in reached.items() if lowest > floor]
        return list(map(Entry._make, sorted(best.items(), reverse=True)))

    async def newest_through_cache(self, sources: Collection[str], count: int, before: int | None) -> list[Entry]:
        """For a page that has no inbox. Each source's latest id shows whose whole head is worth fetching."""
        heads: dict[str, OutboxHead] = {}
        if self._tiers.shared:
            promising = list(sources)
            if len(sources) > count:
                for number, some in enumerate(chunks(sources, _LATEST_AT_ONCE)):
                    async with self._long_reads if number else nullcontext():
                        await self._tiers.fetch_after_sync(self.latest.want(some, heads))
                latest = sorted([(head.ids[0], source) for source, head in heads.items() if head.ids], reverse=True)
                past_start = 0 if before is None else sum(post_id >= before for post_id, _ in latest)
                promising = [source for _, source in latest[: min(past_start + count, self._bounds.celebrity_heads)]]
            await self._tiers.fetch_after_sync(self.heads.want(promising, heads))
        return await self.newest(sources, count, before, heads=heads)

    async def _slice(
        self, sources: Collection[str], limit: int, before: int | None, floor: int
    ) -> dict[str, list[int]]:
        async def of_authors(authors: Collection[str]) -> dict[str, list[int]]:
            found = await self._store.slice(OUTBOX, authors, limit, before, floor)
            return {author: [cell.position for cell in cells] for author, cells in found.items()}

        if not (shared := list(filter(is_shared, sources))):
            return await of_authors(sources)
        authors = [source for source in sources if not is_shared(source)]
        one, other = await together(of_authors(authors), self.shared.slice(shared, limit, before, floor))
        return one | other

    async def _load(self, size: int, sources: Collection[str]) -> dict[str, OutboxHead]:
        found = await self._slice(sources, size, None, 0)
        return {source: OutboxHead(ids := found.get(source, []), len(ids) < size) for source in sources}


def _newest_in_heads(heads: Mapping[str, Sequence[int]], count: int, before: int | None, floor: int) -> dict[int, str]:
    if before is not None:
        heads = {author: ids[bisect_right(ids, -before, key=neg) :] for author, ids in heads.items()}
    if len(firsts := {ids[0] for ids in heads.values() if ids}) >= count:
        floor = max(floor, heapq.nlargest(count, firsts)[-1])
    reaching = [(author, ids) for author, ids in heads.items() if ids and ids[0] >= floor]
    best = {post_id: author for author, ids in reaching for post_id in ids[:count] if post_id >= floor}
    return dict(sorted(best.items())[-count:]) if len(best) > count else best

"""Exact counts of each post's likes, replies and reposts."""

from collections.abc import Collection, Iterable
from functools import lru_cache

import msgspec

from feedloom.runtime.concurrency import together
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.views import PostCounts
from feedloom.storage.cache.codecs import Codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.counts.members import Change, Members
from feedloom.storage.counts.shards import all_sizes
from feedloom.storage.facts.post_cells import Link
from feedloom.storage.facts.reactions import Like
from feedloom.storage.store import Store

_KIND = "p"
# Most posts have the same few counts, and so share a record.
_CODEC = Codec(msgspec.json.encode, lru_cache(1_024)(msgspec.json.Decoder(PostCounts).decode), lambda _: 16)


class PostCounter:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds) -> None:
        self._store = store
        self.records = Records[int, PostCounts](tiers, "counts", int, _CODEC, self.counts)
        self.likes, self.replies, self.reposts = (
            Members(store, bounds, _KIND, name, self._invalidate) for name in ("likes", "replies", "reposts")
        )

    async def apply_likes(self, likes: Iterable[Like]) -> None:
        await self.likes.apply(Change(str(like.post_id), like.user, like.stamp, like.removed) for like in likes)

    async def apply_links(self, links: Iterable[Link]) -> None:
        replies: list[Change] = []
        reposts: list[Change] = []
        for (post_id, author), target, is_repost, stamp, removed in links:
            (reposts if is_repost else replies).append(Change(str(target), f"{post_id}/{author}", stamp, removed))
        await together(self.replies.apply(replies), self.reposts.apply(reposts))

    async def counts(self, ids: Collection[int]) -> dict[int, PostCounts]:
        sizes = await all_sizes(self._store, _KIND, [str(post_id) for post_id in ids])
        return dict.fromkeys(ids, PostCounts()) | {int(post): PostCounts(**by_name) for post, by_name in sizes.items()}

    async def _invalidate(self, subjects: Collection[str]) -> None:
        await self.records.invalidate([int(subject) for subject in subjects])

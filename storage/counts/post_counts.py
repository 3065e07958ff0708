"""Exact counts of each post's reactions, replies and reposts."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache

import msgspec
from msgspec import Struct

from feedloom.runtime.concurrency import together
from feedloom.schemas.bounds import Bounds
from feedloom.storage.cache.codecs import Codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.counts.members import Change, Members
from feedloom.storage.counts.shards import all_sizes
from feedloom.storage.facts.post_cells import Link
from feedloom.storage.facts.reactions.cells import Reaction
from feedloom.storage.store import Store
from feedloom_client.names import BOOKMARK, LIKE
from feedloom_client.views import PostCounts

_KIND = "p"
_REACTIONS = "reactions"


class ReadyCounts(Struct, gc=False):
    counts: PostCounts
    reactions: dict[str, int]
    json: bytes = b""
    """Both fields, as they stand inside a post."""

    def __post_init__(self) -> None:
        self.json = b',"counts":%b,"reactions":%b' % tuple(map(msgspec.json.encode, (self.counts, self.reactions)))


NO_COUNTS = ReadyCounts(PostCounts(), {})

# Most posts have the same few counts, and so share a record.
_CODEC = Codec(
    lambda ready: b"{%b}" % ready.json[1:],
    lru_cache(1_024)(msgspec.json.Decoder(ReadyCounts).decode),
    lambda encoded: 16 if encoded[1:-1] == NO_COUNTS.json[1:] else 300 + 4 * len(encoded),
)


class PostCounter:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds) -> None:
        self._store = store
        self.records = Records[int, ReadyCounts](tiers, "counts", int, _CODEC, self.load_uncached)
        self.likes, self.replies, self.reposts = (
            Members(store, bounds, _KIND, name, self._invalidate) for name in ("likes", "replies", "reposts")
        )
        self.reactions = Members(store, bounds, _KIND, _REACTIONS, self._invalidate, by_kind=True)
        """Those that are neither likes nor bookmarks."""

    async def apply_reactions(self, reactions: Iterable[Reaction]) -> None:
        likes, others = [], []
        for user, post_id, kind, removed, stamp in reactions:
            if kind == LIKE:
                likes.append(Change(str(post_id), user, stamp, removed))
            elif kind != BOOKMARK:
                others.append(Change(f"{post_id}/{kind}", user, stamp, removed))
        await together(self.likes.apply(likes), self.reactions.apply(others))

    async def apply_links(self, links: Iterable[Link]) -> None:
        replies: list[Change] = []
        reposts: list[Change] = []
        for (post_id, author), target, is_repost, stamp, removed in links:
            (reposts if is_repost else replies).append(Change(str(target), f"{post_id}/{author}", stamp, removed))
        await together(self.replies.apply(replies), self.reposts.apply(reposts))

    async def load_uncached(self, ids: Collection[int]) -> dict[int, ReadyCounts]:
        sizes = await all_sizes(self._store, _KIND, [str(post_id) for post_id in ids])
        return dict.fromkeys(ids, NO_COUNTS) | {int(post): _ready(by_name) for post, by_name in sizes.items()}

    async def _invalidate(self, subjects: Collection[str]) -> None:
        await self.records.invalidate({int(subject.partition("/")[0]) for subject in subjects})


def _ready(sizes: Counter[str]) -> ReadyCounts:
    kinds = {name.partition(":")[2]: size for name, size in sizes.items() if size and name.startswith(_REACTIONS)}
    return ReadyCounts(PostCounts(sizes["likes"], sizes["replies"], sizes["reposts"]), kinds)

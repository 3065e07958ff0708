"""The replies to each post, and its reposts. A row may be left by a create that lost, so a page checks each post."""

from collections.abc import Collection, Mapping

from feedloom.runtime.concurrency import together
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.tables import REPLIES, REPOSTS, Table
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.damage import Decoding
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.store import Cell, Store, Write


class Responses:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds) -> None:
        self._store, self._at_once = store, bounds.oldest_replies
        self.oldest = Records[int, list[Entry]](tiers, "replies", int, json_codec(list[Entry]), self.oldest_replies)

    async def add(self, posts: Collection[StoredPost]) -> None:
        replies = [Write([post.reply_to], post.id, post.author.encode(), 0) for post in posts if post.reply_to]
        reposts = [Write([post.repost_of], post.id, post.author.encode(), 0) for post in posts if post.repost_of]
        await together(self._store.write(REPLIES, replies), self._store.write(REPOSTS, reposts))
        if replies:
            await self.oldest.invalidate({post.reply_to for post in posts if post.reply_to})

    async def newest(self, table: Table[int, int], post_id: int, count: int, before: int | None) -> list[Entry]:
        """From `REPLIES` or `REPOSTS`."""
        return _entries(table, post_id, await self._store.slice(table, [post_id], count, before))

    async def oldest_replies(self, parents: Collection[int], after: int | None = None) -> dict[int, list[Entry]]:
        """Of each parent, as many as `Bounds.oldest_replies`, and fewer only at the end."""
        found = await self._store.slice_reversed(REPLIES, parents, self._at_once, after)
        return {parent: _entries(REPLIES, parent, found) for parent in parents}


def _entries(table: Table[int, int], post_id: int, found: Mapping[int, list[Cell[int]]]) -> list[Entry]:
    with Decoding(table, post_id):
        return [Entry(cell.position, cell.value.decode()) for cell in found.get(post_id, ())]

"""A post whose id this process has just minted. It needs no read first, and is left in the cache for its readers."""

from typing import Self

from feedloom.schemas.events import PostCreated
from feedloom.storage.cache.interface import FinishFill
from feedloom.storage.counts.post_counts import NO_COUNTS
from feedloom.storage.facts.post_cells import as_stored
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.repositories import Repositories


class NewPostWriter:
    def __init__(self, data: Repositories, finish_fill: FinishFill) -> None:
        self._data, self._finish_fill = data, finish_fill

    @classmethod
    async def begin(cls, data: Repositories, post_id: int) -> Self:
        """Call it before anyone else can learn the id. Any change to the post, even a deletion, then ends the fill."""
        keys = [data.posts.records.key(post_id), data.post_counts.records.key(post_id)]
        return cls(data, await data.cache.begin_fill(keys))

    async def write(self, event: PostCreated) -> None:
        data, post = self._data, ReadyPost.of(as_stored(event))
        entries = await data.posts.add(event)
        self._finish_fill(
            data.posts.records.encoded({post.id: post}) | data.post_counts.records.encoded({post.id: NO_COUNTS})
        )
        await data.outboxes.note_added(entries)
        if post.reply_to or post.repost_of:
            await data.reactions.apply_links(await data.posts.links([post.id]))

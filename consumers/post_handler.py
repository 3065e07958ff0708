"""The `posts` topic: store each post, count it under what it answers or reposts, then fan it out."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from feedloom.consumers.fan_out import FanOut, LongFanOut
from feedloom.consumers.handler import Outcome, Remainder
from feedloom.schemas.events import PostCreated, PostDeleted, PostEvent
from feedloom.storage.concurrency import together
from feedloom.storage.entries import Entry
from feedloom.storage.post_cells import Link
from feedloom.storage.repositories import Repositories


class PostHandler:
    batch_size = 256

    def __init__(self, data: Repositories, celebrity_threshold: int) -> None:
        self._data, self._fan_out = data, FanOut(data, celebrity_threshold)

    async def handle(self, events: Sequence[PostEvent]) -> Outcome:
        # The outbox comes before the leases: an activation that the fan-out misses will then find the post there.
        refused, settled_links = await self._data.posts.apply(events)
        accepted = {index: event for index, event in enumerate(events) if index not in refused}
        _, remainders = await together(self._settle(accepted.values(), settled_links), self._deliver(accepted))
        return Outcome(refused, remainders or [])

    async def erase(self, posts: Collection[Entry]) -> None:
        await self._data.posts.erase(posts)
        await self._count(await self._data.posts.links({post.post_id for post in posts}))

    async def _settle(self, events: Collection[PostEvent], settled_links: Mapping[int, list[Link]]) -> None:
        if gone := await self._data.users.deleted_among({event.author for event in events}):
            await self.erase({Entry(event.post_id, event.author) for event in events if event.author in gone})
        ids = {event.post_id for event in events if isinstance(event, PostCreated | PostDeleted)}
        links = await self._data.posts.links(ids - settled_links.keys())
        await self._count([*links, *(link for post_id in ids for link in settled_links.get(post_id, ()))])

    async def _count(self, links: Collection[Link]) -> None:
        if links:
            await together(self._data.reactions.apply_links(links), self._data.post_counts.apply_links(links))

    async def _deliver(self, events: dict[int, PostEvent]) -> list[Remainder]:
        indexes: dict[str, list[int]] = defaultdict(list)
        for index, event in events.items():
            if isinstance(event, PostCreated):
                indexes[event.author].append(index)
        posts = {author: [events[index].post_id for index in created] for author, created in indexes.items()}
        return [
            Remainder(indexes[author], LongFanOut(self._fan_out, author, posts[author]).finish)
            for author in await self._fan_out.begin(posts)
        ]

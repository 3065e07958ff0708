"""The `posts` topic: store each post, then fan it out."""

from collections import defaultdict
from collections.abc import Sequence

from feedloom.consumers.fan_out import FanOut, LongFanOut
from feedloom.consumers.handler import Outcome, Remainder
from feedloom.schemas.events import PostCreated, PostEvent
from feedloom.storage.repositories import Repositories


class PostHandler:
    batch_size = 64

    def __init__(self, data: Repositories, celebrity_threshold: int) -> None:
        self._data, self._fan_out = data, FanOut(data, celebrity_threshold)

    async def handle(self, events: Sequence[PostEvent]) -> Outcome:
        # The outbox comes before the leases: an activation that the fan-out misses will then find the post there.
        outcome = Outcome(await self._data.posts.apply(events))
        indexes: dict[str, list[int]] = defaultdict(list)
        for index, event in enumerate(events):
            if isinstance(event, PostCreated) and index not in outcome.refused:
                indexes[event.author].append(index)
        posts = {author: [events[index].post_id for index in created] for author, created in indexes.items()}
        for author in await self._fan_out.begin(posts):
            outcome.remainders.append(
                Remainder(indexes[author], LongFanOut(self._fan_out, author, posts[author]).finish)
            )
        return outcome

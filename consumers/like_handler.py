"""The `reactions` topic: each like is kept under its user, and counted under its post."""

from collections.abc import Sequence

from feedloom.consumers.handler import Outcome
from feedloom.schemas.events import LikeEvent
from feedloom.storage.concurrency import together
from feedloom.storage.reactions import Like
from feedloom.storage.repositories import Repositories


class LikeHandler:
    batch_size = 2_000

    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def handle(self, events: Sequence[LikeEvent]) -> Outcome:
        likes = [Like.of(event) for event in events]
        await self.apply(likes)
        if gone := await self._data.users.deleted_among({like.user for like in likes}):
            await self.apply([Like(like.user, like.post_id) for like in likes if like.user in gone])
        return Outcome()

    async def apply(self, likes: Sequence[Like]) -> None:
        await together(self._data.reactions.apply_likes(likes), self._data.post_counts.apply_likes(likes))

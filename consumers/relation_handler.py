"""The `relations` topic: each follow is kept under its follower, and counted under its target."""

from collections import defaultdict
from collections.abc import Sequence

from feedloom.consumers.handler import Outcome
from feedloom.schemas.events import FollowRemoved, RelationEvent
from feedloom.storage.concurrency import together
from feedloom.storage.members import Membership
from feedloom.storage.repositories import Repositories


class RelationHandler:
    batch_size = 2_000

    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def handle(self, events: Sequence[RelationEvent]) -> Outcome:
        changes: dict[str, dict[str, Membership]] = defaultdict(dict)
        for event in events:
            change, followers = Membership(event.stamp, isinstance(event, FollowRemoved)), changes[event.target]
            followers[event.user] = max(change, followers.get(event.user, change))
        await together(self._data.follows.apply(events), self._data.followers.apply(changes))
        return Outcome()

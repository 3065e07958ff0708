"""The `work` topic: erases a deleted user's rows, a bounded number in each step.

A step publishes its successor before it is acknowledged, so a crash only repeats it, and `lag` stays above 0 until
the last one. Rows that are written meanwhile are erased by their own handler, which looks for the user's marker.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from feedloom.consumers.handler import Outcome
from feedloom.consumers.like_handler import LikeHandler
from feedloom.consumers.post_handler import PostHandler
from feedloom.consumers.relation_handler import RelationHandler
from feedloom.schemas.events import ErasureStage, ErasureStep
from feedloom.schemas.tables import OUTBOX, STRAY_EDITS, Table
from feedloom.storage.concurrency import first
from feedloom.storage.reactions import Like
from feedloom.storage.relations import Kind, Relation
from feedloom.storage.repositories import Repositories
from feedloom.streams.log import Log, message_for


class _Place(NamedTuple):
    """A row, in whichever of these its table is ordered by."""

    number: int = 0
    text: str = ""


_Stage = Callable[[str, _Place, int], Awaitable[list[_Place]]]
"""Erases up to so many of a user's rows after a place, and returns theirs. Removed rows count: a crash may have
come between removing one and counting it."""


class ErasureHandler:
    batch_size = 1

    def __init__(
        self, data: Repositories, log: Log, posts: PostHandler, likes: LikeHandler, relations: RelationHandler
    ) -> None:
        self._data, self._log = data, log
        self._posts, self._likes, self._relations = posts, likes, relations
        self._stages: dict[ErasureStage, _Stage] = {
            "posts": partial(self._erase_posts, OUTBOX),
            "edits": partial(self._erase_posts, STRAY_EDITS),
            "likes": self._erase_likes,
            "relations": self._erase_relations,
            "followers": self._erase_followers,
        }

    async def handle(self, events: Sequence[ErasureStep]) -> Outcome:
        for step in events:
            # A step without a marker was left by a dropped keyspace of this name. The deletion will come again.
            if await self._data.users.deleted_among([step.user]) and not await self._data.erasure_marks.has(step):
                if successor := await self._take(step):
                    await self._log.publish([message_for(successor)])
                await self._data.erasure_marks.add(step, successor)
        return Outcome()

    async def _take(self, step: ErasureStep) -> ErasureStep | None:
        stages = list(self._stages)
        after, budget = _Place(step.after_number, step.after_text), self._data.bounds.erased_per_step
        for stage in stages[stages.index(step.stage) :]:
            erased = await self._stages[stage](step.user, after, budget)
            if len(erased) == budget:
                return replace(step, stage=stage, after_number=erased[-1].number, after_text=erased[-1].text)
            after, budget = _Place(), budget - len(erased)
        return None

    async def _erase_posts(self, table: Table[str, int], user: str, after: _Place, most: int) -> list[_Place]:
        posts = await first(most, self._data.posts.walk_written(table, user, most, after.number or None))
        await self._posts.erase(posts)
        return [_Place(post.post_id) for post in posts]

    async def _erase_likes(self, user: str, after: _Place, most: int) -> list[_Place]:
        ids = await first(most, self._data.reactions.walk_liked(user, most, after.number))
        await self._likes.apply([Like(user, post_id) for post_id in ids])
        return [_Place(post_id) for post_id in ids]

    async def _erase_relations(self, user: str, after: _Place, most: int) -> list[_Place]:
        rows = await first(most, self._data.relations.walk_erasures(user, most, after.text))
        await self._relations.erase([erasure for _, erasure in rows])
        return [_Place(text=position) for position, _ in rows]

    async def _erase_followers(self, user: str, after: _Place, most: int) -> list[_Place]:
        places = [_Place(*place) for place, _ in await first(most, self._data.followers.walk(user, most, after))]
        await self._relations.erase([Relation(Kind.FOLLOW, place.text, user) for place in places])
        return places

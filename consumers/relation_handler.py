"""The `relations` topic: each is kept under its user, and a follow is also counted under its target."""

from collections.abc import Iterable, Sequence

from feedloom.consumers.handler import Outcome
from feedloom.schemas.events import RelationEvent
from feedloom.storage.concurrency import together
from feedloom.storage.members import Change
from feedloom.storage.relations import Kind, Relation
from feedloom.storage.repositories import Repositories


class RelationHandler:
    batch_size = 2_000

    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def handle(self, events: Sequence[RelationEvent]) -> Outcome:
        relations = [Relation.of(event) for event in events]
        await together(self._data.relations.apply(relations), self._count(relations))
        if gone := await self._data.users.deleted_among({user for e in events for user in (e.user, e.target)}):
            await self.erase([Relation(r.kind, r.user, r.target) for r in relations if gone & {r.user, r.target}])
        return Outcome()

    async def erase(self, erasures: Sequence[Relation]) -> None:
        # Counted last: a repeated step finds a user's followers only in shards that still count some.
        await self._data.relations.apply(erasures)
        await self._count(erasures)

    async def _count(self, relations: Iterable[Relation]) -> None:
        follows = (relation for relation in relations if relation.kind is Kind.FOLLOW)
        await self._data.followers.apply(Change(f.target, f.user, f.stamp, f.removed) for f in follows)

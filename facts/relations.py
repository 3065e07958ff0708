"""A follow, a block or a mute is kept under its user. A follow is counted, and a request listed, under its target."""

from collections.abc import AsyncIterator, Container, Iterable, Mapping, Sequence

import msgspec

from feedloom.facts.interface import ErasureStage, FactKind, Place
from feedloom.facts.outcome import Outcome
from feedloom.runtime.concurrency import first, together
from feedloom.schemas.events import (
    AnyRelationEvent,
    BlockAdded,
    BlockRemoved,
    Event,
    FollowAdded,
    FollowRemoved,
    FollowRequested,
    MuteAdded,
    MuteRemoved,
)
from feedloom.schemas.tables import RELATIONS
from feedloom.schemas.times import from_micros
from feedloom.storage.counts.members import Change, Members
from feedloom.storage.facts.registers import FINAL
from feedloom.storage.facts.relations import Relation, RelationKind, stored_relation

ADDED_AND_REMOVED: dict[RelationKind, tuple[type[AnyRelationEvent], type[AnyRelationEvent]]] = {
    RelationKind.FOLLOW: (FollowAdded, FollowRemoved),
    RelationKind.BLOCK: (BlockAdded, BlockRemoved),
    RelationKind.MUTE: (MuteAdded, MuteRemoved),
}


class RelationFacts(FactKind[AnyRelationEvent]):
    events = AnyRelationEvent

    async def write(self, event: AnyRelationEvent) -> None:
        await self._write([Relation.of(event)])

    async def apply(self, events: Sequence[AnyRelationEvent]) -> Outcome:
        relations = [Relation.of(event) for event in events]
        await together(self._write(relations), self._count(relations))
        if deleted := await self._data.users.deleted_among({user for e in events for user in (e.user, e.target)}):
            await self._erase([Relation(r.kind, r.user, r.target) for r in relations if deleted & {r.user, r.target}])
        return Outcome()

    async def stamp(self, event: AnyRelationEvent) -> int | None:
        return await self._data.relations.stamp(Relation.of(event).kind, event.user, event.target)

    def erasure_stages(self) -> Mapping[str, ErasureStage]:
        return {
            "relations": self._erase_some_relations,
            "followers": self._erase_some_followers,
            "requests": self._erase_some_requests,
        }

    async def export(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        async for user, cell in self._data.store.scan(RELATIONS):
            relation = stored_relation(user, cell)
            if relation and cell.stamp != FINAL and user not in deleted_users and relation.target not in deleted_users:
                yield _event_of(relation)

    async def export_user(self, user: str) -> AsyncIterator[Event]:
        for kind in RelationKind:
            async for relation in self._data.relations.walk(kind, user, self._data.bounds.cells_per_page):
                if not relation.removed:
                    yield _event_of(relation)

    def counts(self) -> Sequence[Members]:
        return [self._data.followers]

    async def _write(self, relations: Sequence[Relation]) -> None:
        await self._data.relations.apply(relations)
        await self._data.follow_requests.note(relations)

    async def _count(self, relations: Iterable[Relation]) -> None:
        follows = (relation for relation in relations if relation.kind is RelationKind.FOLLOW)
        await self._data.followers.apply(Change(f.target, f.user, f.stamp, not f.holds) for f in follows)

    async def _erase(self, erasures: Sequence[Relation]) -> None:
        # Counted last: a repeated step finds a user's followers only in shards that still count some.
        await self._write(erasures)
        await self._count(erasures)

    async def _erase_some_relations(self, user: str, after: Place, most: int) -> list[Place]:
        rows = await first(most, self._data.relations.walk_erasures(user, most, after.text))
        await self._erase([erasure for _, erasure in rows])
        return [Place(text=position) for position, _ in rows]

    async def _erase_some_followers(self, user: str, after: Place, most: int) -> list[Place]:
        places = [Place(*place) for place, _ in await first(most, self._data.followers.walk(user, most, after))]
        await self._erase([Relation(RelationKind.FOLLOW, place.text, user) for place in places])
        return places

    async def _erase_some_requests(self, user: str, after: Place, most: int) -> list[Place]:
        askers = [asker for asker, _ in await first(most, self._data.follow_requests.walk(user, most, after.text))]
        await self._erase([Relation(RelationKind.FOLLOW, asker, user) for asker in askers])
        return [Place(text=asker) for asker in askers]


def _event_of(relation: Relation) -> Event:
    has_options = relation.kind is RelationKind.FOLLOW and not relation.removed
    options = msgspec.structs.asdict(relation.follow) if has_options else {}
    kind = FollowRequested if relation.requested else ADDED_AND_REMOVED[relation.kind][relation.removed]
    return kind(v=1, at=from_micros(relation.stamp), user=relation.user, target=relation.target, **options)

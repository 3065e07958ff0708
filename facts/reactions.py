"""A reaction is kept and listed under its user. Unless it is a bookmark, it is counted and listed under its post."""

from collections.abc import AsyncIterator, Container, Mapping, Sequence

from feedloom.facts.interface import ErasureStage, FactKind, Place
from feedloom.facts.outcome import Outcome
from feedloom.runtime.concurrency import first, together
from feedloom.schemas.events import AnyReactionEvent, Event, reaction_event
from feedloom.schemas.tables import REACTIONS
from feedloom.schemas.times import from_micros
from feedloom.storage.counts.members import Members
from feedloom.storage.facts.reactions.cells import LIKES, OTHER_KINDS, Reaction, register_position, stored_reaction
from feedloom.storage.facts.registers import FINAL
from feedloom_client.names import LIKE


class ReactionFacts(FactKind[AnyReactionEvent]):
    events = AnyReactionEvent

    async def write(self, event: AnyReactionEvent) -> None:
        await self._data.reactions.apply([Reaction.of(event)])

    async def apply(self, events: Sequence[AnyReactionEvent]) -> Outcome:
        reactions = [Reaction.of(event) for event in events]
        await self._write_and_count(reactions)
        if deleted := await self._data.users.deleted_among({reaction.user for reaction in reactions}):
            await self._erase([reaction for reaction in reactions if reaction.user in deleted])
        return Outcome()

    async def stamp(self, event: AnyReactionEvent) -> int | None:
        return await self._data.reactions.stamp(event.user, int(event.post), event.kind)

    def erasure_stages(self) -> Mapping[str, ErasureStage]:
        return {"likes": self._erase_some_likes, "reactions": self._erase_some_others}

    async def export(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        async for user, cell in self._data.store.scan(REACTIONS):
            if (reaction := stored_reaction(user, cell)) and cell.stamp != FINAL and user not in deleted_users:
                yield _event_of(reaction)

    async def export_user(self, user: str) -> AsyncIterator[Event]:
        for prefix in (LIKES, OTHER_KINDS):
            async for reaction in self._data.reactions.walk(prefix, user, self._data.bounds.cells_per_page):
                if not reaction.removed:
                    yield _event_of(reaction)

    def counts(self) -> Sequence[Members]:
        return [self._data.post_counts.likes, self._data.post_counts.reactions]

    async def _write_and_count(self, reactions: Sequence[Reaction]) -> None:
        await together(self._data.reactions.apply(reactions), self._data.post_counts.apply_reactions(reactions))

    async def _erase(self, reactions: Sequence[Reaction]) -> None:
        await self._write_and_count([Reaction(each.user, each.post_id, each.kind) for each in reactions])

    async def _erase_some_likes(self, user: str, after: Place, most: int) -> list[Place]:
        start = register_position(after.number, LIKE) if after.number else ""
        await self._erase(likes := await first(most, self._data.reactions.walk(LIKES, user, most, start)))
        return [Place(like.post_id) for like in likes]

    async def _erase_some_others(self, user: str, after: Place, most: int) -> list[Place]:
        await self._erase(others := await first(most, self._data.reactions.walk(OTHER_KINDS, user, most, after.text)))
        return [Place(text=register_position(each.post_id, each.kind)) for each in others]


def _event_of(reaction: Reaction) -> Event:
    user, post_id, kind, removed, stamp = reaction
    return reaction_event(kind, removed=removed, at=from_micros(stamp), user=user, post=str(post_id))

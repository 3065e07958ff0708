"""A list's members are kept under its owner. Nothing follows from them, since a list's page is pulled."""

from collections.abc import AsyncIterator, Container, Mapping, Sequence

from feedloom.facts.interface import ErasureStage, FactKind, Place
from feedloom.facts.outcome import Outcome
from feedloom.runtime.concurrency import first
from feedloom.schemas.events import AnyListEvent, Event, ListAdded, ListRemoved
from feedloom.schemas.tables import LISTS
from feedloom.schemas.times import from_micros
from feedloom.storage.facts.lists import ListMember, list_name
from feedloom.storage.facts.registers import FINAL


class ListFacts(FactKind[AnyListEvent]):
    events = AnyListEvent

    async def write(self, event: AnyListEvent) -> None:
        await self._data.lists.apply([ListMember.of(event)])

    async def apply(self, events: Sequence[AnyListEvent]) -> Outcome:
        await self._data.lists.apply(members := [ListMember.of(event) for event in events])
        if deleted := await self._data.users.deleted_among({user for e in events for user in (e.user, e.target)}):
            await self._erase([each for each in members if deleted & {each.user, each.target}])
        return Outcome()

    async def stamp(self, event: AnyListEvent) -> int | None:
        return await self._data.lists.stamp(ListMember.of(event))

    def erasure_stages(self) -> Mapping[str, ErasureStage]:
        return {"lists": self._erase_some_own, "listings": self._erase_some_from_others}

    async def export(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        async for user, cell in self._data.store.scan(LISTS):
            member = ListMember.stored(user, cell)
            if cell.stamp != FINAL and user not in deleted_users and member.target not in deleted_users:
                yield _event_of(member)

    async def export_user(self, user: str) -> AsyncIterator[Event]:
        async for member in self._data.lists.walk(user, self._data.bounds.cells_per_page):
            if not member.removed:
                yield _event_of(member)

    async def _erase(self, members: Sequence[ListMember]) -> None:
        await self._data.lists.apply([ListMember(each.user, each.list_id, each.target) for each in members])

    async def _erase_some_own(self, user: str, after: Place, most: int) -> list[Place]:
        await self._erase(rows := await first(most, self._data.lists.walk(user, most, after.text)))
        return [Place(text=each.position) for each in rows]

    async def _erase_some_from_others(self, user: str, after: Place, most: int) -> list[Place]:
        await self._erase(rows := await first(most, self._data.lists.walk_listings_of(user, most, after.text)))
        return [Place(text=list_name(each.user, each.list_id)) for each in rows]


def _event_of(member: ListMember) -> Event:
    user, list_id, target, removed, stamp = member
    return (ListRemoved if removed else ListAdded)(v=1, at=from_micros(stamp), user=user, list=list_id, target=target)

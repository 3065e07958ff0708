"""A group's name, `extra` and access. They are the application's, so no user's erasure or export has them."""

from collections.abc import AsyncIterator, Container, Mapping, Sequence

from feedloom.facts.field_events import edit_events
from feedloom.facts.interface import ErasureStage, FactKind
from feedloom.facts.outcome import Outcome
from feedloom.schemas.events import GROUP_FIELDS, Event, GroupUpdated
from feedloom.schemas.tables import GROUPS
from feedloom.storage.damage import Decoding
from feedloom.storage.store import scan_partitions


class GroupFacts(FactKind[GroupUpdated]):
    events = GroupUpdated

    async def write(self, event: GroupUpdated) -> None:
        await self._data.groups.apply([event])

    async def apply(self, events: Sequence[GroupUpdated]) -> Outcome:
        await self._data.groups.apply(events)
        return Outcome()

    async def stamp(self, event: GroupUpdated) -> int | None:
        return await self._data.groups.stamp(event.group)

    def erasure_stages(self) -> Mapping[str, ErasureStage]:
        return {}

    async def export(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        async for group, cells in scan_partitions(self._data.store, GROUPS):
            with Decoding(GROUPS, group):
                events = list(
                    edit_events({cell.position: cell for cell in cells}, GROUP_FIELDS, GroupUpdated, group=group)
                )
            for event in events:
                yield event

    async def export_user(self, user: str) -> AsyncIterator[Event]:
        for event in list[Event]():
            yield event

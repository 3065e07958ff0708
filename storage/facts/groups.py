"""Each group's name, `extra` and access."""

from collections.abc import Collection, Iterator, Sequence

import msgspec
from msgspec import Raw, Struct

from feedloom.schemas.events import GROUP_FIELDS, GroupUpdated
from feedloom.schemas.tables import GROUPS
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.registers import given_registers, payload
from feedloom.storage.store import Cell, Store, Write
from feedloom_client.views import GroupAccess

_NO_EXTRA = Raw(b"{}")


class StoredGroup(Struct, omit_defaults=True, gc=False):
    name: str | None = None
    extra: Raw = _NO_EXTRA
    access: GroupAccess = "closed"


class Groups:
    def __init__(self, store: Store, tiers: Tiers) -> None:
        self._store = store
        self.records = Records[str, StoredGroup](tiers, "group", str, json_codec(StoredGroup), self._load_uncached)

    async def apply(self, events: Sequence[GroupUpdated]) -> None:
        await self._store.write(GROUPS, (write for event in events for write in group_writes(event)))
        await self.records.invalidate({event.group for event in events})

    async def get(self, group: str) -> StoredGroup:
        """Groups need no setting up, so an unknown one is closed and has no name."""
        return (await self.records.load([group]))[group]

    async def stamp(self, group: str) -> int | None:
        """That of the latest change."""
        return max((cell.stamp for cell in (await self._store.get(GROUPS, [group])).get(group, [])), default=None)

    async def _load_uncached(self, groups: Collection[str]) -> dict[str, StoredGroup]:
        found = await self._store.get(GROUPS, groups)
        return {group: _assemble(group, found.get(group, [])) for group in groups}


def group_writes(event: GroupUpdated) -> Iterator[Write[str, str]]:
    for field, register in given_registers(event, GROUP_FIELDS).items():
        yield Write([event.group], field, register, event.stamp)


def _assemble(group: str, cells: list[Cell[str]]) -> StoredGroup:
    fields = {cell.position: Raw(payload(cell.value)) for cell in cells}
    with Decoding(GROUPS, group):
        return msgspec.json.decode(msgspec.json.encode(fields), type=StoredGroup)

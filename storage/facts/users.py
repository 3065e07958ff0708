"""Profiles, suspensions and the marker of a deleted user."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, assert_never

import msgspec
from msgspec import Raw, Struct

from feedloom.schemas.events import (
    PROFILE_FIELDS,
    AnyUserEvent,
    UserDeleted,
    UserSuspended,
    UserUnsuspended,
    UserUpdated,
)
from feedloom.schemas.tables import USERS
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.registers import FINAL, PRESENT, REMOVED, given_registers, is_removed, payload
from feedloom.storage.store import Cell, Store, Write

_NO_EXTRA = Raw(b"{}")


class StoredUser(Struct, omit_defaults=True, gc=False):
    name: str | None = None
    avatar_url: str | None = None
    interests: Sequence[str] = ()
    extra: Raw = _NO_EXTRA
    locked: bool = False
    private: bool = False
    muted_words: Sequence[str] = ()
    suspended: bool = False
    deleted: bool = False
    json: bytes = b""
    """As a post's `author`, once a page has shown it."""
    matcher: Any = None
    """For the muted words, once a page has needed it."""


_PLAIN = json_codec(StoredUser)
_CODEC = _PLAIN._replace(weigh=lambda encoded: _PLAIN.weigh(encoded) * (3 if b'"muted_words"' in encoded else 1))
"""The matcher holds each muted word twice more."""


class Users:
    def __init__(self, store: Store, tiers: Tiers) -> None:
        self._store = store
        self.records = Records[str, StoredUser](tiers, "user", str, _CODEC, self._load_uncached)

    async def apply(self, events: Sequence[AnyUserEvent]) -> None:
        await self._store.write(USERS, (write for event in events for write in user_writes(event)))
        await self.records.invalidate({event.user for event in events})

    async def load(self, users: Collection[str]) -> dict[str, StoredUser]:
        """Users need no sign-up, so an unknown one has an empty profile."""
        return await self.records.load(users)

    async def get(self, user: str) -> StoredUser:
        return (await self.load([user]))[user]

    async def deleted_among(self, users: Collection[str]) -> set[str]:
        """Never cached. A handler asks after writing, so either it sees the marker or the erasure sees its rows."""
        return set(await self._store.get(USERS, users, ["deleted"]))

    async def stamp(self, user: str) -> int | None:
        """That of the latest change."""
        cells = (await self._store.get(USERS, [user])).get(user, [])
        return max((cell.stamp for cell in cells if cell.stamp != FINAL), default=None)

    async def _load_uncached(self, users: Collection[str]) -> dict[str, StoredUser]:
        found = await self._store.get(USERS, users)
        return {user: _assemble(user, found[user]) if user in found else StoredUser() for user in users}


def user_writes(event: AnyUserEvent) -> Iterator[Write[str, str]]:
    stamp = event.stamp
    match event:
        case UserUpdated():
            registers = given_registers(event, PROFILE_FIELDS)
        case UserSuspended():
            registers = {"standing": REMOVED}
        case UserUnsuspended():
            registers = {"standing": PRESENT}
        case UserDeleted():
            registers, stamp = dict.fromkeys(("deleted", *PROFILE_FIELDS), REMOVED), FINAL
        case _:
            assert_never(event)
    for field, register in registers.items():
        yield Write([event.user], field, register, stamp)


def _assemble(user: str, cells: list[Cell[str]]) -> StoredUser:
    registers = {cell.position: cell.value for cell in cells}
    if any(cell.stamp == FINAL for cell in cells):
        return StoredUser(deleted=True)
    with Decoding(USERS, user):
        profile = {name: msgspec.json.decode(payload(registers[name])) for name in PROFILE_FIELDS if name in registers}
    if "extra" in profile:  # kept as JSON, since decoded it may take 25 times the memory
        profile["extra"] = Raw(payload(registers["extra"]))
    return StoredUser(**profile, suspended=is_removed(registers.get("standing", PRESENT)))

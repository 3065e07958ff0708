"""Sets with exact sizes, such as a user's followers, that any number of processes may change at once.

A shard's members and its header change together, by compare-and-set on the header. Its size is then copied to
`counts`, stamped with the header's version, so that a late copy never replaces a newer one.
"""

import asyncio
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Collection, Iterable, Mapping
from typing import NamedTuple
from weakref import WeakValueDictionary

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.tables import COUNTS, MEMBERS
from feedloom.storage.concurrency import bounded_map, chunks
from feedloom.storage.store import Store, Write, walk

_HEADER_POSITION = ""  # sorts before every member
_HEADER = struct.Struct(">qqq")  # version, live members, rows
_MEMBERSHIP = struct.Struct(">q?")
_SUBJECTS_AT_ONCE = 32
_SHARDS_AT_ONCE = 16


class Change(NamedTuple):
    subject: str
    member: str
    stamp: int
    removed: bool


class Membership(NamedTuple):
    """The greater one wins: the later, and in a tie the removal."""

    stamp: int
    removed: bool


Changes = Mapping[str, Membership]


class _Batch(NamedTuple):
    empty_shards: set[str]
    """Only a guess by the time it is used, which the compare-and-set checks."""
    sizes: dict[str, Write[str, str]]


class Members:
    def __init__(self, store: Store, bounds: Bounds, subject_kind: str, name: str) -> None:
        self._store, self._bounds, self._kind, self._name = store, bounds, subject_kind, name
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def apply(self, changes: Iterable[Change]) -> None:
        changes_by_subject: dict[str, dict[str, Membership]] = defaultdict(dict)
        for subject, member, stamp, removed in changes:
            membership, members = Membership(stamp, removed), changes_by_subject[subject]
            members[member] = max(membership, members.get(member, membership))

        # One bulk read spares each new subject, as in an import, a read of its own.
        first_shards = {self._shard_key(subject, 0) for subject in changes_by_subject}
        batch = _Batch(first_shards - (await self._store.get(MEMBERS, first_shards, [_HEADER_POSITION])).keys(), {})

        async def apply_one(subject: str) -> None:
            # Taking turns only spares this process its own conflicts.
            async with self._turns.setdefault(subject, asyncio.Lock()):
                await self._apply_to_subject(subject, changes_by_subject[subject], batch)

        await bounded_map(apply_one, changes_by_subject, _SUBJECTS_AT_ONCE)
        # Written even when nothing changed: an earlier attempt may have died just before this step.
        await self._store.write(COUNTS, batch.sizes.values())

    async def sizes(self, subjects: Collection[str]) -> dict[str, int]:
        return {subject: sum(shards.values()) for subject, shards in (await self._shard_sizes(subjects)).items()}

    async def walk(
        self, subject: str, page: int, after: tuple[int, str] = (0, "")
    ) -> AsyncGenerator[tuple[tuple[int, str], bool], None]:
        """Each (shard, member) in order, and whether it is still a member."""
        for shard, size in sorted((await self._shard_sizes([subject]))[subject].items()):
            if size and shard >= after[0]:
                start = after[1] if shard == after[0] else _HEADER_POSITION
                async for cell in walk(self._store, MEMBERS, self._shard_key(subject, shard), page, start):
                    yield (shard, cell.position), not _membership(cell.value).removed

    async def _apply_to_subject(self, subject: str, changes: Changes, batch: _Batch) -> None:
        overflow: dict[int, list[str]] = defaultdict(list)

        async def apply_to_shard(shard: int, members: Collection[str]) -> None:
            for chunk in chunks(members, self._bounds.members_per_write):
                for member in await self._merge(subject, shard, {member: changes[member] for member in chunk}, batch):
                    overflow[1 + zlib.crc32(member.encode()) % self._bounds.overflow_shards].append(member)

        await apply_to_shard(0, changes)
        await bounded_map(lambda item: apply_to_shard(*item), overflow.items(), _SHARDS_AT_ONCE)

    async def _merge(self, subject: str, shard: int, changes: Changes, batch: _Batch) -> list[str]:
        """Returns the members that do not fit, which only happens in shard 0."""
        key = self._shard_key(subject, shard)
        while True:
            if key in batch.empty_shards:
                batch.empty_shards.remove(key)
                cells = []
            else:
                cells = (await self._store.get(MEMBERS, [key], [_HEADER_POSITION, *changes])).get(key, [])
            stored = {cell.position: cell.value for cell in cells}
            header = stored.get(_HEADER_POSITION)
            version, live, rows = _HEADER.unpack(header) if header else (0, 0, 0)
            newer, overflow = {}, []
            for member, change in changes.items():
                if member in stored:
                    if change <= (before := _membership(stored[member])):
                        continue
                    live -= not before.removed
                elif shard == 0 and rows >= self._bounds.first_shard_rows:
                    overflow.append(member)
                    continue
                else:
                    rows += 1
                live += not change.removed
                newer[member] = _MEMBERSHIP.pack(*change)
            if newer:
                version += 1
                newer[_HEADER_POSITION] = _HEADER.pack(version, live, rows)
                if not await self._store.compare_and_set(MEMBERS, key, _HEADER_POSITION, header, newer):
                    continue
            batch.sizes[key] = Write([_count_key(self._kind, subject)], f"{self._name}/{shard}", b"%d" % live, version)
            return overflow

    async def _shard_sizes(self, subjects: Collection[str]) -> dict[str, dict[int, int]]:
        keys = {subject: _count_key(self._kind, subject) for subject in subjects}
        shards = 1 + self._bounds.overflow_shards
        found = await self._store.slice(COUNTS, keys.values(), shards, f"{self._name}/", f"{self._name}0")
        return {
            subject: {int(cell.position.partition("/")[2]): int(cell.value) for cell in found.get(key, [])}
            for subject, key in keys.items()
        }

    def _shard_key(self, subject: str, shard: int) -> str:
        return f"{self._kind}/{subject}/{self._name}/{shard}"


async def all_sizes(store: Store, subject_kind: str, subjects: Collection[str]) -> dict[str, Counter[str]]:
    """The sizes of each subject's sets, by name, in one read."""
    keys = {_count_key(subject_kind, subject): subject for subject in subjects}
    sizes: dict[str, Counter[str]] = {subject: Counter() for subject in subjects}
    for key, cells in (await store.get(COUNTS, keys)).items():
        for cell in cells:
            sizes[keys[key]][cell.position.partition("/")[0]] += int(cell.value)
    return sizes


def _count_key(subject_kind: str, subject: str) -> str:
    return f"{subject_kind}/{subject}"


def _membership(value: bytes) -> Membership:
    return Membership(*_MEMBERSHIP.unpack(value))

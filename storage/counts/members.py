"""Sets with exact sizes, such as a user's followers, that any number of processes may change at once.

A shard's members and its header change together, by compare-and-set on the header. Its size is then copied to
`counts`, stamped with the header's version, so that a late copy never replaces a newer one.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Mapping
from typing import NamedTuple
from weakref import WeakValueDictionary

from feedloom.runtime.concurrency import bounded_map, chunks
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.tables import MEMBERS
from feedloom.storage.counts.recount import Recount
from feedloom.storage.counts.shards import HEADER, Header, Membership, OnCounted, Shards
from feedloom.storage.store import Store, walk

_SUBJECTS_AT_ONCE = 32
_SHARDS_AT_ONCE = 16


class Change(NamedTuple):
    subject: str
    member: str
    stamp: int
    removed: bool


Changes = Mapping[str, Membership]


class _Batch(NamedTuple):
    empty_shards: set[str]
    """Only a guess by the time it is used, which the compare-and-set checks."""
    headers: dict[tuple[str, int], Header]
    wrong: Changes


class Members:
    def __init__(
        self,
        store: Store,
        bounds: Bounds,
        subject_kind: str,
        name: str,
        on_counted: OnCounted,
        *,
        by_kind: bool = False,
    ) -> None:
        self._store, self._bounds = store, bounds
        self._shards = Shards(store, bounds, subject_kind, name, on_counted, by_kind)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.recounts = Recount(self._shards)
        self.on_new_rows: Callable[[str], object] = lambda subject: None

    async def apply(self, changes: Iterable[Change], wrong: Changes | None = None) -> None:
        """`wrong` has stored memberships that a change replaces even if it is not the greater."""
        changes_by_subject: dict[str, dict[str, Membership]] = defaultdict(dict)
        for subject, member, stamp, removed in changes:
            membership, members = Membership(stamp, removed), changes_by_subject[subject]
            members[member] = max(membership, members.get(member, membership))

        if not changes_by_subject:
            return
        # One bulk read spares each new subject, as in an import, a read of its own.
        first_shards = {self._shards.key(subject, 0) for subject in changes_by_subject}
        batch = _Batch(first_shards - (await self._store.get(MEMBERS, first_shards, [HEADER])).keys(), {}, wrong or {})

        async def apply_one(subject: str) -> None:
            # Taking turns only spares this process its own conflicts.
            async with self._turns.setdefault(subject, asyncio.Lock()):
                await self._apply_to_subject(subject, changes_by_subject[subject], batch)

        await bounded_map(apply_one, changes_by_subject, _SUBJECTS_AT_ONCE)
        # Written even when nothing changed: an earlier attempt may have died just before this step.
        await self._shards.save_sizes(batch.headers)

    async def sizes(self, subjects: Collection[str]) -> dict[str, int]:
        return {subject: sum(shards.values()) for subject, shards in (await self._shards.sizes(subjects)).items()}

    async def walk(
        self, subject: str, page: int, after: tuple[int, str] = (0, "")
    ) -> AsyncGenerator[tuple[tuple[int, str], bool], None]:
        """Each (shard, member) in order, and whether it is still a member."""
        for shard, size in sorted((await self._shards.sizes([subject]))[subject].items()):
            if size and shard >= after[0]:
                start = after[1] if shard == after[0] else HEADER
                key = self._shards.key(subject, shard)
                async for cell in walk(self._store, MEMBERS, key, page, start):
                    yield (shard, cell.position), not Membership.of(key, cell.value).removed

    async def _apply_to_subject(self, subject: str, changes: Changes, batch: _Batch) -> None:
        overflow: dict[int, list[str]] = defaultdict(list)

        async def apply_to_shard(shard: int, members: Collection[str]) -> None:
            for chunk in chunks(members, self._bounds.members_per_write):
                for member in await self._merge(subject, shard, {member: changes[member] for member in chunk}, batch):
                    overflow[self._shards.overflow_of(member)].append(member)

        await apply_to_shard(0, changes)
        await bounded_map(lambda item: apply_to_shard(*item), overflow.items(), _SHARDS_AT_ONCE)

    async def _merge(self, subject: str, shard: int, changes: Changes, batch: _Batch) -> list[str]:
        """Returns the members that do not fit, which only happens in shard 0."""
        key = self._shards.key(subject, shard)
        while True:
            if key in batch.empty_shards:
                batch.empty_shards.remove(key)
                cells = []
            else:
                cells = (await self._store.get(MEMBERS, [key], [HEADER, *changes])).get(key, [])
            stored = {cell.position: cell.value for cell in cells}
            _, live, rows = header = Header.of(key, stored.get(HEADER))
            newer, overflow = {}, []
            for member, change in changes.items():
                if member in stored:
                    if change <= (before := Membership.of(key, stored[member])) and before != batch.wrong.get(member):
                        continue
                    live -= not before.removed
                elif shard == 0 and rows >= self._bounds.first_shard_rows:
                    overflow.append(member)
                    continue
                else:
                    rows += 1
                live += not change.removed
                newer[member] = change.encode()
            if newer:
                header = Header(header.version + 1, live, rows)
                newer[HEADER] = header.encode()
                if newer.keys() - stored.keys():
                    self.on_new_rows(subject)
                if not await self._store.compare_and_set(MEMBERS, key, HEADER, stored.get(HEADER), newer):
                    continue
            if newer or HEADER in stored:
                batch.headers[subject, shard] = header
            return overflow

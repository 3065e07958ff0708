"""How a set is laid out: its shards in `members`, each under a header, and their sizes in `counts`."""

import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.tables import COUNTS, MEMBERS
from feedloom.schemas.times import system_clock
from feedloom.storage.damage import Decoding
from feedloom.storage.store import Cell, Store, Write

HEADER = ""
"""Its position, which sorts before every member."""

_HEADER = struct.Struct(">qqq")
_MEMBERSHIP = struct.Struct(">q?")

OnCounted = Callable[[Collection[str]], Awaitable[None]]
"""Takes the subjects whose sizes were just written, to invalidate their cached copies."""


class Header(NamedTuple):
    version: int
    live: int
    rows: int

    @classmethod
    def of(cls, key: str, value: bytes | None) -> Self:
        """Versions begin at the time, so that a shard which was lost and written again outbids its old size."""
        with Decoding(MEMBERS, key):
            return cls(*_HEADER.unpack(value)) if value else cls(system_clock(), 0, 0)

    def encode(self) -> bytes:
        return _HEADER.pack(*self)


class Membership(NamedTuple):
    """The greater one wins: the later, and in a tie the removal."""

    stamp: int
    removed: bool

    @classmethod
    def of(cls, key: str, value: bytes) -> Self:
        with Decoding(MEMBERS, key):
            return cls(*_MEMBERSHIP.unpack(value))

    def encode(self) -> bytes:
        return _MEMBERSHIP.pack(*self)


@dataclass(frozen=True)
class Shards:
    store: Store
    bounds: Bounds
    subject_kind: str
    name: str
    on_counted: OnCounted
    by_kind: bool = False
    """Each subject is `ID/KIND`, and its size is kept with that id's other counts, as `NAME:KIND`."""

    def key(self, subject: str, shard: int) -> str:
        return f"{self.subject_kind}/{subject}/{self.name}/{shard}"

    def overflow_of(self, member: str) -> int:
        return 1 + zlib.crc32(member.encode()) % self.bounds.overflow_shards

    async def save_sizes(self, headers: Mapping[tuple[str, int], Header]) -> None:
        """By subject and shard."""
        writes = []
        for (subject, shard), header in headers.items():
            key, name = self._count_of(subject)
            writes.append(Write([key], f"{name}/{shard}", b"%d" % header.live, header.version))
        await self.store.write(COUNTS, writes)
        await self.on_counted({subject for subject, _ in headers})

    async def sizes(self, subjects: Collection[str]) -> dict[str, dict[int, int]]:
        """By subject and shard."""
        keys_by_name: dict[str, dict[str, str]] = defaultdict(dict)
        for subject in subjects:
            key, name = self._count_of(subject)
            keys_by_name[name][subject] = key
        sizes = {}
        for name, keys in keys_by_name.items():
            found = await self.store.slice(
                COUNTS, keys.values(), 1 + self.bounds.overflow_shards, f"{name}/", f"{name}0"
            )
            for subject, key in keys.items():
                sizes[subject] = {int(cell.position.partition("/")[2]): _size(key, cell) for cell in found.get(key, [])}
        return sizes

    def _count_of(self, subject: str) -> tuple[str, str]:
        """Its key in `counts`, and its name there."""
        if not self.by_kind:
            return _count_key(self.subject_kind, subject), self.name
        owner, _, kind = subject.partition("/")
        return _count_key(self.subject_kind, owner), f"{self.name}:{kind}"


async def all_sizes(store: Store, subject_kind: str, subjects: Collection[str]) -> dict[str, Counter[str]]:
    """The sizes of each subject's sets, by name, in one read. A subject that never had a member is left out."""
    keys = {_count_key(subject_kind, subject): subject for subject in subjects}
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    for key, cells in (await store.get(COUNTS, keys)).items():
        for cell in cells:
            sizes[keys[key]][cell.position.partition("/")[0]] += _size(key, cell)
    return sizes


def counted_subject(count_key: str) -> tuple[str, str]:
    """The kind and the subject."""
    kind, _, subject = count_key.partition("/")
    return kind, subject


def _size(key: str, cell: Cell[str]) -> int:
    with Decoding(COUNTS, key):
        return int(cell.value)


def _count_key(subject_kind: str, subject: str) -> str:
    return f"{subject_kind}/{subject}"

"""Which offsets a replay covers, and where an interrupted one goes on."""

import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from feedloom.schemas.tables import META
from feedloom.schemas.topics import FACT_TOPICS, Partition, Topic
from feedloom.storage.progress.offsets import Progress
from feedloom.storage.repositories import Repositories
from feedloom.storage.store import Write
from feedloom.streams.log import Extent, Log
from feedloom_client.errors import InvalidInput


@dataclass(frozen=True)
class ReplayRange:
    """The times are when the log took a record, not its `at`."""

    since_micros: int | None = None
    until_micros: int | None = None
    topics: Collection[Topic] = FACT_TOPICS
    restored: bool = False

    def __post_init__(self) -> None:
        if self.restored and (self.until_micros is not None or set(self.topics) != set(FACT_TOPICS)):
            raise InvalidInput("--restored catches up on everything, so it takes neither --until nor --topic")
        if self.since_micros is not None and self.until_micros is not None and self.since_micros >= self.until_micros:
            raise InvalidInput("--since must be before --until")


class ReplayPlan(NamedTuple):
    extents: dict[Partition, Extent]
    expired: Counter[Topic]
    """The most offsets of the range that the log no longer has."""
    place: Progress
    resumed: bool


class Bookmark:
    """Names the run of one range that is under way. Each run keeps its place under a name of its own."""

    def __init__(self, data: Repositories, namespace: str, wanted: ReplayRange) -> None:
        self._data, self._scope = data, f"replay/{namespace}"
        self._range = f"{wanted.since_micros} {wanted.until_micros} {' '.join(sorted(set(wanted.topics)))}"

    async def open(self, *, restart: bool) -> Progress:
        run, _ = await self._read()
        if restart or not run:
            await self._write(run := secrets.token_hex(8))
        generation = sum(topic.generation for topic in (await self._data.progress.own_topics()).values())
        return Progress(self._data.store, f"{self._scope}/{run}/{generation}")

    async def close(self) -> None:
        await self._write("")

    async def _read(self) -> tuple[str, int]:
        cells = (await self._data.store.get(META, [self._scope], [self._range])).get(self._scope)
        return (cells[0].value.decode(), cells[0].stamp) if cells else ("", 0)

    async def _write(self, run: str) -> None:
        _, stamp = await self._read()
        await self._data.store.write(META, [Write([self._scope], self._range, run.encode(), stamp + 1)])


async def plan_replay(wanted: ReplayRange, place: Progress, log: Log, data: Repositories) -> ReplayPlan:
    reached = await place.read()
    kept = await log.extents()
    ends = {partition: extent.end for partition, extent in kept.items()}
    if wanted.until_micros is not None:
        ends = await log.offsets_at(wanted.until_micros)

    starts = dict.fromkeys(kept, 0)
    if wanted.since_micros is not None:
        found, surely_older = (
            await log.offsets_at(wanted.since_micros),
            await data.log_checkpoints.ends_before(wanted.since_micros),
        )
        for partition, (first_kept, _) in kept.items():
            # With no older record left, those that expired may have been in the range.
            has_older = found[partition] > first_kept
            starts[partition] = found[partition] if has_older else min(first_kept, surely_older.get(partition, 0))
    if wanted.restored:
        earlier = starts if wanted.since_micros is not None else reached
        starts = reached = {partition: min(reached.get(partition, 0), earlier.get(partition, 0)) for partition in kept}

    extents: dict[Partition, Extent] = {}
    expired: Counter[Topic] = Counter()
    for topic in FACT_TOPICS:
        for partition in sorted(each for each in kept if each[0] is topic and topic in wanted.topics):
            expired[topic] += max(0, kept[partition].start - starts[partition])
            start = max(starts[partition], kept[partition].start, reached.get(partition, 0))
            extents[partition] = Extent(start, max(start, ends[partition]))
    return ReplayPlan(extents, +expired, place, resumed=bool(reached) and not wanted.restored)

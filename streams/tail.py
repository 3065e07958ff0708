"""Follows one topic, as far as the workers have applied it."""

from collections.abc import Awaitable, Callable

from feedloom.schemas.topics import Topic
from feedloom.streams.log import Log, Record
from feedloom_client.errors import Unavailable

Position = tuple[int, ...]
"""For each partition of one topic, the offset just after some record."""

_RECORDS_PER_READ = 1_000


def offset_in(position: Position, number: int) -> int:
    """A partition that was added later is at its start."""
    return position[number] if number < len(position) else 0


class Tail:
    """It reads at most `reach` records back, so it skips some at its start, or after falling far behind."""

    def __init__(self, log: Log, topic: Topic, reach: int) -> None:
        self._log, self._topic, self._reach = log, topic, reach
        self._starts: dict[int, int] = {}
        self.offsets: dict[int, int] = {}
        self.whole_from: dict[int, int] = {}
        """For each partition, the offset since which nothing was skipped."""

    def skip_to(self, applied: Position) -> None:
        self.offsets, self.whole_from = dict(enumerate(applied)), dict(enumerate(applied))

    async def advance(self, applied: Position, take: Callable[[list[Record]], Awaitable[None]]) -> None:
        """Each call of `take` gets records of one partition."""
        try:
            await self._skip_unreachable(applied)
            while left := {n: end - self.offsets[n] for n, end in enumerate(applied) if end > self.offsets[n]}:
                starts = {(self._topic, number): self.offsets[number] for number in left}
                stretches = await self._log.read(starts, min(max(left.values()), _RECORDS_PER_READ))
                if all(stretches[partition].next_offset == start for partition, start in starts.items()):
                    raise Unavailable(f"the log does not yet show all that was applied of {self._topic}")
                for (_, number), (records, reached) in stretches.items():
                    await take([record for record in records if record.offset < applied[number]])
                    self.offsets[number] = min(reached, applied[number])
        except Unavailable:
            self._starts = {}  # retention may have been the cause
            raise

    async def _skip_unreachable(self, applied: Position) -> None:
        if len(self._starts) < len(applied):
            extents = (await self._log.extents()).items()
            self._starts = {number: extent.start for (topic, number), extent in extents if topic is self._topic}
        for number, end in enumerate(applied):
            earliest = min(end, max(self._starts.get(number, 0), end - self._reach // len(applied)))
            if earliest > self.offsets.get(number, -1):
                self.offsets[number] = self.whole_from[number] = earliest

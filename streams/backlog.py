"""What the workers have still to apply."""

import asyncio
from typing import NamedTuple

from feedloom.schemas.topics import CONSUMED_TOPICS, Offsets, Topic
from feedloom.storage.progress import Progress
from feedloom.streams.log import Log

_POLL_SECONDS = 0.05


class Backlog(NamedTuple):
    events: int
    oldest_micros: int | None
    expired_unread: int
    """Offsets that retention removed before a worker applied them."""
    dead_letters: int


async def measure_backlog(progress: Progress, log: Log) -> Backlog:
    applied = await progress.read()  # first, so that work which these events published is within the ends
    extents = await log.extents()
    consumed = {partition: extent for partition, extent in extents.items() if partition[0] in CONSUMED_TOPICS}
    starts = {partition: max(applied.get(partition, 0), extent.start) for partition, extent in consumed.items()}

    # Transaction markers and aborted records leave a gap after the last record, so look for a real one.
    probes = await log.read({p: start for p, start in starts.items() if start < consumed[p].end}, limit=1)
    waiting_from = {p: records[0].offset if records else reached for p, (records, reached) in probes.items()}
    return Backlog(
        events=sum(max(0, consumed[partition].end - offset) for partition, offset in waiting_from.items()),
        oldest_micros=min(
            (probe.records[0].appended_micros for probe in probes.values() if probe.records), default=None
        ),
        expired_unread=sum(start - applied.get(partition, 0) for partition, start in starts.items()),
        dead_letters=sum(end - start for (topic, _), (start, end) in extents.items() if topic is Topic.DEAD_LETTERS),
    )


async def wait_until_applied(progress: Progress, offsets: Offsets) -> None:
    while True:
        applied = await progress.read()
        if all(applied.get(partition, 0) >= offset for partition, offset in offsets.items()):
            return
        await asyncio.sleep(_POLL_SECONDS)

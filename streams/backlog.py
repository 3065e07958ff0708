"""What the workers have still to apply."""

import asyncio
import logging
from collections.abc import Mapping
from typing import NamedTuple

from feedloom.schemas.errors import SetupError, Unavailable
from feedloom.schemas.times import SECOND
from feedloom.schemas.topics import CONSUMED_TOPICS, Offsets, Partition, Topic
from feedloom.storage.progress import Losses, Progress, stretch_name
from feedloom.streams.log import Extent, Log

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


class Backlog(NamedTuple):
    events: int
    oldest_micros: int | None
    expired_unread: int
    """Offsets that retention removed before a worker applied them."""
    dead_letters: int

    def waited_seconds(self, now_micros: int) -> float:
        return max(0, now_micros - self.oldest_micros) / SECOND if self.events and self.oldest_micros else 0


class _Survey(NamedTuple):
    applied: Offsets
    extents: dict[Partition, Extent]
    waiting_from: Offsets
    """Below these, nothing is left to apply."""
    oldest_micros: int | None
    new_losses: Losses
    first_records: Offsets


async def measure_backlog(progress: Progress, log: Log) -> Backlog:
    applied, extents, waiting_from, oldest_micros, new_losses, _ = await _survey(progress, log)
    return Backlog(
        events=sum(max(0, extents[partition].end - offset) for partition, offset in waiting_from.items()),
        oldest_micros=oldest_micros,
        expired_unread=sum({**await progress.losses(), **new_losses}.values()),
        dead_letters=sum(
            end - max(start, applied.get(partition, 0))  # their progress is how far they have been retried
            for partition, (start, end) in extents.items()
            if partition[0] is Topic.DEAD_LETTERS
        ),
    )


async def waiting_records(progress: Progress, log: Log) -> Offsets:
    """The offset of each partition's first record that a worker could apply now."""
    return (await _survey(progress, log)).first_records


async def close_gaps(progress: Progress, log: Log) -> None:
    """Moves `progress` over what no worker will ever be handed.

    A loss is recorded first, since later progress would hide it. Transaction markers are passed while they can still
    be told from events, so that they never look like a loss.
    """
    survey = await _survey(progress, log)
    if lost := sum(survey.new_losses.values()):
        logger.error("The log no longer reaches back far enough: up to %d events expired unapplied", lost)
        await progress.record_losses(survey.new_losses)
    await progress.advance({partition: offset for partition, offset in survey.waiting_from.items() if offset})


def refuse_replaced_log(applied: Offsets, extents: Mapping[Partition, Extent]) -> None:
    """`progress` cannot move back, so on a shorter log it would report events as applied that never were."""
    for partition, offset in applied.items():
        if offset > (extents[partition].end if partition in extents else 0):
            raise SetupError(
                f"the store has applied more of the topic {partition[0]} than the log holds, so the log was lost or "
                "replaced. To keep the store, name it in FEEDLOOM_KEYSPACE, choose a new FEEDLOOM_NAMESPACE, and run "
                "`feedloom migrate`"
            )


async def refuse_restored_store(progress: Progress, log: Log) -> None:
    """Workers would go on from their committed offsets, and move `progress` over what the store lacks."""
    committed = await log.committed()  # first, since `progress` is always written before a commit
    applied = await progress.read()
    if any(offset > applied.get(partition, 0) for partition, offset in committed.items()):
        raise SetupError(
            "the store is behind what its workers have applied, as after restoring a backup. "
            "Run `feedloom replay --restored` first"
        )


async def _survey(progress: Progress, log: Log) -> _Survey:
    applied = await progress.read()  # first, so that work which these events published is within the ends
    extents = await log.extents()
    consumed = {partition: extent for partition, extent in extents.items() if partition[0] in CONSUMED_TOPICS}
    # A broker that has just started may not list its topics yet.
    if unlisted := applied.keys() - extents.keys():
        raise Unavailable(f"the log does not list all of the topic {min(unlisted)[0]}")
    refuse_replaced_log(applied, extents)
    starts = {partition: max(applied.get(partition, 0), extent.start) for partition, extent in consumed.items()}

    # Transaction markers and aborted records leave a gap after the last record, so look for a real one.
    probes = await log.read({p: start for p, start in starts.items() if start < consumed[p].end}, limit=1)
    return _Survey(
        applied,
        extents,
        starts | {p: records[0].offset if records else reached for p, (records, reached) in probes.items()},
        min((probe.records[0].appended_micros for probe in probes.values() if probe.records), default=None),
        {stretch_name(p, done): start - done for p, start in starts.items() if (done := applied.get(p, 0)) < start},
        {partition: records[0].offset for partition, (records, _) in probes.items() if records},
    )


async def wait_for_earlier_events(progress: Progress, log: Log) -> None:
    """Until all that is in the log now is applied. Unlike `lag` 0, this comes under steady traffic too."""
    survey = await _survey(progress, log)
    ends = {partition: survey.extents[partition].end for partition in survey.waiting_from}
    while any(survey.waiting_from[partition] < end for partition, end in ends.items()):
        await asyncio.sleep(_POLL_SECONDS)
        survey = await _survey(progress, log)


async def wait_until_applied(progress: Progress, offsets: Offsets) -> None:
    while True:
        applied = await progress.read()
        if all(applied.get(partition, 0) >= offset for partition, offset in offsets.items()):
            return
        await asyncio.sleep(_POLL_SECONDS)

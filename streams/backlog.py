"""What the workers have still to apply."""

import asyncio
import logging
from typing import NamedTuple

from feedloom.schemas.times import SECOND
from feedloom.schemas.topics import CONSUMED_TOPICS, Offsets, Partition, Topic
from feedloom.storage.progress.offsets import Losses, Progress, stretch_name
from feedloom.streams.log import Extent, Log
from feedloom.streams.replaced_topics import refuse_replaced, replaced_topics
from feedloom.streams.webhooks import PARTITION
from feedloom_client.errors import Unavailable

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


class Backlog(NamedTuple):
    events: int
    oldest_micros: int | None
    expired_unread: int
    """Offsets that retention removed before a worker applied them."""
    dead_letters: int
    replaced_topics: list[Topic]
    """All their events count as waiting."""
    webhooks: int = 0
    """From the oldest that is not yet sent or given up on. They are not part of `events`."""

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
    replaced: list[Topic]


async def measure_backlog(progress: Progress, log: Log) -> Backlog:
    staged = await log.staged()
    applied, extents, waiting_from, oldest_micros, new_losses, _, replaced = await _survey(progress, log)
    waiting = sum(max(0, extents[partition].end - offset) for partition, offset in waiting_from.items())

    def left_in(topic: Topic) -> int:
        return sum(end - max(start, applied.get(p, 0)) for p, (start, end) in extents.items() if p[0] is topic)

    return Backlog(
        events=max(staged.events + waiting, len(replaced)),  # what the old topic held is not known to be applied
        replaced_topics=replaced,
        oldest_micros=min(filter(None, (oldest_micros, staged.oldest_micros)), default=None),
        expired_unread=sum({**await progress.losses(), **new_losses}.values()),
        dead_letters=left_in(Topic.DEAD_LETTERS),  # their progress is how far they have been retried
        webhooks=left_in(Topic.WEBHOOKS),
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
    refuse_replaced(survey.replaced)
    if lost := sum(survey.new_losses.values()):
        logger.error("The log no longer reaches back far enough: up to %d events expired unapplied", lost)
        await progress.record_losses(survey.new_losses)
    await progress.advance({partition: offset for partition, offset in survey.waiting_from.items() if offset})


async def _survey(progress: Progress, log: Log) -> _Survey:
    applied, known = await progress.read_with_topics()  # first, so that the work they published is within the ends
    extents, ids = await log.extents(), await log.topic_ids()
    replaced = replaced_topics(applied, known, extents, ids)
    applied = {partition: offset for partition, offset in applied.items() if partition[0] not in replaced}
    consumed = {partition: extent for partition, extent in extents.items() if partition[0] in CONSUMED_TOPICS}
    # A broker that has just started may not list its topics yet.
    if unlisted := applied.keys() - extents.keys():
        raise Unavailable(f"the log does not list all of the topic {min(unlisted)[0]}")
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
        replaced,
    )


async def wait_for_earlier_events(progress: Progress, log: Log) -> None:
    """Until all that is in the log now is applied. Unlike `lag` 0, this comes under steady traffic too."""
    staged = first = await log.staged()
    while staged.oldest_micros is not None and staged.oldest_micros <= first.newest_micros:
        await asyncio.sleep(_POLL_SECONDS)
        staged = await log.staged()
    survey = await _survey(progress, log)
    refuse_replaced(survey.replaced)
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


async def oldest_webhook_micros(progress: Progress, log: Log) -> int | None:
    sent, (start, end) = (await progress.read()).get(PARTITION, 0), (await log.extents())[PARTITION]
    records = (await log.read({PARTITION: max(sent, start)}, 1))[PARTITION].records if sent < end else []
    return records[0].appended_micros if records else None

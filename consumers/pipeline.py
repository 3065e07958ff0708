"""Takes records from any source and applies them in batches, several at once. Cancelling it loses nothing."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import NamedTuple

from feedloom.consumers.dead_letters import dead_letter
from feedloom.consumers.handlers.interface import Handler
from feedloom.consumers.offset_tracker import Acknowledge, OffsetTracker, Ticket
from feedloom.facts.outcome import Outcome, Remainder
from feedloom.runtime.metrics import Metrics
from feedloom.runtime.retrying import until_available
from feedloom.schemas.errors import Damaged
from feedloom.schemas.events import Event, PostCreated, decode_step
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import SECOND, system_clock
from feedloom.schemas.topics import FACT_TOPICS, Partition, Topic
from feedloom.storage.progress.offsets import Progress
from feedloom.streams.log import Message, Record
from feedloom.streams.upgrade_notes import Upgrade
from feedloom_client.errors import InvalidInput, InvalidValue

logger = logging.getLogger(__name__)

PublishLetters = Callable[[list[Message]], Awaitable[object]]
"""Takes the dead letters of a batch."""

AfterFacts = Callable[[list[tuple[Event, int]]], Awaitable[None]]
"""Takes the events of a batch that were applied, each with the time at which the log took it."""

_BATCHES_AT_ONCE = 3
_OPEN_RECORDS = 20_000
_HELD_BYTES = 8 * 2**20
_IDLE_TURNS = 3
_DRAIN_SECONDS = 20


class _Job(NamedTuple):
    record: Record
    ticket: Ticket

    @property
    def size(self) -> int:
        return len(self.record.key or b"") + len(self.record.value or b"")


class Pipeline:
    def __init__(
        self,
        handlers: Mapping[Topic, Handler],
        publish_letters: PublishLetters,
        progress: Progress,
        settings: Settings,
        upgrade: Upgrade,
        metrics: Metrics | None = None,
        follow_up: AfterFacts | None = None,
    ) -> None:
        metrics = metrics or Metrics()
        self._lanes = {
            topic: _Lane(
                topic,
                handler,
                publish_letters,
                OffsetTracker(progress, _OPEN_RECORDS),
                settings,
                upgrade,
                metrics,
                follow_up,
            )
            for topic, handler in handlers.items()
        }

    async def run(self) -> None:
        """Ends only by being cancelled, or with an exception that is a bug."""
        async with asyncio.TaskGroup() as tasks:
            for lane in self._lanes.values():
                tasks.create_task(lane.run())

    async def submit(self, record: Record, acknowledge: Acknowledge | None = None) -> None:
        """Waits while the topic is full. A topic's records must come from one task, in order."""
        await self._lanes[record.partition[0]].submit(record, acknowledge)

    async def drain(self) -> None:
        """Waits until everything submitted is applied and acknowledged."""
        for lane in self._lanes.values():
            await lane.tracker.wait_until_empty()

    async def drain_before_stopping(self) -> None:
        try:
            async with asyncio.timeout(_DRAIN_SECONDS):
                await self.drain()
        except TimeoutError:
            logger.warning("Stopping with unfinished events, which the next worker will apply")

    def is_in_long_work(self, partition: Partition, offset: int) -> bool:
        return (partition, offset) in self._lanes[partition[0]].in_long_work

    def release(self) -> None:
        """Once `run` is cancelled: lets waiting and later submitters go, and drops their records."""
        for lane in self._lanes.values():
            lane.release()


class _Lane:
    def __init__(
        self,
        topic: Topic,
        handler: Handler,
        publish_letters: PublishLetters,
        tracker: OffsetTracker,
        settings: Settings,
        upgrade: Upgrade,
        metrics: Metrics,
        follow_up: AfterFacts | None,
    ) -> None:
        self._follow_up = follow_up if topic in FACT_TOPICS else None
        self.tracker, self._upgrade, self._metrics = tracker, upgrade, metrics
        self._topic, self._handler, self._publish_letters, self._settings = topic, handler, publish_letters, settings
        self._batch_size = handler.batch_size
        self._waiting: asyncio.Queue[_Job] = asyncio.Queue(2 * self._batch_size)
        self._gathering = asyncio.Lock()
        self._released = asyncio.Event()
        self._held_bytes = 0
        self.in_long_work: Counter[tuple[Partition, int]] = Counter()
        self._batch_applied = asyncio.Event()

    async def submit(self, record: Record, acknowledge: Acknowledge | None) -> None:
        if not (self.tracker.full or self._waiting.full() or self._held_bytes >= _HELD_BYTES):
            self._waiting.put_nowait(self._open(record, acknowledge))
            return
        racers = [asyncio.create_task(call) for call in (self._put(record, acknowledge), self._released.wait())]
        try:
            await asyncio.wait(racers, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for racer in racers:
                racer.cancel()

    def release(self) -> None:
        self._released.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.tracker.run())
            for _ in range(_BATCHES_AT_ONCE):
                tasks.create_task(self._work(tasks))

    async def _put(self, record: Record, acknowledge: Acknowledge | None) -> None:
        await self.tracker.wait_for_room()
        while self._held_bytes >= _HELD_BYTES:
            self._batch_applied.clear()
            await self._batch_applied.wait()
        await self._waiting.put(self._open(record, acknowledge))

    def _open(self, record: Record, acknowledge: Acknowledge | None) -> _Job:
        job = _Job(record, self.tracker.open(record.partition, record.offset, acknowledge))
        self._held_bytes += job.size
        return job

    async def _work(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            await self._apply(await self._next_batch(), tasks)

    async def _next_batch(self) -> list[_Job]:
        """Faust hands over one record for each turn of the loop, so keep taking for as long as they keep coming."""
        async with self._gathering:
            batch = [await self._waiting.get()]
            idle_turns = 0
            while len(batch) < self._batch_size and idle_turns < _IDLE_TURNS:
                if self._waiting.empty():
                    idle_turns += 1
                    await asyncio.sleep(0)
                else:
                    idle_turns = 0
                    batch.append(self._waiting.get_nowait())
            return batch

    async def _apply(self, batch: list[_Job], tasks: asyncio.TaskGroup) -> None:
        admitted, events, refused = [], [], []
        for job in batch:
            if job.record.is_blank:
                continue
            try:
                events.append(await self._admit(job.record))
                admitted.append(job)
            except InvalidInput as error:
                refused.append((job.record, str(error)))

        outcome = await self._handle(events, [job.record.appended_micros for job in admitted]) if events else Outcome()
        refused += [(admitted[index].record, reason) for index, reason in outcome.refused.items()]
        if refused:
            letters = [
                dead_letter(record, self._settings.topic_name(self._topic), reason) for record, reason in refused
            ]
            await until_available(partial(self._publish_letters, letters))
            self._metrics.refused[self._topic].inc(len(letters))
        self._metrics.events[self._topic].inc(len(batch))

        posted = {
            admitted[index].ticket: admitted[index].record.appended_micros
            for index, event in enumerate(events if self._topic is Topic.POSTS else ())
            if isinstance(event, PostCreated) and not event.backfill and index not in outcome.refused
        }
        deferred: Counter[Ticket] = Counter()
        for remainder in outcome.remainders:
            tickets = [admitted[index].ticket for index in remainder.indexes]
            deferred.update(tickets)
            places = Counter(
                (admitted[index].record.partition, admitted[index].record.offset) for index in remainder.indexes
            )
            self.in_long_work += places
            finishing = tasks.create_task(self._finish_later(remainder, tickets, deferred, posted))
            finishing.add_done_callback(partial(self._forget_long_work, places))
        self._finish([ticket for _, ticket in batch if ticket not in deferred], posted)
        self._held_bytes -= sum(job.size for job in batch)
        self._batch_applied.set()

    async def _handle(self, events: list[Event], times: list[int]) -> Outcome:
        """A damaged row costs only the events that need it, which become dead letters."""
        try:
            outcome = await until_available(partial(self._handler.handle, events))
            if self._follow_up:
                applied = [
                    each for index, each in enumerate(zip(events, times, strict=True)) if index not in outcome.refused
                ]
                await until_available(partial(self._follow_up, applied))
            return outcome
        except Damaged as error:
            if len(events) == 1:
                return Outcome({0: str(error)})
        outcome = Outcome()
        for index, event in enumerate(events):
            outcome.include(await self._handle([event], [times[index]]), [index])
        return outcome

    def _forget_long_work(self, places: Counter[tuple[Partition, int]], _: object) -> None:
        self.in_long_work -= places

    async def _finish_later(
        self, remainder: Remainder, tickets: list[Ticket], unfinished: Counter[Ticket], posted: Mapping[Ticket, int]
    ) -> None:
        await until_available(remainder.finish)
        unfinished.subtract(tickets)
        self._finish([ticket for ticket in tickets if not unfinished[ticket]], posted)

    def _finish(self, tickets: list[Ticket], posted: Mapping[Ticket, int]) -> None:
        """`posted` has the time at which the log took each new post."""
        now = system_clock()
        for ticket in tickets:
            self.tracker.finish(ticket)
            if ticket in posted:
                self._metrics.delivery_seconds.observe(max(0, now - posted[ticket]) / SECOND)

    async def _admit(self, record: Record) -> Event:
        if self._topic is Topic.WORK:
            return decode_step(record.value or b"")
        event = await self._upgrade.admit(record)
        if event.topic is not self._topic:
            raise InvalidValue(f"type: {event.type} belongs in the topic {self._settings.topic_name(event.topic)}")
        return event

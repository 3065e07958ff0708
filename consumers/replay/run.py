"""Applies the log again with the workers' own handlers, beside them and outside their group."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from feedloom.consumers.follow_up import FollowUp
from feedloom.consumers.handlers.by_topic import build_handlers
from feedloom.consumers.pipeline import Pipeline
from feedloom.consumers.replay.plan import ReplayPlan
from feedloom.facts.kinds import Facts
from feedloom.runtime.concurrency import background, chunks
from feedloom.runtime.retrying import until_available
from feedloom.schemas.events import UserDeleted
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import USERS
from feedloom.schemas.times import NO_TIME
from feedloom.schemas.topics import Topic
from feedloom.storage.counts.members import Members
from feedloom.storage.progress.offsets import stretch_name
from feedloom.storage.repositories import Repositories
from feedloom.storage.sqlite.disk_set import disk_set
from feedloom.streams.backlog import close_gaps
from feedloom.streams.log import Log, Message
from feedloom.streams.log_walk import LogWalk
from feedloom.streams.restored_store import note_store_is_current
from feedloom.streams.upgrade_notes import Upgrade

_RECOUNTED_AT_ONCE = 500
_SHORTEST_PAUSE_SECONDS = 0.02


@dataclass
class Replayed:
    records: int = 0
    refused: int = 0
    """They went to the dead letters the first time, and are not sent again."""
    held_up: int = 0
    """Offsets behind an open transaction."""
    expired: Counter[Topic] = field(default_factory=Counter)


class Replay:
    def __init__(self, settings: Settings, log: Log, data: Repositories, plan: ReplayPlan, rate: float | None) -> None:
        self._settings, self._log, self._data, self._plan, self._rate = settings, log, data, plan, rate
        self._handlers = build_handlers(data, log, settings.celebrity_threshold)
        self._facts = Facts(data, log, settings.celebrity_threshold)
        self._due = 0.0
        self.done = Replayed(expired=plan.expired.copy())

    async def repair(self, on_passed: Callable[[int], object]) -> None:
        async with AsyncExitStack() as recounts:
            for members in (each for kind in self._facts.kinds for each in kind.counts()):
                await recounts.enter_async_context(_recounting_new_rows(members))
            await self._apply(on_passed)

    async def catch_up_restored(self, on_passed: Callable[[int], object]) -> None:
        """The plan's place is the workers' own `progress`."""
        data = self._data
        await data.versions.renew_inbox_version(self._settings.lease_seconds)
        await close_gaps(data.progress, self._log)
        passed_over = (Topic.ACTIVITY, Topic.WORK)
        ends = {
            partition: end for partition, (_, end) in (await self._log.extents()).items() if partition[0] in passed_over
        }
        await self._apply(on_passed, restored=True)
        async for user, cell in data.store.scan(USERS):
            if cell.position == "deleted":  # the next step of an erasure that the backup caught is passed over
                deletion = UserDeleted(v=1, at=NO_TIME, user=user)
                await self._facts.kind_of(deletion).apply([deletion])
        await data.progress.advance(ends)
        await data.versions.void_cache()
        await note_store_is_current(data.store)

    async def _apply(self, on_passed: Callable[[int], object], *, restored: bool = False) -> None:
        place = self._plan.place
        upgrade, no_webhooks = Upgrade(self._log), FollowUp(self._data, self._log)
        pipeline = Pipeline(self._handlers, self._count_refused, place, self._settings, upgrade, follow_up=no_webhooks)
        async with background(pipeline.run()):
            for partition, (start, end) in self._plan.extents.items():
                walk, passed = LogWalk(self._log, partition, start, end), start
                async for record in walk.records():
                    await self._pace()
                    await pipeline.submit(record)
                    self.done.records += 1
                    on_passed(record.offset + 1 - passed)
                    passed = record.offset + 1
                await pipeline.drain()
                self.done.expired += Counter({partition[0]: walk.expired})
                self.done.held_up += end - walk.position
                if restored and walk.expired:
                    await self._data.progress.record_losses({stretch_name(partition, start): walk.expired})
                if walk.position > start:
                    await until_available(partial(place.advance, {partition: walk.position}))

    async def _pace(self) -> None:
        if self._rate:
            now = time.monotonic()
            self._due = max(self._due, now - _SHORTEST_PAUSE_SECONDS) + 1 / self._rate
            if self._due - now > _SHORTEST_PAUSE_SECONDS:
                await asyncio.sleep(self._due - now)

    async def _count_refused(self, letters: list[Message]) -> None:
        self.done.refused += len(letters)


@asynccontextmanager
async def _recounting_new_rows(members: Members) -> AsyncIterator[None]:
    """A member whose row was lost is still in its subject's size, and would now be counted twice."""
    with disk_set() as subjects:
        usual, members.on_new_rows = members.on_new_rows, subjects.add
        try:
            yield
        finally:
            members.on_new_rows = usual
            for chunk in chunks(subjects, _RECOUNTED_AT_ONCE):
                await until_available(partial(members.recounts.recount, chunk))

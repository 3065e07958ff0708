"""Runs the real handlers as many workers, one store call at a time, in an order and with faults that a seed picks."""

import asyncio
import random
from collections import Counter
from functools import partial

from feedloom.consumers.follow_up import FollowUp
from feedloom.consumers.handlers.by_topic import build_handlers
from feedloom.consumers.verify.verifier import Verifier
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.events import decode_step
from feedloom.schemas.ids import group_source, is_shared, snowflake
from feedloom.storage.inbox.claims import NEVER_PUSHED
from feedloom.storage.versions import Versions
from tests.simulation.comparison import (
    compare_feeds,
    compare_home,
    compare_notifications,
    compare_other_paths,
    compare_reactions,
    compare_relations,
    compare_threads,
    compare_user_export,
)
from tests.simulation.history import History
from tests.support import events
from tests.support.pull_model import PullModel
from tests.support.sites import repositories, skip_the_second
from tests.support.waiting import do_nothing

TINY = Bounds(
    followers_per_page=2,
    copied_entries=3,
    cells_per_page=2,
    entries_per_read=5,
    entries_per_round=3,
    entries_per_run=5,
    outboxes_per_read=2,
    celebrity_heads=2,
    hidden_entries=4,
    stale_inbox_entries=3,
    blockers=0,
    outbox_head=3,
    oldest_replies=2,
    counted_follows=2,
    reaction_rows=5,
    recent_reactions=3,
    erased_per_step=3,
    members_per_write=2,
    first_shard_rows=2,
    overflow_shards=2,
    cached_notifications=2,
)
LEASE_SECONDS = 1_000


class Stepped:
    """Holds each call of one job until the simulation lets it through."""

    def __init__(self, target, held):
        self._target, self._held = target, held

    def __getattr__(self, verb):
        if verb in ("state", "is_tracking", "sync", "read_through"):  # the last is held at the store's calls inside it
            return getattr(self._target, verb)

        async def hold(*arguments):
            answer = asyncio.get_running_loop().create_future()
            self._held.append((partial(getattr(self._target, verb), *arguments), answer))
            return await answer

        return hold


class Job:
    """A batch of events in a worker, or with none, a read in an API process."""

    def __init__(self, batch, work, held):
        self.batch, self.held = batch, held
        self.task = asyncio.create_task(work)

    @property
    def writes_facts(self):
        return any(event.topic != "activity" for event in self.batch)

    async def step(self, rng):
        await let_one_through(self.held, rng)


async def let_one_through(held, rng):
    for _ in range(12):  # lets nested tasks reach their next call
        await asyncio.sleep(0)
    if held:
        call, answer = held.pop(rng.randrange(len(held)))
        outcome = await call()
        if not answer.cancelled():
            answer.set_result(outcome)


async def handle(handler, follow_up, batch):
    outcome = await handler.handle(batch)
    await follow_up([(event, 0) for index, event in enumerate(batch) if index not in outcome.refused])
    for remainder in outcome.remainders:
        await remainder.finish()


class Simulation:
    def __init__(self, store, clock, seed, lose_derived_rows=None):
        self.rng, self.store, self.clock = random.Random(seed), store, clock
        self.lose_derived_rows = lose_derived_rows
        self.history = History(self.rng, clock, f"sim{seed}", snowflake(clock() // 1000 - 10**6, 512, 0) + 500 * seed)
        self.users = self.history.users
        self.versions = Versions(store, clock, do_nothing)
        self.data = repositories(store, TINY, clock, self.versions)
        self.waiting, self.jobs = [], []
        self.threshold = 4
        self.seen = Counter()

    async def run(self, moves):
        await self.versions.adopt_lease(LEASE_SECONDS)
        weights = self.weights()
        try:
            for move in self.rng.choices(list(weights), list(weights.values()), k=moves):
                self.clock.advance(0.001)
                await move()
            await self.check(every_path=True)
            await self.check_verifier()
        finally:
            for job in self.jobs:
                job.task.cancel()

    def weights(self):
        return {
            self.send: 36, self.activate: 8, self.repeat: 2,
            self.start_job: 25, self.step_jobs: 40, self.crash_job: 2, self.pass_time: 2,
            self.change_threshold: 1, self.lose_inboxes: 0.4, self.check: 3,
        }  # fmt: skip

    async def send(self):
        self.waiting.append(self.history.next_event())

    async def publish(self, messages):
        """The handlers' log."""
        self.waiting += [decode_step(message.value) for message in messages]
        self.seen["later erasure step"] += self.waiting[-1].stage != "posts"

    async def activate(self):
        self.waiting.append(events.active(self.rng.choice(self.users), self.clock()))

    async def repeat(self):
        self.waiting += self.rng.sample(self.history.events, min(1, len(self.history.events)))

    async def start_job(self):
        if self.waiting:
            self.rng.shuffle(self.waiting)
            batch = [self.waiting.pop()]
            while self.waiting and self.waiting[-1].topic == batch[0].topic != "activity" and len(batch) < 4:
                batch.append(self.waiting.pop())
            held = []
            data = await self.stepped_worker(held)
            handlers = build_handlers(data, Stepped(self, held), self.threshold)
            self.jobs.append(Job(batch, handle(handlers[batch[0].topic], FollowUp(data, None), batch), held))

    async def stepped_worker(self, held):
        return repositories(Stepped(self.store, held), TINY, self.clock, self.versions)

    async def catch_up_caches(self):
        await skip_the_second(self.data)

    async def step_jobs(self):
        if self.jobs:
            job = self.rng.choice(self.jobs)
            for _ in range(self.rng.randrange(1, 6)):
                await self.step(job)

    async def step(self, job):
        await job.step(self.rng)
        if job.task.done() and job in self.jobs:
            self.jobs.remove(job)
            job.task.result()

    async def crash_job(self):
        if self.jobs:
            job = self.jobs.pop(self.rng.randrange(len(self.jobs)))
            job.task.cancel()
            self.waiting += job.batch
            self.seen["crash"] += 1

    async def pass_time(self):
        self.clock.advance(self.rng.choice([1, 30, 300, 550, 1_100]))
        await self.versions.refresh()

    async def change_threshold(self):
        self.threshold = self.rng.choice([0, 2, 3, 4, 100])

    async def lose_inboxes(self):
        if self.lose_derived_rows:
            await self.lose_derived_rows()
        await self.versions.renew_inbox_version(LEASE_SECONDS)

    async def check(self, every_path=False):
        """Facts must be applied first. Activations may stay half done: no read waits for them."""
        while (facts := [job for job in self.jobs if job.writes_facts]) or self.waiting:
            if self.waiting:
                await self.start_job()
            else:
                await self.step(self.rng.choice(facts * 2 + self.jobs))
                if self.rng.random() < 0.01:
                    await self.crash_job()
        await self.catch_up_caches()
        model = PullModel(self.history.events)
        for user in self.users:
            limit = self.rng.choice([1, 2, 3, 20])
            await compare_home(self.data, model, user, limit)
            await compare_relations(self.data, model, user, limit)
            if every_path or user == self.users[2]:
                await compare_feeds(self.data, model, self.history, user, limit)
                self.seen.update(await compare_notifications(self.data, model, user, limit))
            if every_path:
                self.seen.update(await compare_other_paths(self.data, model, user, self.rng.choice(self.users), limit))
                self.seen.update(await compare_threads(self.data, model, user, limit, self.rng.choice([1, 2, 50, 50])))
                await compare_reactions(self.data, model, user, limit)
                await compare_user_export(self.data, model, user)
            await self.note_boundaries(user, sum(target == user for _, target in model.follows))

    async def check_verifier(self):
        """`verify` states the rules a third time, and must find nothing here."""
        verifier = Verifier(self.data, depth=1_000, catch_up=partial(asyncio.sleep, 0))
        subjects = [
            *self.users,
            *map(group_source, self.history.groups),
            *(post.post_id for post in self.history.posts),
        ]
        findings = [str(finding) for finding in await verifier.differences(subjects)]
        assert not findings, findings

    async def note_boundaries(self, user, followers):
        for claim in (await self.data.coverage.claims(user)).values():
            kind = {0: "whole claim", NEVER_PUSHED: "celebrity claim"}.get(claim.floor, "cut claim")
            self.seen[kind if claim.holds(self.versions.fresh.inbox_version, self.clock()) else "ended claim"] += 1
        self.seen["pulled author"] += user in (pulled := await self.data.coverage.pulled_authors())
        self.seen["pulled group or tag"] += any(map(is_shared, pulled))
        self.seen["overflow shard"] += followers > TINY.first_shard_rows

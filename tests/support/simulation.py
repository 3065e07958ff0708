"""Runs the real handlers as many workers, one store call at a time, in an order and with faults that a seed picks."""

import asyncio
import random
from collections import Counter
from functools import partial

from feedloom.consumers.handlers import build_handlers
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.times import SECOND
from feedloom.storage.coverage import NEVER_PUSHED
from feedloom.storage.generations import Generations
from feedloom.timeline.people import People
from feedloom.timeline.reader import Reader
from tests.support import events
from tests.support.pull_model import PullModel
from tests.support.sites import repositories

TINY = Bounds(
    followers_per_page=2,
    copied_entries=3,
    cells_per_page=2,
    entries_per_round=3,
    hidden_entries=4,
    stale_inbox_entries=3,
    members_per_write=2,
    first_shard_rows=2,
    overflow_shards=2,
)
LEASE_SECONDS = 1_000
VISIBILITIES = ["public", "public", "followers", "private"]


class SteppedStore:
    """Holds each call of one job until the simulation lets it through."""

    def __init__(self, store):
        self._store, self.held = store, []

    def __getattr__(self, verb):
        async def hold(*arguments):
            answer = asyncio.get_running_loop().create_future()
            self.held.append((partial(getattr(self._store, verb), *arguments), answer))
            return await answer

        return hold


class Job:
    def __init__(self, batch, handler, store):
        self.batch, self.store = batch, store
        self.task = asyncio.create_task(self._run(handler))

    async def _run(self, handler):
        for remainder in (await handler.handle(self.batch)).remainders:
            await remainder.finish()

    async def step(self, rng):
        for _ in range(12):  # lets nested tasks reach their next call
            await asyncio.sleep(0)
        if self.store.held:
            call, answer = self.store.held.pop(rng.randrange(len(self.store.held)))
            answer.set_result(await call())


class Simulation:
    def __init__(self, store, clock, seed, lose_derived_rows=None):
        self.rng, self.store, self.clock = random.Random(seed), store, clock
        self.lose_derived_rows = lose_derived_rows
        prefix = events.unique("sim")
        self.users = [f"{prefix}-{name}" for name in ("ann", "Ann", "bob", "민준", "42", "c d")]
        self.first_id = events.new_post_id() - 10**12
        self.unused_ids = self.rng.sample(range(500), 500)  # so posts arrive out of order
        self.generations = Generations(store, clock)
        self.data = repositories(store, TINY, clock, self.generations)
        self.model, self.waiting, self.jobs, self.posts = PullModel(), [], [], []
        self.threshold = 4
        self.seen = Counter()

    async def run(self, moves):
        await self.generations.adopt_lease(LEASE_SECONDS)
        weights = {
            self.post: 14, self.change_post: 4, self.change_follow: 10, self.activate: 8, self.repeat: 2,
            self.start_job: 25, self.step_jobs: 40, self.crash_job: 2, self.pass_time: 2,
            self.change_threshold: 1, self.lose_inboxes: 0.4, self.check: 4,
        }  # fmt: skip
        try:
            for move in self.rng.choices(list(weights), list(weights.values()), k=moves):
                self.clock.advance(0.001)
                await move()
            await self.check()
        finally:
            for job in self.jobs:
                job.task.cancel()

    def send(self, event):
        self.model.events.append(event)
        self.waiting.append(event)

    async def post(self):
        post_id, visibility = self.first_id + self.unused_ids.pop(), self.rng.choice(VISIBILITIES)
        self.posts.append(events.created(self.rng.choice(self.users), post_id, self.clock(), visibility=visibility))
        self.send(self.posts[-1])

    async def change_post(self):
        if self.posts:
            post = self.rng.choice(self.posts)
            author = self.rng.choice([post.author] * 4 + [self.rng.choice(self.users)])
            at = self.clock() - self.rng.randrange(100 * SECOND)
            change = self.rng.choice([None, {"text": f"edit {at}"}, {"visibility": self.rng.choice(VISIBILITIES)}])
            self.send(events.edited(author, post.id, at, **change) if change else events.deleted(author, post.id, at))

    async def change_follow(self):
        make = self.rng.choice([events.followed] * 3 + [events.unfollowed])
        self.send(make(*self.rng.sample(self.users, 2), at=self.rng.randrange(8) + len(self.model.events) // 30))

    async def activate(self):
        self.waiting.append(events.active(self.rng.choice(self.users), self.clock()))

    async def repeat(self):
        self.waiting += self.rng.sample(self.model.events, min(1, len(self.model.events)))

    async def start_job(self):
        if self.waiting:
            self.rng.shuffle(self.waiting)
            batch = [self.waiting.pop()]
            while self.waiting and self.waiting[-1].topic == batch[0].topic != "activity" and len(batch) < 4:
                batch.append(self.waiting.pop())
            store = SteppedStore(self.store)
            handlers = build_handlers(repositories(store, TINY, self.clock, self.generations), None, self.threshold)
            self.jobs.append(Job(batch, handlers[batch[0].topic], store))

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
        await self.generations.refresh()

    async def change_threshold(self):
        self.threshold = self.rng.choice([0, 2, 3, 4, 100])

    async def lose_inboxes(self):
        if self.lose_derived_rows:
            await self.lose_derived_rows()
        await self.generations.renew_era(LEASE_SECONDS)

    async def check(self):
        """Facts must be applied first. Activations may stay half done: no read waits for them."""
        while self.waiting:
            await self.start_job()
        for job in [job for job in self.jobs if job.batch[0].topic != "activity"]:
            while job in self.jobs:
                await self.step(self.rng.choice([job, job, self.rng.choice(self.jobs)]))
        await self.generations.refresh()
        reader, people, follows = Reader(self.data, lambda _: None), People(self.data), self.model.follows()
        for user in self.users:
            limit = self.rng.choice([1, 2, 3, 20])
            home = await whole(partial(reader.home, user, limit))
            assert [(post.id, post.text) for post in home] == self.model.home(user), f"home of {user}"
            followers = [each.id for each in await whole(partial(people.followers, user, limit))]
            following = [each.id for each in await whole(partial(people.following, user, limit))]
            assert sorted(followers) == sorted(a for a, b in follows if b == user)
            assert sorted(following) == sorted(b for a, b in follows if a == user)
            counts = (await people.profile(user)).counts
            assert (counts.followers, counts.following) == (len(followers), len(following))
            await self.note_boundaries(user, len(followers))

    async def note_boundaries(self, user, followers):
        for claim in (await self.data.coverage.claims(user)).values():
            kind = {0: "whole claim", NEVER_PUSHED: "celebrity claim"}.get(claim.floor, "cut claim")
            self.seen[kind if claim.holds(self.generations.fresh.era, self.clock()) else "ended claim"] += 1
        self.seen["mark"] += user in await self.data.coverage.pulled_authors()
        self.seen["overflow shard"] += followers > TINY.first_shard_rows


async def whole(read_page):
    items, cursor = [], None
    while True:
        page = await read_page(cursor)
        items += page.items
        if (cursor := page.next_cursor) is None:
            return items

"""The simulation with a real Redis, which readers fill a step at a time while workers write and keys vanish.

The readers and the checks share one API process, whose memory Redis must keep right.
"""

import asyncio
from functools import partial

from feedloom.facts.new_post import NewPostWriter
from feedloom.schemas.events import LINK_FIELDS, PostCreated
from feedloom.storage.cache.redis_cache import RedisCache
from feedloom.timeline.feeds.pages import FeedPages, PageRequest
from feedloom.timeline.notifications.page import NotificationReads
from feedloom.timeline.post_reads import PostReads
from tests.simulation.blocking import blocking_redis
from tests.simulation.comparison import whole
from tests.simulation.history import LISTS
from tests.simulation.simulation import TINY, Job, Simulation, Stepped, let_one_through
from tests.support.events import unique
from tests.support.sites import repositories, settle_cache_version

HEAD_SIZE = 4


class CachedSimulation(Simulation):
    def __init__(self, redis_url, tracking, store, clock, seed, lose_derived_rows):
        super().__init__(store, clock, seed, lose_derived_rows)
        self.calm = seed % 3 == 1
        self.url, self.prefix, self.tracking = redis_url, unique("test"), tracking
        self.late_answers = []

    async def run(self, moves):
        with blocking_redis(self.url, self.clock) as self.connection, blocking_redis(self.url, self.clock) as self.api:
            if not self.tracking:
                self.api.call("HELLO", 2)  # under which Redis tells of no change
            cache = RedisCache(self.api, self.prefix, self.versions, self.clock, HEAD_SIZE)
            self.data = repositories(SlowAnswers(self.store, self), TINY, self.clock, self.versions, cache)
            self.data.tiers.remember(2**20 if self.calm else 40_000)
            await super().run(moves)

    def weights(self):
        """Upsets empty the cache, which would hide a stale head, so some seeds have none."""
        weights = super().weights() | {self.start_read: 12, self.step_jobs: 70, self.answer_api: 60, self.evict: 3}
        upsets = [self.evict, self.lose_inboxes, self.pass_time, self.change_threshold]
        return weights | dict.fromkeys(upsets if self.calm else [], 0)

    async def stepped_process(self, held):
        cache = RedisCache(self.connection, self.prefix, self.versions, self.clock, HEAD_SIZE)
        await settle_cache_version(cache, self.versions, self.clock)
        return repositories(Stepped(self.store, held), TINY, self.clock, self.versions, Stepped(cache, held))

    async def stepped_worker(self, held):
        if self.rng.random() < 0.01:
            self.seen["worker without Redis"] += 1
            return await super().stepped_worker(held)
        return await self.stepped_process(held)

    async def send(self):
        """Some posts come over HTTP, and their writer races the workers to the cache."""
        event = self.history.next_event()
        if isinstance(event, PostCreated) and not self.is_known(event) and self.rng.random() < 0.5:
            data = await self.stepped_process(held := [])
            beginning = Job([], NewPostWriter.begin(data, event.post_id), held)
            while not beginning.task.done():
                await beginning.step(self.rng)
            self.jobs.append(Job([event], beginning.task.result().write(event), held))
            self.seen["post left in the cache"] += 1
        self.waiting.append(event)

    def is_known(self, post):
        others = [event for event in self.history.events if event is not post]
        return any(getattr(event, name, None) == post.id for event in others for name in ("id", "post", *LINK_FIELDS))

    async def start_read(self):
        if not self.api.is_slow:
            await settle_cache_version(self.data.cache, self.versions, self.clock)
        self.api.is_slow, reads, user = True, PostReads(self.data, lambda _: None), self.rng.choice(self.users)
        read = partial(reads.home, user, 2) if self.rng.random() < 0.7 else partial(reads.posts_by, user, user, 2)
        page = PageRequest(2)
        feeds = [partial(FeedPages(self.data).of_tag, tag, user) for tag in self.history.tags]
        feeds += [partial(FeedPages(self.data).of_list, user, name) for name in LISTS]
        self.jobs.append(Job([], self.rng.choice(feeds)(page), []))
        self.jobs.append(Job([], NotificationReads(self.data).page(self.rng.choice(self.users), (), 2, None), []))
        if parents := [post.reply_to for post in self.history.posts if post.reply_to]:
            self.jobs.append(Job([], self.data.responses.oldest.load([int(self.rng.choice(parents))]), []))
        self.jobs.append(Job([], whole(read), []))

    async def answer_api(self):
        for _ in range(self.rng.randrange(1, 4)):
            await let_one_through(self.late_answers, self.rng)
            if self.rng.random() < 0.6:
                self.api.deliver()

    async def step(self, job):
        self.seen["fill overtaken"] += job.writes_facts and bool(self.late_answers)
        await super().step(job)

    async def evict(self):
        keys = sorted(await self.connection.call("KEYS", f"{self.prefix}:*"))
        if doomed := [key for key in keys if b":run:" not in key and self.rng.random() < 0.2]:
            self.seen["eviction"] += await self.connection.call("DEL", *doomed)

    async def catch_up_caches(self):
        """What the readers were owed comes now, after the writes that outdate it."""
        self.api.is_slow = False
        self.api.deliver()
        while self.late_answers or any(not (job.batch or job.task.done()) for job in self.jobs):
            await let_one_through(self.late_answers, self.rng)
        await settle_cache_version(self.data.cache, self.versions, self.clock)
        await super().catch_up_caches()
        self.seen["tracked record"] += self.data.tiers.tracked.bytes > 0
        self.seen["cached run"] += bool(await self.connection.call("KEYS", f"{self.prefix}:run:*"))
        for user in self.users:
            if (head := await self.data.cache.ask_head(user, HEAD_SIZE, None)()) and head.entries:
                self.seen["cut head" if head.cut else "whole head"] += 1


class SlowAnswers:
    """Reads at once and holds the answer back, which is how a fill comes to carry an old value."""

    def __init__(self, store, simulation):
        self._store, self._simulation = store, simulation

    def __getattr__(self, verb):
        async def read_and_hold(*arguments):
            found = await getattr(self._store, verb)(*arguments)
            if self._simulation.api.is_slow:
                await Stepped(asyncio, self._simulation.late_answers).sleep(0)
            return found

        return read_and_hold

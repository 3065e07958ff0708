"""Fan-out from publish to `lag` 0, beside a Redis ZADD and trim pipeline on the same posts and followers.

    eval "$(feedloom stack env)" && python -m benchmarks.fan_out

It works in a namespace of its own, which it removes. Run nothing else beside it.
"""

import argparse
import asyncio
import os
import random
import secrets
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager

import psutil
import redis
import uvloop

from feedloom.schemas.events import FollowAdded, PostCreated, UserActive
from feedloom.schemas.ids import LEASED_NODES, snowflake
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import NO_TIME, from_micros, system_clock
from feedloom.site import connect, migrate, open_site
from feedloom.storage.concurrency import chunks
from feedloom.streams.backlog import measure_backlog, wait_until_applied
from feedloom.streams.log import message_for

AUTHORS, READERS, FOLLOWERS_EACH = 500, 5_000, 100
TIMELINE_ENTRIES = 1_000
TEXT = "A post of about the usual length, so that the log and the store carry something like real text. " * 2


class Workload:
    def __init__(self):
        self.rng = random.Random(1)
        readers = [f"reader-{number}" for number in range(READERS)]
        self.followers = {f"author-{number}": self.rng.sample(readers, FOLLOWERS_EACH) for number in range(AUTHORS)}
        self.published = defaultdict(list)

    def posts(self, count):
        posts = []
        for number, author in enumerate(self.rng.choices(list(self.followers), k=count)):
            now = system_clock()
            post_id = snowflake(now // 1000, LEASED_NODES, number % 4_096)
            posts.append(PostCreated(v=1, at=from_micros(now), id=str(post_id), author=author, text=TEXT))
            self.published[author].append(post_id)
        return posts


@contextmanager
def worker(settings):
    """Gives a list whose one item is the worker's peak resident megabytes so far."""
    process = subprocess.Popen([sys.executable, "-m", "feedloom", "worker"], env=os.environ | settings.to_env())
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.1):
            peak[0] = max(peak[0], psutil.Process(process.pid).memory_info().rss / 1e6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
        process.terminate()
        process.wait()


async def publish(site, events):
    offsets = {}
    for chunk in chunks(events, 5_000):
        offsets |= await site.log.publish([message_for(event) for event in chunk])
    return offsets


async def wait_for_lag_0(site, offsets):
    await wait_until_applied(site.data.progress, offsets)
    while (await measure_backlog(site.data.progress, site.log)).events:
        await asyncio.sleep(0.02)


async def time_feedloom(site, events):
    started = time.perf_counter()
    await wait_for_lag_0(site, await publish(site, events))
    return time.perf_counter() - started


def time_redis(client, prefix, workload, posts):
    started = time.perf_counter()
    for post in posts:
        pipeline = client.pipeline(transaction=False)
        for reader in workload.followers[post.author]:
            pipeline.zadd(f"{prefix}:{reader}", {post.id: post.stamp})
            pipeline.zremrangebyrank(f"{prefix}:{reader}", 0, -TIMELINE_ENTRIES - 1)
        pipeline.execute()
    return time.perf_counter() - started


async def check_inboxes(site, workload):
    """A rate counts only if the rows are there."""
    for reader in workload.rng.sample(range(READERS), 50):
        name = f"reader-{reader}"
        authors = [author for author, followers in workload.followers.items() if name in followers]
        expected = {post for author in authors for post in workload.published[author]}
        if {entry.post_id for entry in await site.data.inboxes.newest(name, 10**6, None, 0)} != expected:
            sys.exit(f"the inbox of {name} is wrong")


async def measure(site, client, options):
    workload, prefix = Workload(), f"{site.settings.namespace}:zadd"
    rows = options.posts * FOLLOWERS_EACH
    with worker(site.settings) as peak:
        pairs = [(reader, author) for author, readers in workload.followers.items() for reader in readers]
        await time_feedloom(site, (FollowAdded(v=1, at=NO_TIME, user=user, target=target) for user, target in pairs))
        for readers in chunks(sorted({reader for reader, _ in pairs}), 1_000):
            await time_feedloom(site, [UserActive(v=1, at=from_micros(system_clock()), user=each) for each in readers])
        await time_feedloom(site, workload.posts(3 * options.posts))  # warms the JVMs

        ratios = []
        for number in range(1, options.rounds + 1):
            posts = workload.posts(options.posts)
            ours = rows / await time_feedloom(site, posts)
            theirs = rows / await asyncio.to_thread(time_redis, client, prefix, workload, posts)
            ratios.append(ours / theirs)
            print(f"round {number}: Feedloom {ours:,.0f} rows/s, Redis pipeline {theirs:,.0f}, ratio {ratios[-1]:.2f}")
        print(f"median ratio {statistics.median(ratios):.2f}; worker peak {peak[0]:.0f} MB")

    offsets = await publish(site, workload.posts(options.backlog))
    started = time.perf_counter()
    with worker(site.settings) as peak:
        await wait_for_lag_0(site, offsets)
        rate = options.backlog * FOLLOWERS_EACH / (time.perf_counter() - started)
        print(f"{options.backlog:,} posts waiting: {rate:,.0f} rows/s with start-up; worker peak {peak[0]:.0f} MB")
    await check_inboxes(site, workload)
    print("50 sampled inboxes hold exactly the posts published")


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--posts", type=int, default=3_000, help="posts a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--backlog", type=int, default=100_000, help="posts waiting when the last worker starts")
    options = parser.parse_args()
    servers = {name: os.environ.get(name, "") for name in ("FEEDLOOM_KAFKA", "FEEDLOOM_CASSANDRA", "FEEDLOOM_REDIS")}
    if not all(servers.values()):
        sys.exit('this needs all three servers: feedloom stack up && eval "$(feedloom stack env)"')
    settings = Settings.from_env(servers | {"FEEDLOOM_NAMESPACE": f"bench_{secrets.token_hex(4)}"})
    client = redis.Redis.from_url(settings.redis)
    async with connect(settings) as (store, log):
        try:
            await migrate(store, log)
            async with open_site(settings) as site:
                await measure(site, client, options)
        finally:
            await log.drop()
            await store.drop()
            for keys in chunks(client.scan_iter(f"{settings.namespace}:*", 1_000), 1_000):
                client.delete(*keys)


if __name__ == "__main__":
    uvloop.run(main())

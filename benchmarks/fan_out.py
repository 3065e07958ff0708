"""Fan-out from publish to `lag` 0, beside a Redis ZADD and trim pipeline on the same posts and followers.

    eval "$(feedloom stack env)" && python -m benchmarks.fan_out

It works in a namespace of its own, which it removes. Run nothing else beside it.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time
from collections import defaultdict

import redis
import uvloop

from benchmarks.harness import TEXT, new_post, now, publish, seconds_to_apply, throwaway_site, wait_for_lag_0, worker
from feedloom.schemas.events import FollowAdded, UserActive
from feedloom.schemas.times import NO_TIME
from feedloom.storage.concurrency import chunks

AUTHORS, READERS, FOLLOWERS_EACH = 500, 5_000, 100
TIMELINE_ENTRIES = 1_000
LONGEST_TEXT = "\N{OWL}" * 10_000


class Workload:
    def __init__(self):
        self.rng = random.Random(1)
        readers = [f"reader-{number}" for number in range(READERS)]
        self.followers = {f"author-{number}": self.rng.sample(readers, FOLLOWERS_EACH) for number in range(AUTHORS)}
        self.published = defaultdict(list)

    def posts(self, count, text=TEXT):
        posts = [new_post(author, text) for author in self.rng.choices(list(self.followers), k=count)]
        for post in posts:
            self.published[post.author].append(post.post_id)
        return posts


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
    with worker(site.settings) as process:
        pairs = [(reader, author) for author, readers in workload.followers.items() for reader in readers]
        await seconds_to_apply(site, (FollowAdded(v=1, at=NO_TIME, user=user, target=target) for user, target in pairs))
        for readers in chunks(sorted({reader for reader, _ in pairs}), 1_000):
            await seconds_to_apply(site, [UserActive(v=1, at=now(), user=each) for each in readers])
        await seconds_to_apply(site, workload.posts(3 * options.posts))  # warms the JVMs

        ratios = []
        for number in range(1, options.rounds + 1):
            posts = workload.posts(options.posts)
            ours = rows / await seconds_to_apply(site, posts)
            theirs = rows / await asyncio.to_thread(time_redis, client, prefix, workload, posts)
            ratios.append(ours / theirs)
            print(f"round {number}: Feedloom {ours:,.0f} rows/s, Redis pipeline {theirs:,.0f}, ratio {ratios[-1]:.2f}")
        print(f"median ratio {statistics.median(ratios):.2f}; worker peak {process.peak_megabytes:.0f} MB")

    for count, text in ((options.backlog, TEXT), (options.backlog // 10, LONGEST_TEXT)):
        offsets = await publish(site, workload.posts(count, text), at_once=500)
        started = time.perf_counter()
        with worker(site.settings) as process:
            await wait_for_lag_0(site, offsets)
            rate = count * FOLLOWERS_EACH / (time.perf_counter() - started)
        print(
            f"{count:,} posts of {len(text.encode()):,} bytes waiting: {rate:,.0f} rows/s with start-up; "
            f"worker peak {process.peak_megabytes:.0f} MB"
        )
    await check_inboxes(site, workload)
    print("50 sampled inboxes hold exactly the posts published")


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--posts", type=int, default=3_000, help="posts a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--backlog", type=int, default=100_000, help="posts waiting when the last worker starts")
    options = parser.parse_args()
    async with throwaway_site() as site:
        await measure(site, redis.Redis.from_url(site.settings.redis), options)


if __name__ == "__main__":
    uvloop.run(main())

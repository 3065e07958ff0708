"""Authors with very many followers. The author's side of each follow is written straight to the store."""

import asyncio
import json
import statistics
import time
from collections import Counter
from itertools import count

from benchmarks.harness import (
    TEXT,
    activate,
    api,
    new_post,
    now,
    once,
    publish,
    seconds_to_apply,
    wait_for_lag_0,
    worker,
)
from benchmarks.http_load import Request, connected, paced
from feedloom.runtime.concurrency import bounded_map, chunks
from feedloom.schemas.events import FollowAdded
from feedloom.schemas.tables import ACTIVE_FOLLOWERS, INBOX, MEMBERS
from feedloom.storage.cache.interface import Head
from feedloom.storage.counts.shards import HEADER, Header, Membership
from feedloom.storage.inbox.coverage import row_seconds
from feedloom.storage.store import Write
from feedloom.streams.backlog import wait_until_applied

LARGE, SMALL = 99_999, 100
SAMPLES = 200


def fans_of(author, total):
    return (f"{author}-fan-{number}" for number in range(total))


async def load_followers(data, author, total):
    shards, sizes = data.followers._shards, Counter()
    member = Membership(0, removed=False).encode()

    async def load(numbered):
        homes = [(0 if n < data.bounds.first_shard_rows else shards.overflow_of(fan), fan) for n, fan in numbered]
        sizes.update(shard for shard, _ in homes)
        keys = {shard: [shards.key(author, shard)] for shard in sizes}
        await data.store.write(MEMBERS, [Write(keys[shard], fan, member, 0) for shard, fan in sorted(homes)])

    await bounded_map(load, chunks(enumerate(fans_of(author, total)), 10_000), 2)
    headers = {(author, shard): Header(1, size, size) for shard, size in sizes.items()}
    await data.store.write(
        MEMBERS, [Write([shards.key(*at)], HEADER, each.encode(), 0) for at, each in headers.items()]
    )
    await shards.save_sizes(headers)


async def measure_large(site, report, options):
    """One follower short of a celebrity, each with a lease and a cached head."""
    data, fans, lease_seconds = site.data, list(fans_of("large", LARGE)), site.settings.lease_seconds

    async def empty_head(_):
        return Head(b"", [], 0)

    async def cache_head(fan):
        while not await data.cache.fill_head(fan, empty_head):
            await asyncio.sleep(0.1)

    async def other_post():
        await publish(site, [post := new_post("small")])
        while not await data.inboxes.holds("small-fan-0", post.post_id):
            await asyncio.sleep(0.02)

    with worker(site.settings) as process:
        await load_followers(data, "large", LARGE)
        await seconds_to_apply(
            site, [FollowAdded(v=1, at=now(), user=f, target="small") for f in fans_of("small", SMALL)]
        )
        leases = (Write(["large"], fan, b"%d" % lease_seconds, data.clock()) for fan in fans)
        await data.store.write(ACTIVE_FOLLOWERS, leases, row_seconds(lease_seconds))
        await activate(site, list(fans_of("small", SMALL)))
        await bounded_map(cache_head, fans, 200)

        seconds, delays, cache_version = [], [], (await data.versions.refresh()).cache_version
        for _ in range(2 + options.rounds):
            others = asyncio.create_task(paced(other_post, 10, 3))
            started = time.perf_counter()
            await wait_until_applied(data.progress, await publish(site, [post := new_post("large")]))
            seconds.append(time.perf_counter() - started)
            delays.append(await others)
            await wait_for_lag_0(site, {})
    assert len(await data.store.get(INBOX, fans, [post.post_id])) == LARGE
    assert (await data.versions.refresh()).cache_version == cache_version, (
        "the cache was lost, which spared the worker its heads"
    )
    report.value("A post to 99,999 active followers", "s", statistics.median(seconds[2:]))
    report.value("The slowest other post meanwhile", "ms", max(map(max, delays[2:])))
    report.memory("a worker", "99,999 followers", process.peak_megabytes)


async def measure_huge(site, report, options):
    """Writes are timed from the request until a worker has applied them."""
    total, numbers, body = options.huge_followers, count(site.data.clock()), json.dumps({"text": TEXT}).encode()
    await once(site, f"{total} followers", lambda: load_followers(site.data, "huge", total))
    small = f"small-{next(numbers)}"
    await load_followers(site.data, small, SMALL)
    actions = {
        "A post": lambda author: Request(f"/v1/users/{author}/posts", "POST", body),
        "A follow": lambda author: Request(f"/v1/users/new-{next(numbers)}/following/{author}", "PUT"),
        "A page of followers": lambda author: Request(f"/v1/users/{author}/followers"),
    }

    async def median_milliseconds(action, author):
        times = []
        async with connected(server.port) as [connection]:
            for _ in range(SAMPLES // 4):
                request, applied = action(author), await site.data.progress.read()
                started = time.perf_counter()
                await connection.send(request)
                while request.method != "GET" and await site.data.progress.read() == applied:
                    await asyncio.sleep(0.001)
                times.append(1000 * (time.perf_counter() - started))
        return statistics.median(times)

    with worker(site.settings) as process, api(site.settings) as server:
        await seconds_to_apply(site, [FollowAdded(v=1, at=now(), user="first", target="second")])
        for name, action in reversed(actions.items()):  # follows come after the pages, and would lengthen them
            rounds = [
                [await median_milliseconds(action, a) for a in ("huge", small)] for _ in range(1 + options.rounds)
            ]
            huge_times, small_times = zip(*rounds[1:], strict=True)
            report.compare(f"{name}, {total:,} followers", "ms", huge_times, "100 followers", small_times)
    assert (await site.data.followers.sizes(["huge"]))["huge"] > total
    report.memory("a worker", f"{total:,} followers", process.peak_megabytes)

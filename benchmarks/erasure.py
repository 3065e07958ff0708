"""Erasing a heavy user, while another author posts to an active follower.

eval "$(feedloom stack env)" && python -m benchmarks.erasure
"""

import argparse
import asyncio
import statistics
import sys
import time

import uvloop

from benchmarks.harness import new_post, now, publish, seconds_to_apply, throwaway_site, wait_for_lag_0, worker
from feedloom.runtime.concurrency import chunks
from feedloom.schemas.events import FollowAdded, LikeAdded, UserActive, UserDeleted

PAUSE_SECONDS = 0.2


async def delivery_seconds(site):
    """From publishing another author's post until it is in their follower's inbox."""
    post, started = new_post("bystander"), time.perf_counter()
    await publish(site, [post])
    while not await site.data.inboxes.holds("reader", post.post_id):
        await asyncio.sleep(0.01)
    seconds = time.perf_counter() - started
    await asyncio.sleep(PAUSE_SECONDS)
    return seconds


def describe(title, delays):
    median, slowest = statistics.median(delays) * 1000, max(delays) * 1000
    print(f"{title}: {len(delays)} other posts arrived in {median:.0f} ms (median), {slowest:.0f} ms at most")


async def leftovers(site, post_ids, liked_ids):
    posts = likes = 0
    for ids in chunks(post_ids, 1_000):
        posts += sum(not post.deleted for post in (await site.data.posts.load_uncached(ids)).values())
    for ids in chunks(liked_ids, 1_000):
        likes += sum(each.counts.likes for each in (await site.data.post_counts.load_uncached(ids)).values())
    return posts, likes


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000, help="the user's posts, and as many likes")
    rows = parser.parse_args().rows
    posts = [new_post("leaver") for _ in range(rows)]
    post_ids, liked_ids = [post.post_id for post in posts], [new_post("other").post_id for _ in range(rows)]
    async with throwaway_site() as site:
        with worker(site.settings) as process:
            await seconds_to_apply(site, [FollowAdded(v=1, at=now(), user="reader", target="bystander"), *posts])
            await seconds_to_apply(site, (LikeAdded(v=1, at=now(), user="leaver", post=each) for each in liked_ids))
            await seconds_to_apply(site, [UserActive(v=1, at=now(), user="reader")])
            print("stored posts and counted likes before:", await leftovers(site, post_ids, liked_ids))
            describe("idle", [await delivery_seconds(site) for _ in range(20)])

            started, delays = time.perf_counter(), []
            offsets = await publish(site, [UserDeleted(v=1, at=now(), user="leaver")])
            erasing = asyncio.create_task(wait_for_lag_0(site, offsets, poll_seconds=1))
            while not erasing.done():
                delays.append(await delivery_seconds(site))
            await erasing
            describe(f"erasing, {time.perf_counter() - started:.0f} s", delays)
            print(f"worker peak {process.peak_megabytes:.0f} MB, loading included")
        print("stored posts and counted likes after:", left := await leftovers(site, post_ids, liked_ids))
    sys.exit("rows were left" if any(left) else 0)


if __name__ == "__main__":
    uvloop.run(main())

"""Loads a graph and posts, and checks that a replay, a rebuilt keyspace and an export all serve the same.

    eval "$(feedloom stack env)" && python -m benchmarks.same_everywhere follows.txt.gz

It also reruns the import, times `verify`, and times live posts to an inbox during the replay.
"""

import argparse
import asyncio
import csv
import hashlib
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import uvloop

from benchmarks.check_homes import read_graph
from benchmarks.harness import (
    new_post,
    now,
    publish,
    seconds_to_apply,
    throwaway_site,
    timed_command,
    wait_for_lag_0,
    worker,
    write_posts,
)
from feedloom.schemas.events import FollowAdded, UserActive
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import COUNTS, MEMBERS, RELATIONS
from feedloom.site import connect, open_site
from feedloom.timeline.post_reads import PostReads
from feedloom.timeline.profiles import Profiles

LIVE_PAUSE_SECONDS = 0.1


async def served(site, readers):
    """Each whole home with its posts' counts, and the reader's own counts."""
    reader, profiles, answers = PostReads(site.data, lambda _: None), Profiles(site.data), {}
    for user in readers:
        page = await reader.home(user, 100)
        posts = page.items
        while page.next_cursor:
            page = await reader.home(user, 100, page.next_cursor)
            posts += page.items
        answers[user] = (posts, await profiles.one(user, None, for_server=True))
    return answers


async def compare(title, site, original):
    answers = await served(site, original)
    same = sum(answers[user] == original[user] for user in original)
    print(f"{title}: {same} of {len(original)} homes and profiles are the same", flush=True)
    return same == len(original)


async def step(settings, *arguments, output=None):
    run = await timed_command(settings, *arguments, output=output)
    print(f"{arguments[0]}: {run.seconds:.0f} s, {run.megabytes:.0f} MB. {run.said}", flush=True)
    return run


async def fingerprint(store):
    digest = hashlib.blake2b()
    for table in (RELATIONS, MEMBERS, COUNTS):
        async for row in store.scan(table):
            digest.update(msgspec.msgpack.encode(row))
    return digest.digest()


async def rerun(site, follows):
    before = await fingerprint(site.data.store)
    await step(site.settings, "import", "follows", follows)
    unchanged = await fingerprint(site.data.store) == before
    print(f"the rerun changed {'nothing' if unchanged else 'THE STORE'}", flush=True)
    return unchanged


async def replay_beside_live_posts(site):
    await seconds_to_apply(site, [FollowAdded(v=1, at=now(), user="live-reader", target="live-author")])
    await seconds_to_apply(site, [UserActive(v=1, at=now(), user="live-reader")])
    replaying, delays = asyncio.create_task(step(site.settings, "replay")), []
    while not replaying.done():
        post, started = new_post("live-author"), time.perf_counter()
        await publish(site, [post])
        while not await site.data.inboxes.holds("live-reader", post.post_id):
            await asyncio.sleep(0.01)
        delays.append(1000 * (time.perf_counter() - started))
        await asyncio.sleep(LIVE_PAUSE_SECONDS)
    await replaying
    p99 = statistics.quantiles(delays, n=100)[-1]
    print(
        f"{len(delays):,} live posts: median {statistics.median(delays):.0f} ms, p99 {p99:.0f}, most {max(delays):.0f}"
    )


async def rebuild(settings, original):
    rebuilt = msgspec.structs.replace(settings, keyspace=f"{settings.namespace}_next")
    await step(rebuilt, "migrate")
    try:
        async with open_site(rebuilt) as site:
            started = time.perf_counter()
            with worker(rebuilt) as process:
                await wait_for_lag_0(site, {}, poll_seconds=1)
            print(f"rebuild: {time.perf_counter() - started:.0f} s, {process.peak_megabytes:.0f} MB")
            return await compare("rebuilt", site, original)
    finally:
        async with connect(rebuilt) as (store, _):
            await store.drop()


async def move_to_embedded(settings, folder, original):
    embedded = Settings(data_dir=str(folder / "embedded"))
    await step(settings, "export", output=folder / "export.jsonl")
    await step(embedded, "import", "events", folder / "export.jsonl")
    async with open_site(embedded) as site:
        return await compare("embedded", site, original)


def write_tables(follows, folder, options):
    """Returns the readers to compare. The more followers, the more posts."""
    rng, graph = random.Random(1), read_graph(follows)
    write_posts(
        folder / "posts.csv",
        [a for authors in graph.values() for a in sorted(authors)],
        options.posts,
        with_ids=True,
        links=True,
    )
    users = sorted(graph)
    with (folder / "likes.csv").open("w") as file:
        likes = ((rng.choice(users), rng.randint(1, options.posts)) for _ in range(options.posts // 10))
        csv.writer(file).writerows([("user", "post"), *likes])
    return rng.sample(users, min(len(users), options.readers))


async def measure(site, folder, options):
    settings, readers = site.settings, write_tables(options.follows, folder, options)
    with worker(settings):
        await step(settings, "import", "follows", options.follows)
        if not options.posts:
            return [await rerun(site, options.follows)]
        for kind in ("posts", "likes"):
            await step(settings, "import", kind, folder / f"{kind}.csv", "--id-map", folder / "map.csv")
        original = await served(site, readers)
        print(f"the sampled homes have {sum(len(posts) for posts, _ in original.values()):,} entries")
        await step(settings, "verify", "--sample", options.readers)
        await replay_beside_live_posts(site)
        results = [await compare("replayed", site, original)]
        results.append(await move_to_embedded(settings, folder, original))
        results.append(await rebuild(settings, original))
        return [*results, await rerun(site, options.follows)]


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("follows", type=Path)
    parser.add_argument("--posts", type=int, default=200_000, help="0 stops after the graph")
    parser.add_argument("--readers", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        async with throwaway_site() as site:
            return all(await measure(site, Path(folder), options))


if __name__ == "__main__":
    sys.exit(not uvloop.run(main()))

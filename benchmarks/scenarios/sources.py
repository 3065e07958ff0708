"""Homes with tags and groups, a very busy tag, a very large group, and a full list."""

import json
import random
import statistics
import time

from msgspec.structs import replace

from benchmarks.harness import (
    TEXT,
    activate,
    api,
    home_of,
    new_post,
    now,
    seconds_to_apply,
    wait_for_compactions,
    wait_for_lag_0,
    worker,
)
from benchmarks.http_load import Request, alternating_medians, answers, connected
from benchmarks.scenarios.audiences import fans_of, load_followers
from feedloom.runtime.concurrency import bounded_map, chunks
from feedloom.schemas.events import FollowAdded, GroupUpdated, ListAdded, MemberAdded, PostCreated, TagFollowed
from feedloom.schemas.ids import group_source, snowflake, tag_source
from feedloom.schemas.tables import POSTS
from feedloom.schemas.times import NO_TIME
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_cells import writes_of

AUTHORS, SHARED, READERS, EACH = 1_000, 100, 200, 20
BUSY, QUIET, READ_POSTS = 1_000_000, 3_000, 3_000
LARGE, SMALL = 1_000_000, 100
MONTH_MS = 30 * 86_400_000


async def measure(site, report, options):
    async def compare(name, requests, against, others):
        times, other_times = await alternating_medians(server.port, requests, others, options.rounds, warm_up=3)
        report.compare(name, "ms", times, against, other_times)

    with worker(site.settings), api(site.settings, processes=1) as server:
        await _load_homes(site)
        for tag, total in (("busy", BUSY), ("quiet", QUIET)):
            await _store_tag(site.data, tag, total)
        await _load_groups(site)
        await wait_for_compactions(site)

        plain, mixed = ([Request(home_of(f"{kind}-{n}")) for n in range(READERS)] for kind in ("plain", "mixed"))
        await compare("Home with 20 followees, 20 tags and 20 groups", mixed, "60 followees", plain)
        await compare("A list of 1,000", [Request("/v1/users/plain-0/lists/all/posts")] * READERS, "a warm home", plain)
        for page in (1, 100):
            busy, quiet = [[Request(await _page_of(server, tag, page))] * READERS for tag in ("busy", "quiet")]
            await compare(f"Page {page} of a tag with {BUSY:,} posts", busy, f"one with {QUIET:,}", quiet)
        rounds = [[await _posting(site, server, g) for g in ("large", "small")] for _ in range(1 + options.rounds)]
        large, small = zip(*rounds[1:], strict=True)
        report.compare(f"A post to a group of {LARGE:,}", "ms", large, f"a group of {SMALL}", small)


async def _load_homes(site):
    rng, authors = random.Random(1), [f"author-{number}" for number in range(AUTHORS)]
    names = [f"shared-{number}" for number in range(SHARED)]
    choices = [ListAdded(v=1, at=NO_TIME, user="plain-0", list="all", target=author) for author in authors]
    choices += [GroupUpdated(v=1, at=NO_TIME, group=name, access="closed") for name in names]
    for number in range(READERS):
        plain, mixed = f"plain-{number}", f"mixed-{number}"
        choices += [FollowAdded(v=1, at=NO_TIME, user=plain, target=each) for each in rng.sample(authors, 3 * EACH)]
        choices += [FollowAdded(v=1, at=NO_TIME, user=mixed, target=each) for each in rng.sample(authors, EACH)]
        choices += [TagFollowed(v=1, at=NO_TIME, user=mixed, tag=each) for each in rng.sample(names, EACH)]
        choices += [MemberAdded(v=1, at=NO_TIME, user=mixed, group=each) for each in rng.sample(names, EACH)]
    await seconds_to_apply(site, choices)
    await activate(site, [f"{kind}-{number}" for kind in ("plain", "mixed") for number in range(READERS)])
    # Each tag and group gets as many posts as an author.
    places = [{}] * AUTHORS + [{"tags": [name]} for name in names] + [{"group": name} for name in names]
    await seconds_to_apply(site, [replace(new_post(rng.choice(authors)), **rng.choice(places)) for _ in range(12_000)])


async def _store_tag(data, tag, total):
    """Over a month, straight to the store. Only the posts that a hundred pages reach are stored with their text."""
    end_ms, node = data.clock() // 1000 - MONTH_MS, 600 + len(tag)
    ids = [snowflake(end_ms - number * MONTH_MS // total, node, 0) for number in range(total)]
    await bounded_map(data.outboxes.shared.add, chunks((Entry(each, tag_source(tag)) for each in ids), 2_000), 2)
    posts = (PostCreated(v=1, at=NO_TIME, id=each, author="tagger", text=TEXT, tags=[tag]) for each in ids[:READ_POSTS])
    await data.store.write(POSTS, [write for post in posts for write in writes_of(post)])


async def _page_of(server, tag, number):
    path = first = f"/v1/tags/{tag}/posts?viewer=plain-0"
    for _ in range(number - 1):
        [page] = await answers(server.port, [path])
        assert len(page["items"]) == 20
        path = f"{first}&cursor={page['next_cursor']}"
    return path


async def _load_groups(site):
    """The same active members are in both. The large group's others are only stored on its side."""
    await load_followers(site.data, group_source("large"), LARGE - SMALL)
    members = list(fans_of("small", SMALL))
    await seconds_to_apply(
        site, [MemberAdded(v=1, at=now(), user=user, group=group) for user in members for group in ("large", "small")]
    )
    await activate(site, members)


async def _posting(site, server, group):
    """The median milliseconds from a request until a worker has applied it."""
    request, times = Request("/v1/users/small-fan-0/posts", "POST", json.dumps({"group": group}).encode()), []
    async with connected(server.port) as [connection]:
        for _ in range(30):
            started = time.perf_counter()
            await connection.send(request)
            await wait_for_lag_0(site, {}, poll_seconds=0.002)
            times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)

"""One seed: work under faults, heal, and write down what is in the log and what is served."""

import asyncio
import random

import httpx

from feedloom import AsyncClient, InvalidInput, NotFound, Unavailable
from feedloom.runtime.retrying import until_available
from feedloom.schemas.events import decode_event
from feedloom.schemas.topics import FACT_TOPICS
from feedloom.site import connect
from feedloom.streams.log_walk import LogWalk
from tests.faults.nemesis import Nemesis, possible_faults
from tests.faults.record import Record
from tests.faults.workload import Workload
from tests.support.events import unique
from tests.support.notification_model import as_modelled, in_one_order
from tests.support.pull_model import as_in_the_model
from tests.support.waiting import eventually

USERS, FAULTS_A_SEED = 10, 6
SETTINGS = {"partitions": 4, "celebrity_threshold": 6, "active_seconds": 10, "timeline_cache_size": 30}
"""Small, so that a short run crosses the threshold, the end of a lease and the cut of a cached head."""


async def run_seed(cluster, seed, faults=None):
    """`faults` are names, or a function that takes the nemesis."""
    rng, prefix = random.Random(seed), unique("user")
    record = Record(seed, [f"{prefix}-{number}" for number in range(USERS)])
    async with connect(cluster.settings) as (_, log), httpx.AsyncClient(trust_env=False) as http:
        starts = await until_available(lambda: _ends(log))
        nemesis, possible = (
            Nemesis(cluster, rng, record),
            possible_faults(cluster.settings.mode, cluster.settings.redis, cluster.redis, cluster.is_isolated),
        )
        faults = rng.sample(possible, FAULTS_A_SEED) if faults is None else faults
        harm = faults(nemesis) if callable(faults) else nemesis.inflict(faults)
        try:
            await Workload(http, [api.url for api in cluster.apis], record, cluster.settings).run_beside(harm)
            await _observe(cluster, log, starts, record)
        except AssertionError as error:
            record.mishaps.append(f"no recovery: {error}")
    record.mishaps += [f"{process.name} ended unasked" for process in cluster.processes if not process.pid]
    return record


async def _observe(cluster, log, starts, record):
    for process in cluster.processes:
        await eventually(lambda process=process: process.passes("readyz"), seconds=120)
    ends = None
    one, other = (AsyncClient(api.url, retries=20, trust_env=False) for api in cluster.apis)
    async with one, other:
        while ends != (ends := await until_available(lambda: _ends(log))):  # a write that was given up may still land
            await eventually(lambda: _lag(one), lambda lag: lag == 0, seconds=180)
            await asyncio.sleep(1)  # that for which the promise of freshness allows
            record.served, by_other = await asyncio.gather(_served(one, record), _served(other, record))
        await eventually(lambda: _webhooks_waiting(one), lambda waiting: waiting == 0, seconds=180)
    record.mishaps += [
        f"the two API processes differ for {user}: the second has {by_other.get(user)}"
        for user in record.users
        if record.served.get(user) != by_other.get(user)
    ]
    record.webhooks = list(cluster.receiver.taken.values())
    cluster.receiver.taken.clear()
    for partition, end in ends.items():
        async for each in LogWalk(log, partition, starts.get(partition, 0), end).records():
            try:
                record.log.append(decode_event(each.value, each.appended_micros))
            except InvalidInput as error:
                record.mishaps.append(f"an event in the log is refused: {error}")


async def _lag(client):
    try:
        return (await client.status()).lag
    except Unavailable as error:
        return str(error)


async def _webhooks_waiting(client):
    return (await client.status()).webhooks_waiting


async def _ends(log):
    return {partition: end for partition, (_, end) in (await log.extents()).items() if partition[0] in FACT_TOPICS}


async def _served(client, record):
    return {user: seen for user in record.users if (seen := await _served_to(client, user, record))}


async def _served_to(client, user, record):
    async def ids(listing):
        return sorted([each.id async for each in listing(user)])

    async def posts(items):
        return [as_in_the_model(post) async for post in items]

    try:
        counts = (await client.get_profile(user)).counts
    except NotFound:
        return None
    return {
        "home": await posts(client.iter_home(user)),
        "posts": await posts(client.iter_posts(user, viewer=user)),
        "tag": await posts(client.iter_tag_posts(record.tag, viewer=user)),
        "group": await posts(client.iter_group_posts(record.group, viewer=user)),
        "list": await posts(client.iter_timeline(user, "list")),
        "bookmarks": await posts(client.iter_reacted_posts(user, "bookmark")),
        "requests": await ids(client.iter_follow_requests),
        "following": await ids(client.iter_following),
        "followers": await ids(client.iter_followers),
        "blocks": await ids(client.iter_blocks),
        "mutes": await ids(client.iter_mutes),
        "notifications": in_one_order([as_modelled(each) async for each in client.iter_notifications(user)]),
        "counts": [counts.followers, counts.following],
    }

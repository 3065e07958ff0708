"""500 authors with 100 active followers each: fan-out, time to a reader, depth, memory and the embedded mode."""

import asyncio
import json
import random
from functools import partial
from itertools import cycle
from tempfile import TemporaryDirectory

from benchmarks.cpu import CpuMeter, server_processes
from benchmarks.harness import (
    TEXT,
    activate,
    api,
    home_of,
    new_post,
    publish,
    seconds_to_apply,
    wait_for_compactions,
    wait_for_lag_0,
    worker,
)
from benchmarks.http_load import Request, answers, connected, paced, peak_rate
from benchmarks.peers.zadd import ZaddPeer
from benchmarks.report import percentile
from benchmarks.scenarios.depth import measure_depth
from benchmarks.scenarios.publishing import measure_publishing
from feedloom.schemas.events import FollowAdded
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import NO_TIME
from feedloom.site import open_site

AUTHORS, READERS, FOLLOWERS_EACH = 500, 5_000, 100
POSTS_A_ROUND, SAMPLED_READERS, BACKLOG = 3_000, 2_000, 50_000
ROWS_A_ROUND = POSTS_A_ROUND * FOLLOWERS_EACH
IDLE_SECONDS = 20
AVID = "avid"
"""A reader who follows every author."""
LONGEST_TEXT = "\N{OWL}" * 10_000


class Workload:
    def __init__(self):
        self.rng = random.Random(1)
        self.readers = [f"reader-{number}" for number in range(READERS)]
        self.followers = {
            f"author-{number}": [AVID, *self.rng.sample(self.readers, FOLLOWERS_EACH - 1)] for number in range(AUTHORS)
        }
        self.sample = self.readers[:SAMPLED_READERS]

    def posts(self, count=POSTS_A_ROUND, text=TEXT):
        return [new_post(author, text) for author in self.rng.choices(list(self.followers), k=count)]

    async def load(self, site):
        pairs = ((reader, author) for author, readers in self.followers.items() for reader in readers)
        await seconds_to_apply(site, (FollowAdded(v=1, at=NO_TIME, user=user, target=target) for user, target in pairs))
        await activate(site, [AVID, *self.readers])


async def measure(site, report, options):
    workload = Workload()
    with worker(site.settings) as process, api(site.settings) as server:
        await workload.load(site)
        await answers(server.port, map(home_of, [AVID, *workload.readers]))  # so every delivery meets a cached head
        programs = {"API": server, "worker": process} | server_processes(site.settings)
        await _fan_out(site, programs, workload, report, options)
        await _posting(site, server, programs, workload, report, options)
        await (measure_publishing if site.settings.postgres else _beside_embedded)(
            site, server, workload, report, options
        )
        await wait_for_compactions(site)
        await _until_readable(server, workload, report)
        await measure_depth(site, server, [AVID] * options.rounds, "pushed", report)
        await _idle(programs, report)
        if site.settings.kafka:
            await _with_commit_log(site, workload, report, options)
    report.memory("an API process", "uniform", server.peak_megabytes)
    report.memory("a worker", "uniform", process.peak_megabytes)
    if site.settings.redis:
        await _backlogs(site, workload, report)


async def _beside_zadd(site, workload, peer, rounds, meter):
    ours, theirs = [], []
    for _ in range(rounds):
        posts = workload.posts()
        with meter:
            ours.append(ROWS_A_ROUND / await seconds_to_apply(site, posts))
        meter.requests += len(posts)
        theirs.append(ROWS_A_ROUND / await peer.seconds_to_deliver(posts))
    return ours, theirs


async def _fan_out(site, programs, workload, report, options):
    await seconds_to_apply(site, workload.posts(3 * POSTS_A_ROUND))  # warms the JVMs
    with ZaddPeer(site.settings, workload.followers) as peer:
        since = new_post(AVID).post_id
        ours, theirs = await _beside_zadd(site, workload, peer, options.rounds, meter := CpuMeter(programs))
        report.cpu("Fan-out, 100 followers a post", meter)
        await peer.check_agrees(site, [AVID, *workload.sample[:50]], since)
        report.compare("Fan-out, 100 followers a post", "rows/s", ours, "the ZADD pipeline", theirs)

        posts = workload.posts()
        scripted = [ROWS_A_ROUND / await peer.seconds_by_script(posts)]
        ours = [ROWS_A_ROUND / await seconds_to_apply(site, posts)]
        report.compare("Fan-out, beside a script", "rows/s", ours, "ZADD in one Lua call a post", scripted)

        if not site.settings.redis:
            return
        # Unread, a head grows to an eighth over its size before it is trimmed.
        line, key, sizes = site.data.cache.connection, f"{site.settings.keyspace_name}:inbox:{AVID}", []
        await site.data.inboxes.load_head(AVID)
        for _ in range(30):
            await seconds_to_apply(site, workload.posts(10))
            assert await line.call("LLEN", key) > site.settings.timeline_cache_size
            sizes.append(await line.call("MEMORY", "USAGE", key, "SAMPLES", 0))
        report.compare("A full cached timeline", "bytes", [max(sizes)], "a sorted set", [peer.bytes_of(AVID)])


async def _with_commit_log(site, workload, report, options):
    async def set_durable(durable):
        keyspace = f"{site.settings.keyspace_name}_derived"
        await site.data.store._session.define(f'ALTER KEYSPACE "{keyspace}" WITH durable_writes = {durable}')

    await set_durable(True)
    with ZaddPeer(site.settings, workload.followers) as peer:
        ours, theirs = await _beside_zadd(site, workload, peer, options.rounds, CpuMeter({}))
    await set_durable(False)
    report.compare("Fan-out with a synced commit log", "rows/s", ours, "the ZADD pipeline", theirs)


async def _beside_embedded(site, server, workload, report, options):
    with TemporaryDirectory() as folder:
        async with open_site(settings := Settings(data_dir=folder)) as embedded:
            with api(settings) as embedded_server:
                await workload.load(embedded)
                rates = {"embedded": [], "cluster": []}
                for _ in range(options.rounds):
                    posts = workload.posts()
                    rates["embedded"].append(ROWS_A_ROUND / await seconds_to_apply(embedded, posts))
                    rates["cluster"].append(ROWS_A_ROUND / await seconds_to_apply(site, posts))
                report.compare("Embedded fan-out", "rows/s", rates["embedded"], "the cluster", rates["cluster"])

                paths = [home_of(reader) for reader in workload.sample]
                pages = [await answers(each.port, paths) for each in (embedded_server, server)]
                assert [page["items"] for page in pages[0]] == [page["items"] for page in pages[1]]
                requests, rates = cycle(map(Request, paths)), {"embedded": [], "cluster": []}
                for _ in range(options.rounds):
                    for name, each in (("embedded", embedded_server), ("cluster", server)):
                        rates[name].append(await peak_rate(each.port, requests, options.seconds))
                report.compare("Embedded warm home", "pages/s", rates["embedded"], "the cluster", rates["cluster"])
    report.memory("an embedded server", "uniform", embedded_server.peak_megabytes)


async def _posting(site, server, programs, workload, report, options):
    """Both are timed until every post is delivered."""
    body, authors, meter = json.dumps({"text": TEXT}).encode(), list(workload.followers), CpuMeter(programs)
    requests = iter(lambda: Request(f"/v1/users/{workload.rng.choice(authors)}/posts", "POST", body), None)
    over_http, in_bulk, finished = [], [], partial(wait_for_lag_0, site, {})
    await peak_rate(server.port, requests, options.seconds, finished, connections=64)
    for _ in range(options.rounds):
        over_http.append(await peak_rate(server.port, requests, options.seconds, finished, connections=64, meter=meter))
        in_bulk.append(POSTS_A_ROUND / await seconds_to_apply(site, workload.posts()))
    report.compare("Posting over HTTP, 64 at once", "posts/s", over_http, "the same posts in bulk", in_bulk)
    report.cpu("Posting over HTTP, 64 at once", meter)


async def _until_readable(server, workload, report):
    """From sending a post over HTTP until a follower's home has it."""
    body, rate = json.dumps({"text": TEXT}).encode(), 1_000 / 60

    async def post_and_read():
        author = workload.rng.choice(list(workload.followers))
        async with connected(server.port) as [connection]:
            post = await connection.json(f"/v1/users/{author}/posts", "POST", body)
            home = home_of(workload.followers[author][-1])
            while post["id"] not in [item["id"] for item in (await connection.json(home))["items"]]:
                await asyncio.sleep(0.005)

    await paced(post_and_read, rate, 10)
    delays = await paced(post_and_read, rate, 60)
    report.latencies("Post until readable", rate, delays)
    report.value("1,000 posts a minute until readable, p99", "ms", percentile(delays, 99))


async def _idle(programs, report):
    await asyncio.sleep(IDLE_SECONDS / 2)
    with CpuMeter(programs) as meter:
        await asyncio.sleep(IDLE_SECONDS)
    meter.requests = IDLE_SECONDS
    report.cpu("A second of an idle site", meter)


async def _backlogs(site, workload, report):
    for count, text in ((BACKLOG, TEXT), (BACKLOG // 10, LONGEST_TEXT)):
        offsets = await publish(site, workload.posts(count, text), at_once=500)
        with worker(site.settings) as process:
            await wait_for_lag_0(site, offsets)
        report.memory("a worker", f"{count:,} posts of {len(text.encode()):,} bytes waiting", process.peak_megabytes)

"""Reading home on a real graph, beside PostgreSQL."""

import asyncio
import json
import statistics
import sys
from datetime import datetime
from functools import partial
from itertools import cycle
from typing import NamedTuple

from benchmarks.cpu import CpuMeter, server_processes
from benchmarks.harness import TEXT, activate, api, delete_keys, home_of, wait_for_compactions, wait_for_lag_0, worker
from benchmarks.http_load import Request, answers, at_fixed_rate, one_at_a_time, peak_rate
from benchmarks.peers.sql_feed import sql_feed
from benchmarks.report import percentile
from benchmarks.scenarios.depth import measure_depth
from feedloom.runtime.concurrency import chunks

# The fewest followees, the most, and how many readers. They take turns.
FEW, MANY = (18, 22, 2_000), (200, 1_000, 600)
DORMANT_READERS = 40
MIX = "60% home, 30% profile, 10% posting"


class Sides(NamedTuple):
    server: object
    programs: dict
    """By name, every process of Feedloom's side."""
    peer: object


def joined_of(reader):
    return f"/v1/users/{reader}/joined"


async def measure(graph, report, options):
    site, total = graph.site, options.stored_posts
    groups = {20: graph.readers_following(*FEW), 300: graph.readers_following(*MANY)}
    for size, readers in groups.items():
        mean = statistics.mean(len(graph.followees[reader]) for reader in readers)
        report.note("readers", f"About {size} followees", {"readers": len(readers), "mean_followees": round(mean)})

    with worker(site.settings) as process, api(site.settings) as server:
        await graph.activate_everyone()
        smaller = None
        if await graph.store_history(0, total):
            smaller = await _page_times(graph, server, groups, options)
        for tenth in range(1, 10):
            await graph.store_history(tenth, total)

        async with sql_feed(site.settings, graph.followees, await graph.all_posts(total)) as peer:
            await _dormant(graph, server, peer, groups[300], report, options)
            larger = await _page_times(graph, server, groups, options)
            for name in larger if smaller else ():
                report.compare(f"{name}, {total:,} posts", "ms", larger[name], "a tenth of the posts", smaller[name])
            sides = Sides(server, {"API": server, "worker": process} | server_processes(site.settings), peer)
            await _warm_homes(sides, groups, report, options)
            await _ranked(server, groups[300], report, options)
            await _mix(graph, sides, [*groups[20], *groups[300]], report, options)
            await measure_depth(site, server, groups[300][: options.rounds], "pulled", report)
    report.memory("an API process", "graph", server.peak_megabytes)
    report.memory("a worker", "graph reads", process.peak_megabytes)


def _posts_in(pages):
    """The two spell a time differently."""
    return [[post | {"created_at": datetime.fromisoformat(post["created_at"])} for post in p["items"]] for p in pages]


def _check_agrees(ours, theirs):
    if not any(page["items"] for page in ours) or _posts_in(ours) != _posts_in(theirs):
        sys.exit("Feedloom and PostgreSQL serve different pages")


async def _cold_milliseconds(site, server, readers, *, empty_redis=True):
    times = []
    for reader in readers:
        if empty_redis:
            delete_keys(site.settings.keyspace_name)
        times += await one_at_a_time(server.port, [Request(home_of(reader))])
        await asyncio.sleep(0.02)  # for the activation to be published
        await wait_for_lag_0(site, {})
    return statistics.median(times)


async def _dormant(graph, server, peer, readers, report, options):
    """The first round warms both. Unless Redis is emptied, it has what the readers before have left there."""
    await wait_for_compactions(graph.site)
    for name, empty_redis in (("Redis empty", True), ("after other readers", False)):
        await graph.start_afresh()
        ours, theirs = [], []
        for chosen in list(chunks(readers, DORMANT_READERS))[: 1 + options.rounds]:
            ours.append(await _cold_milliseconds(graph.site, server, chosen, empty_redis=empty_redis))
            theirs.append(statistics.median(await one_at_a_time(peer.port, [Request(joined_of(r)) for r in chosen])))
        report.compare(f"A dormant reader's first page, {name}", "ms", ours[1:], "the plain JOIN", theirs[1:])
    _check_agrees(await answers(server.port, map(home_of, chosen)), await answers(peer.port, map(joined_of, chosen)))


async def _page_times(graph, server, groups, options):
    """For each round, the median milliseconds of a first page. It leaves every reader warm."""
    await wait_for_compactions(graph.site)
    await graph.start_afresh()
    turns = list(chunks(groups[20], DORMANT_READERS))[: 1 + options.rounds]
    cold = [await _cold_milliseconds(graph.site, server, readers) for readers in turns]
    everyone = [*groups[20], *groups[300]]
    await activate(graph.site, everyone)
    await answers(server.port, map(home_of, everyone))
    requests = [Request(home_of(reader)) for reader in groups[20]]
    warm = [statistics.median(await one_at_a_time(server.port, requests)) for _ in range(1 + options.rounds)]
    return {"A dormant reader's page": cold[1:], "A warm page": warm[1:]}


async def _beside_lateral(name, sides, requests, report, options, finished=None):
    """Returns the rates of each. A first round warms both."""
    meters = CpuMeter(sides.programs), CpuMeter({"API": sides.peer, "PostgreSQL": sides.peer.database})
    ours, theirs = [], []
    for own, other in [(None, None), *[meters] * options.rounds]:
        ours.append(await peak_rate(sides.server.port, requests, options.seconds, finished, meter=own))
        theirs.append(await peak_rate(sides.peer.port, requests, options.seconds, meter=other))
    report.compare(name, "requests/s", ours[1:], "the LATERAL query", theirs[1:])
    report.cpu(name, meters[0])
    report.cpu(f"{name}, on PostgreSQL", meters[1])
    return ours[1:], theirs[1:]


async def _warm_homes(sides, groups, report, options):
    server, _, peer = sides
    for size, readers in groups.items():
        paths, name = [home_of(reader) for reader in readers], f"Warm home, {size} followees"
        _check_agrees(await answers(server.port, paths), await answers(peer.port, paths))
        requests, joins = cycle(map(Request, paths)), cycle(Request(joined_of(reader)) for reader in readers)
        ours, lateral = await _beside_lateral(name, sides, requests, report, options)
        joined = [await peak_rate(peer.port, joins, options.seconds / 3) for _ in ours]
        report.compare(f"{name}, beside the JOIN", "requests/s", ours, "the plain JOIN", joined)

        rate = statistics.median(ours) / 2
        report.latencies(name, rate, times := await at_fixed_rate(server.port, requests, rate, 3 * options.seconds))
        report.value(f"{name}, p99 at half the peak rate", "ms", percentile(times, 99))
        rate = statistics.median(lateral) / 2
        report.latencies(
            f"LATERAL, {size} followees", rate, await at_fixed_rate(peer.port, requests, rate, 2 * options.seconds)
        )


async def _ranked(server, readers, report, options):
    plain, ranked = ([Request(home_of(reader) + suffix) for reader in readers] for suffix in ("", "/ranked"))
    rounds = [
        [statistics.median(await one_at_a_time(server.port, requests)) for requests in (ranked, plain)]
        for _ in range(1 + options.rounds)
    ]
    ranked_times, plain_times = zip(*rounds[1:], strict=True)
    report.compare("A ranked page", "ms", ranked_times, "a warm home page", plain_times)


async def _mix(graph, sides, readers, report, options):
    """Feedloom's time runs until every post is delivered."""
    (server, _, peer), rng, body = sides, graph.rng, json.dumps({"text": TEXT}).encode()
    profiles = [f"/v1/users/{author}/posts" for author in rng.sample(graph.authors, len(readers))]
    _check_agrees(await answers(server.port, profiles), await answers(peer.port, profiles))

    def next_request():
        if (draw := rng.random()) < 0.6:
            return Request(home_of(rng.choice(readers)))
        if draw < 0.9:
            return Request(rng.choice(profiles))
        return Request(f"/v1/users/{rng.choice(graph.authors)}/posts", "POST", body)

    requests, delivered = iter(next_request, None), partial(wait_for_lag_0, graph.site, {})
    ours, theirs = await _beside_lateral(MIX, sides, requests, report, options, delivered)
    rate = min(statistics.median(ours), statistics.median(theirs)) / 2
    for name, each in (("The mix", server), ("The mix on PostgreSQL", peer)):
        report.latencies(name, rate, await at_fixed_rate(each.port, requests, rate, 2 * options.seconds))

"""Fan-out on a real graph with everyone active, and what each celebrity threshold costs."""

import sys
from itertools import cycle, islice

import psutil
from msgspec.structs import replace

from benchmarks.cpu import CpuMeter, server_processes
from benchmarks.harness import activate, api, home_of, new_post, seconds_to_apply, worker
from benchmarks.http_load import Request, answers, one_at_a_time
from benchmarks.peers.zadd import ZaddPeer
from feedloom.runtime.concurrency import chunks

POSTS_A_ROUND = 5_000
THRESHOLDS = {"pure push": 10**9, "1,000": 1_000, "300": 300, "100": 100, "30": 30, "10": 10, "pure pull": 0}
SAMPLED_READERS, SAMPLED_POSTS, READS_EACH = 600, 2_000, 3


def _posts(graph, count):
    return [new_post(author) for author in graph.rng.choices(graph.authors, k=count)]


async def _check_leases(graph):
    for authors in chunks(graph.authors, 1_000):
        leases = await graph.site.data.coverage.leases(authors, len(graph.followees))
        for author in authors:
            if author not in leases or set(leases[author].readers) != set(graph.followers[author]):
                sys.exit(f"not every follower of {author} holds a lease")


async def measure_fan_out(graph, report, options):
    site, ours, theirs = graph.site, [], []
    with worker(site.settings) as process, ZaddPeer(site.settings, graph.followers) as peer:
        await graph.activate_everyone()
        await _check_leases(graph)
        await seconds_to_apply(site, _posts(graph, POSTS_A_ROUND))
        since, meter = new_post("nobody").post_id, CpuMeter({"worker": process} | server_processes(site.settings))
        for _ in range(options.rounds):
            posts = _posts(graph, POSTS_A_ROUND)
            rows = sum(len(graph.followers[post.author]) for post in posts)
            with meter:
                ours.append(rows / await seconds_to_apply(site, posts))
            meter.requests += len(posts)
            theirs.append(rows / await peer.seconds_to_deliver(posts))
        await peer.check_agrees(site, graph.rng.sample(sorted(graph.followees), 200), since)
    report.compare("Fan-out on the graph", "rows/s", ours, "the ZADD pipeline", theirs)
    report.cpu("Fan-out on the graph", meter)
    report.memory("a worker", "graph fan-out", process.peak_megabytes)


async def _cpu_milliseconds(work):
    """Of the whole machine, less this process."""

    def used():
        machine, own = psutil.cpu_times(), psutil.Process().cpu_times()
        return machine.user + machine.nice + machine.system - own.user - own.system

    before = used()
    await work
    return 1000 * (used() - before)


async def measure_thresholds(graph, report, options):
    """Everyone holds leases, and a sample reads. The reads follow the posts, so they meet their cache misses."""
    site, readers = graph.site, graph.rng.sample(sorted(graph.followees), SAMPLED_READERS)
    paths, authors = [home_of(reader) for reader in readers], graph.rng.choices(graph.authors, k=SAMPLED_POSTS)
    for name, threshold in THRESHOLDS.items():
        settings = replace(site.settings, celebrity_threshold=threshold)
        with worker(settings), api(settings, processes=1) as server:
            await graph.activate_everyone()
            await graph.start_afresh()
            await activate(site, readers)
            await answers(server.port, paths)
            posting = await _cpu_milliseconds(seconds_to_apply(site, [new_post(author) for author in authors]))
            requests = list(islice(cycle(map(Request, paths)), READS_EACH * len(paths)))
            reading = await _cpu_milliseconds(one_at_a_time(server.port, requests))
        costs = {"post_cpu_ms": round(posting / len(authors), 2), "read_cpu_ms": round(reading / len(requests), 2)}
        report.note("thresholds", name, {"threshold": threshold, **costs})

"""What more processes and more Redis shards give, and what they cost in CPU."""

from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cpu import CpuMeter, server_processes
from benchmarks.harness import api, home_of, seconds_to_apply, throwaway_site, worker
from benchmarks.http_load import Request, answers, peak_rate
from benchmarks.scenarios.uniform import Workload
from tests.support.redis_cluster import redis_cluster

READERS, POSTS = 1_000, 2_000


async def _loaded(site):
    workload = Workload()
    await workload.load(site)
    await seconds_to_apply(site, workload.posts(3 * POSTS))
    return workload


async def _warm_pages(server, workload):
    homes = [home_of(reader) for reader in workload.readers[:READERS]]
    await peak_rate(server.port, requests := cycle(map(Request, homes)), 5)
    assert all(page["items"] for page in await answers(server.port, homes[:20]))
    assert (await answers(server.port, ["/v1/status"]))[0]["cache"] == "up"
    return requests


async def _posts_a_second(site, workload, meter):
    with meter:
        seconds = await seconds_to_apply(site, workload.posts(POSTS))
    meter.requests += POSTS
    return POSTS / seconds


async def measure_processes(site, report, options):
    servers, rates, meters = server_processes(site.settings), {1: [], 2: []}, {}
    with worker(site.settings) as first:
        workload = await _loaded(site)
        with api(site.settings, 1) as one, api(site.settings, 2) as two:
            sides = {count: (server, await _warm_pages(server, workload)) for count, server in ((1, one), (2, two))}
            for count, (server, requests) in [*sides.items()] * options.rounds:
                meter = meters.setdefault(f"Warm home, {count} API", CpuMeter({"API": server} | servers))
                rates[count].append(await peak_rate(server.port, requests, options.seconds, meter=meter))
        report.compare("Warm home, 2 API processes", "pages/s", rates[2], "1 process", rates[1])

        # A worker that joins shares the partitions out again, so these rounds cannot alternate.
        meter = meters["Fan-out, 1 worker"] = CpuMeter({"worker": first} | servers)
        alone = [await _posts_a_second(site, workload, meter) for _ in range(options.rounds)]
        with worker(site.settings) as second:
            while sum(second.cpu_times()[:2]) < 3:  # until it has its share
                await seconds_to_apply(site, workload.posts(POSTS // 4))
            meter = meters["Fan-out, 2 workers"] = CpuMeter({"worker": first, "other worker": second} | servers)
            paired = [await _posts_a_second(site, workload, meter) for _ in range(options.rounds)]
        report.compare("Fan-out, 2 workers", "posts/s", paired, "1 worker", alone)
    for name, meter in meters.items():
        report.cpu(name, meter)


async def measure_shards(site, report, options):
    """Two sites with the same data, since one site cannot use two caches."""
    with TemporaryDirectory() as folder, ExitStack() as started:
        async with redis_cluster(Path(folder)) as cluster, throwaway_site(redis=cluster.url) as sharded:
            sides = []
            for each in (sharded, site):
                applying, workload = started.enter_context(worker(each.settings)), await _loaded(each)
                server = started.enter_context(api(each.settings, 1))
                sides.append((each, applying, server, workload, await _warm_pages(server, workload)))

            async def page_cost(connections, _site, _worker, server, _workload, requests):
                meter = CpuMeter({"API": server})
                await peak_rate(server.port, requests, options.seconds / 2, connections=connections, meter=meter)
                return meter.milliseconds_each()["API"]

            async def post_cost(_, each, applying, _server, workload, _requests):
                await _posts_a_second(each, workload, meter := CpuMeter({"worker": applying}))
                return meter.milliseconds_each()["worker"]

            for name, cost, connections in (
                ("a warm page, 32 at once", page_cost, 32),
                ("a warm page, 1 at a time", page_cost, 1),
                ("a post to 100 followers", post_cost, None),
            ):
                rounds = [[await cost(connections, *side) for side in sides] for _ in range(options.rounds)]
                ours, theirs = zip(*rounds, strict=True)
                report.compare(f"CPU of {name}, on three shards", "ms", ours, "one Redis", theirs)
            started.close()

"""One API process at ten times the load that it can serve."""

import asyncio
import resource
import time
from collections import Counter, deque
from itertools import cycle

from msgspec.structs import replace

from benchmarks.harness import api, home_of, new_post, seconds_to_apply, worker
from benchmarks.http_load import Refusal, Request, open_connection, paced, peak_rate
from benchmarks.report import percentile
from feedloom.schemas.events import FollowAdded
from feedloom.schemas.times import NO_TIME

READERS, AUTHORS, CONNECTIONS, SECONDS = 100, 100, 4_000, 20


async def measure(site, report, options):
    """Pages of 100, pulled with no Redis, are slow enough for this process to offer ten times their rate."""
    pairs = [(f"reader-{reader}", f"author-{author}") for reader in range(READERS) for author in range(AUTHORS)]
    with worker(site.settings):
        await seconds_to_apply(site, (FollowAdded(v=1, at=NO_TIME, user=user, target=target) for user, target in pairs))
        await seconds_to_apply(site, [new_post(f"author-{number % AUTHORS}") for number in range(2_000)])
    requests = cycle(Request(f"{home_of(f'reader-{number}')}?limit=100") for number in range(READERS))
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with api(replace(site.settings, redis=""), processes=1) as server:
        peak = max([await peak_rate(server.port, requests, options.seconds) for _ in range(2)])
        started, times = time.perf_counter(), await _flood(server.port, requests, 10 * peak)
        seconds = time.perf_counter() - started
        refusals = []  # for a while after an overload, reads may not wait as long
        after = await peak_rate(server.port, requests, options.seconds, refusals=refusals)
    counts = Counter({status: len(each) for status, each in times.items()})
    figure = {"peak_a_second": round(peak), "answers": counts, "seconds": round(seconds)}
    figure |= {"peak_after": round(after), "refused_after": len(refusals)}
    report.note(
        "overload",
        "Ten times the peak",
        figure | {f"p99_ms_of_{s}": round(percentile(t, 99)) for s, t in times.items()},
    )
    report.memory("an API process", "ten times its peak", server.peak_megabytes)


async def _flood(port, requests, rate):
    """By status, the milliseconds of each answer. A request that finds no idle connection opens one."""
    times, idle, room = {}, deque(), asyncio.Semaphore(CONNECTIONS)

    async def send_one():
        async with room:
            while idle and idle[-1].closed:
                idle.pop()
            connection = idle.pop() if idle else await open_connection(port)
            started, status = time.perf_counter(), 200
            try:
                await connection.send(next(requests))
            except Refusal as refusal:
                status = refusal.status
            except ConnectionError:
                status = "closed"
            times.setdefault(status, []).append(1000 * (time.perf_counter() - started))
            idle.append(connection)

    await paced(send_one, rate, SECONDS)
    for connection in idle:
        connection.close()
    return times

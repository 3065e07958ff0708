"""Posts and reads at steady rates for a long time, and checks that nothing falls behind or grows.

eval "$(feedloom stack env)" && python -m benchmarks.soak
"""

import argparse
import asyncio
import json
import sys
import time
from collections import Counter

import uvloop

from benchmarks.harness import TEXT, api, home_of, throwaway_site, timed_command, wait_for_lag_0, worker
from benchmarks.http_load import Request, at_fixed_rate
from benchmarks.report import percentile
from benchmarks.scenarios.uniform import Workload
from feedloom.streams.backlog import measure_backlog

POSTS_A_MINUTE, READS_A_SECOND = 1_000, 50
SETTLED_MINUTE, MOST_GROWTH = 5, 0.2


async def soak(site, minutes):
    workload, body, totals = Workload(), json.dumps({"text": TEXT}).encode(), Counter()
    authors, rng = list(workload.followers), workload.rng
    posts = iter(lambda: Request(f"/v1/users/{rng.choice(authors)}/posts", "POST", body), None)
    reads = iter(lambda: Request(home_of(rng.choice(workload.readers))), None)
    with worker(site.settings) as working, api(site.settings) as server:
        await workload.load(site)
        processes, megabytes = {"worker": working} | {f"api {n}": p for n, p in enumerate(server.family, 1)}, {}
        for minute in range(1, minutes + 1):
            posted, read = await asyncio.gather(
                at_fixed_rate(server.port, posts, POSTS_A_MINUTE / 60, 60, connections=4),
                at_fixed_rate(server.port, reads, READS_A_SECOND, 60, connections=16),
            )
            totals.update(posts=len(posted), reads=len(read))
            megabytes[minute] = {name: round(each.memory_info().rss / 1e6) for name, each in processes.items()}
            lag = (await measure_backlog(site.data.progress, site.log)).events
            print(
                f"Minute {minute}: lag {lag}, read p99 {percentile(read, 99):.0f} ms, MB {megabytes[minute]}",
                flush=True,
            )
        started = time.perf_counter()
        async with asyncio.timeout(60):
            await wait_for_lag_0(site, {})
        print(
            f"{totals['posts']:,} posts, {totals['reads']:,} reads. Lag 0 after {time.perf_counter() - started:.2f} s"
        )
        print((await timed_command(site.settings, "verify", "--sample", 200)).said)
    changes = {
        name: size / megabytes[min(SETTLED_MINUTE, minutes)][name] - 1 for name, size in megabytes[minutes].items()
    }
    print("Memory since the fifth minute:", ", ".join(f"{name} {change:+.0%}" for name, change in changes.items()))
    return all(abs(change) <= MOST_GROWTH for change in changes.values())


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=int, default=30)
    options = parser.parse_args()
    async with throwaway_site() as site:
        return await soak(site, options.minutes)


if __name__ == "__main__":
    sys.exit(not uvloop.run(main()))

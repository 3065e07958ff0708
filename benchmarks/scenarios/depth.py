"""Paging far down a home, beside paging near its top."""

import json
import statistics
import time

from benchmarks.harness import delete_keys, home_of
from benchmarks.http_load import Request, connected

NEAR_PAGE_2 = slice(1, 9)
NEAR_PAGE_100 = slice(87, 112)
"""As many as one cached run serves, so that their mean has its share of reading that."""


async def _page_milliseconds(connection, reader):
    times, path = [], home_of(reader)
    while len(times) < NEAR_PAGE_100.stop:
        started = time.perf_counter()
        answer = b"".join(await connection.send(Request(path)))
        times.append(1000 * (time.perf_counter() - started))
        path = f"{home_of(reader)}?cursor={json.loads(answer)['next_cursor']}"
    return times


async def measure_depth(site, server, readers, how, report):
    """Each reader is a round. They page down with Redis empty, and then again, once every process has the posts."""
    first, again = [], []
    async with connected(server.port) as [connection]:
        for reader in readers:
            delete_keys(site.settings.keyspace_name)
            walks = [await _page_milliseconds(connection, reader) for _ in range(3)]
            first.append(walks[0])
            again.append(walks[-1])
    for name, walks in (("first visit", first), ("visited before", again)):
        deep, near = ([statistics.mean(walk[pages]) for walk in walks] for pages in (NEAR_PAGE_100, NEAR_PAGE_2))
        report.compare(f"Page 100, {how}, {name}", "ms", deep, "page 2", near)

"""Catching up: asking for nothing new, and one post to many open streams."""

import asyncio
import json
import secrets
import time
from contextlib import AsyncExitStack
from itertools import cycle

from msgspec.structs import replace

from benchmarks.harness import TEXT, activate, api, home_of, new_post, seconds_to_apply, worker
from benchmarks.http_load import Request, answers, connected, peak_rate
from benchmarks.report import percentile
from feedloom.api.access.tokens import mint_token
from feedloom.schemas.events import FollowAdded
from feedloom.schemas.times import NO_TIME

STREAMS, POSTS, OTHER_FOLLOWEES = 2_000, 40, 19
STAR = "star"


class Stream(asyncio.Protocol):
    def __init__(self):
        self.opened, self.arrivals = asyncio.Event(), []

    def data_received(self, data):
        if data.startswith(b"HTTP/1.1 200"):
            self.opened.set()
        self.arrivals += [time.perf_counter()] * data.count(b"event: post\n")


async def measure(site, report, options):
    readers = [f"reader-{number}" for number in range(STREAMS)]
    pairs = [(reader, STAR) for reader in readers]
    pairs += [(r, f"author-{(n + k) % 200}") for n, r in enumerate(readers) for k in range(OTHER_FOLLOWEES)]
    with worker(site.settings):
        await seconds_to_apply(site, (FollowAdded(v=1, at=NO_TIME, user=user, target=target) for user, target in pairs))
        await activate(site, readers)
        await seconds_to_apply(site, [new_post(f"author-{number % 200}") for number in range(2_000)])
        with api(site.settings) as server:
            await _nothing_new(site, server, readers, report, options)
        await _many_streams(site, readers, report)


async def _nothing_new(site, server, readers, report, options):
    homes = [home_of(reader) for reader in readers]
    await answers(server.port, homes)
    polls = [
        f"{home}/new?poll={page['poll']}" for home, page in zip(homes, await answers(server.port, homes), strict=True)
    ]
    for name in ("Nothing new on the site", "Nothing new for the reader"):
        assert not any(answer["items"] for answer in await answers(server.port, polls))
        rounds = [
            [await peak_rate(server.port, cycle(map(Request, paths)), options.seconds / 2) for paths in (polls, homes)]
            for _ in range(options.rounds)
        ]
        ours, theirs = zip(*rounds, strict=True)
        report.compare(name, "requests/s", ours, "a warm home page", theirs)
        await seconds_to_apply(site, [new_post(f"stranger-{number}") for number in range(100)])


async def _many_streams(site, readers, report):
    """Each has its user's JWT. Times run from sending the post over HTTP until its event is read."""
    settings, delays = replace(site.settings, jwt_secret=secrets.token_hex()), []
    with api(settings, processes=1) as server:
        async with AsyncExitStack() as opened, asyncio.timeout(120):
            streams = [await _open(opened, server.port, settings, reader) for reader in readers]
            body, headers = json.dumps({"text": TEXT}).encode(), _authorization(settings, STAR)
            for number in range(POSTS):
                async with connected(server.port) as [connection]:
                    started = time.perf_counter()
                    await connection.send(Request(f"/v1/users/{STAR}/posts", "POST", body, headers))
                while any(len(stream.arrivals) <= number for stream in streams):
                    await asyncio.sleep(0.25)
                delays += [1000 * (stream.arrivals[number] - started) for stream in streams]
            assert {len(stream.arrivals) for stream in streams} == {POSTS}
    report.latencies(f"A post to {STREAMS:,} streams", 1, delays)
    report.value(f"A post to {STREAMS:,} streams, p99", "ms", percentile(delays, 99))
    report.value(f"Memory of an API process with {STREAMS:,} streams", "MB", server.peak_megabytes)


def _authorization(settings, user):
    return f"Authorization: Bearer {mint_token(settings, user, 'write', 600)}\r\n"


async def _open(opened, port, settings, reader):
    transport, stream = await asyncio.get_running_loop().create_connection(Stream, "127.0.0.1", port)
    opened.callback(transport.close)
    head = f"GET {home_of(reader)}/stream HTTP/1.1\r\nHost: localhost\r\n{_authorization(settings, reader)}\r\n"
    transport.write(head.encode())
    await stream.opened.wait()
    return stream

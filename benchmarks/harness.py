"""What the benchmarks share: a site of their own on the real servers, and workers whose memory is watched."""

import asyncio
import csv
import os
import random
import re
import secrets
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import asyncpg
import psutil
import redis
from msgspec.structs import replace

from feedloom.deploy.migrate import migrate
from feedloom.runtime.callbacks import ignore
from feedloom.runtime.concurrency import chunks
from feedloom.schemas.events import PostCreated
from feedloom.schemas.ids import LEASED_NODES, snowflake
from feedloom.schemas.settings import Settings
from feedloom.schemas.sql import qualified
from feedloom.schemas.tables import META
from feedloom.schemas.times import from_micros, system_clock
from feedloom.site import connect, open_site
from feedloom.storage.store import Write
from feedloom.streams.backlog import measure_backlog, wait_until_applied
from feedloom.streams.log import Message, message_for
from feedloom.transfer.warming import warm

TEXT = "A post of about the usual length, so that the log and the store carry something like real text. " * 2

API_PROCESSES = 2
SERVERS = ("KAFKA", "CASSANDRA", "POSTGRES", "REDIS")

_last_id = 0


def now():
    return from_micros(system_clock())


def new_post(author, text=TEXT):
    global _last_id
    _last_id = max(_last_id + 1, snowflake(system_clock() // 1000, LEASED_NODES, 0))
    return PostCreated(v=1, at=now(), id=str(_last_id), author=author, text=text)


@asynccontextmanager
async def throwaway_site(kept_as=None, *, cached=True, redis=None):
    """With a name, the site is used again and left in place."""
    servers = {name: os.environ.get(name, "") for name in (f"FEEDLOOM_{each}" for each in SERVERS)}
    settings = Settings.from_env(servers | {"FEEDLOOM_NAMESPACE": kept_as or f"bench_{secrets.token_hex(4)}"})
    if settings.embedded or not settings.redis:
        sys.exit('this needs a store, a log and Redis: feedloom stack up && eval "$(feedloom stack env)"')
    settings = replace(settings, redis=(redis or settings.redis) if cached else "")
    async with connect(settings) as (store, log):
        try:
            await migrate(settings, store, log)
            async with open_site(settings) as site:
                yield site
        finally:
            if not kept_as:
                await log.drop()
                await store.drop()
            delete_keys(settings.namespace)


def redis_client():
    return redis.Redis.from_url(os.environ["FEEDLOOM_REDIS"])


def delete_keys(prefix):
    with redis_client() as client:
        for keys in chunks(client.scan_iter(f"{prefix}:*", 1_000), 1_000):
            client.delete(*keys)


async def once(site, name, load):
    """Skips a load that a kept site already has. Returns whether it ran."""
    if await site.data.store.get(META, ["benchmark"], [name]):
        return False
    started = time.perf_counter()
    await load()
    await site.data.store.write(META, [Write(["benchmark"], name, b"", 0)])
    print(f"Loaded {name} in {time.perf_counter() - started:.0f} s", flush=True)
    return True


class Worker(psutil.Popen):
    peak_megabytes, family = 0, ()

    def watch(self, done):
        while not done.wait(0.25):
            self.note_memory()

    def note_memory(self):
        """That of its largest process."""
        with suppress(psutil.NoSuchProcess):
            sizes = [each.memory_info().rss / 1e6 for each in (self, *self.family)]
            self.peak_megabytes = max(self.peak_megabytes, *sizes)


class Run(NamedTuple):
    seconds: float
    megabytes: float
    said: str


async def timed_command(settings, *arguments, output=None):
    """From the start of the process to its end."""
    started, command = time.perf_counter(), [sys.executable, "-m", "feedloom", *map(str, arguments)]
    with TemporaryFile("w+") as said, Path(output or os.devnull).open("wb") as data:
        process = Worker(command, env=os.environ | settings.to_env(), stdout=data if output else said, stderr=said)
        while process.poll() is None:
            process.note_memory()
            await asyncio.sleep(0.05)
        said.seek(0)
        run = Run(time.perf_counter() - started, process.peak_megabytes, ". ".join(said.read(2_000).splitlines()))
    if process.returncode:
        raise RuntimeError(f"feedloom {arguments[0]} failed: {run.said}")
    return run


def write_posts(path, authors, count, *, with_ids=False, links=False, seed=1):
    """A year of posts. With `links`, one in twenty is a reply, and as many are reposts."""
    rng, end = random.Random(seed), int(time.time())
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "author", "created_at", "text", "reply_to", "repost_of"])
        for number in range(1, count + 1):
            kind, other = rng.randrange(20) if links else None, rng.randint(1, count)
            content = {0: [TEXT, other, ""], 1: ["", "", other]}.get(kind, [TEXT, "", ""])
            rows.writerow(
                [number if with_ids else "", rng.choice(authors), end - rng.randrange(365 * 86_400), *content]
            )


def worker(settings):
    return watched(["feedloom", "worker"], settings.to_env())


def api(settings, processes=API_PROCESSES):
    return serving(["feedloom", "serve", "--port", "0", "--workers", str(processes)], settings.to_env())


@contextmanager
def serving(arguments, environment):
    """For a server that prints its address once it is ready."""
    with watched(arguments, environment, stdout=subprocess.PIPE) as process:
        process.port = int(re.search(rb"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
        process.family = process.children()
        yield process


@contextmanager
def watched(arguments, environment, **options):
    command, done = [sys.executable, "-m", *arguments], threading.Event()
    process = Worker(command, env=os.environ | environment, stdin=subprocess.DEVNULL, **options)
    watcher = threading.Thread(target=process.watch, args=[done])
    watcher.start()
    try:
        yield process
    finally:
        done.set()
        watcher.join()
        process.terminate()
        process.wait()


async def publish(site, events, at_once=5_000):
    offsets = {}
    for chunk in chunks(events, at_once):
        offsets |= await site.log.publish([each if isinstance(each, Message) else message_for(each) for each in chunk])
    return offsets


async def wait_for_lag_0(site, offsets, poll_seconds=0.02):
    await wait_until_applied(site.data.progress, offsets)
    while (await measure_backlog(site.data.progress, site.log)).events:
        await asyncio.sleep(poll_seconds)


async def wait_for_compactions(site):
    if site.settings.postgres:
        with_no_time_limit = await asyncpg.connect(site.settings.postgres)
        for table in await site.data.store.schema.table_names():
            await with_no_time_limit.execute(f"VACUUM ANALYZE {qualified(site.settings.keyspace_name, table)}")
        return await with_no_time_limit.close()
    while await site.data.store._session.execute("SELECT kind FROM system_views.sstable_tasks"):
        await asyncio.sleep(1)
    return None


async def seconds_to_apply(site, events):
    started = time.perf_counter()
    await wait_for_lag_0(site, await publish(site, events))
    return time.perf_counter() - started


def home_of(reader):
    return f"/v1/users/{reader}/home"


async def activate(site, readers):
    """At the pace that the workers can keep."""
    await warm(readers, site.log, site.data, ignore)

"""What the cache promises, with Redis and without; then what Redis's faults must not break."""

import asyncio
import signal
from contextlib import asynccontextmanager

import psutil
import pytest
from redis.asyncio import Redis

from feedloom.deploy.migrate import migrate
from feedloom.schemas.settings import Settings
from feedloom.site import connect
from feedloom.storage.cache.interface import NoCache
from feedloom.storage.cache.redis_cache import connect_redis
from feedloom.storage.versions import Versions
from tests.support.events import unique
from tests.support.sites import redis_user_without, settle_cache_version
from tests.support.waiting import ManualClock, eventually


class Process:
    """One process's view of a shared source of truth."""

    def __init__(self, cache, versions, clock, truth):
        self.cache, self.versions, self.clock, self.truth = cache, versions, clock, truth
        self.loads = 0

    async def read(self, *keys, meanwhile=None):
        async def load(missing):
            self.loads += 1
            found = {key: self.truth[key] for key in missing if key in self.truth}
            if meanwhile:
                await meanwhile()
            return found

        values = await self.cache.read_through(keys, load)
        return {key: value for key, value in zip(keys, values, strict=True) if value is not None}

    async def write(self, key, value):
        self.truth[key] = value
        await self.cache.invalidate([key])

    async def poll(self):
        await settle_cache_version(self.cache, self.versions, self.clock)


@pytest.fixture
def prefix():
    return unique("test")


@pytest.fixture
def new_process(sqlite_and_log, prefix):
    truth = {"a": b"old"}

    @asynccontextmanager
    async def start(url):
        clock = ManualClock()
        versions = Versions(sqlite_and_log[0], clock)
        await versions.refresh()
        if url is None:
            yield Process(NoCache(versions), versions, clock, truth)
        else:
            async with connect_redis(url, prefix, versions, clock) as cache:
                await settle_cache_version(cache, versions, clock)
                yield Process(cache, versions, clock, truth)

    return start


@pytest.fixture(params=["none", "redis"])
def url(request):
    return request.getfixturevalue("redis_url") if request.param == "redis" else None


@pytest.fixture
async def process(new_process, url):
    async with new_process(url) as process:
        yield process


@pytest.fixture
async def warm(new_process, redis_url):
    async with new_process(redis_url) as process:
        await process.read("a")
        yield process


async def test_a_read_follows_each_write(process):
    assert await process.read("a", "absent") == {"a": b"old"}
    await process.write("a", b"")
    assert await process.read("a") == await process.read("a") == {"a": b""}


async def test_absence_is_not_remembered(process):
    assert await process.read("b") == {}
    process.truth["b"] = b"new"
    assert await process.read("b") == {"b": b"new"}


async def test_a_slow_fill_cannot_undo_a_write(process):
    assert await process.read("a", meanwhile=lambda: process.write("a", b"new")) == {"a": b"old"}
    assert await process.read("a") == {"a": b"new"}


async def test_a_second_read_is_a_hit(warm):
    assert await warm.read("a") == {"a": b"old"}
    assert (warm.loads, warm.cache.state) == (1, "up")


async def test_a_write_by_a_process_without_redis_is_seen(warm, new_process):
    async with new_process(None) as other:
        await other.write("a", b"new")
    await warm.poll()
    assert await warm.read("a") == {"a": b"new"}


async def test_an_old_reading_of_the_epoch_bypasses_redis(warm):
    warm.truth["a"] = b"new"
    warm.clock.advance(0.6)
    await warm.cache.refresh()
    assert await warm.read("a") == {"a": b"new"}


async def test_a_write_that_a_frozen_redis_missed_is_seen(warm, stack, redis_url, prefix):
    client, key = Redis.from_url(redis_url), f"{prefix}:a"
    entry = await client.get(key)
    server = psutil.Process(stack.instances["redis"].pid)
    server.send_signal(signal.SIGSTOP)
    try:
        await warm.write("a", b"new")
        assert (await warm.read("a"), warm.cache.state) == ({"a": b"new"}, "down")
    finally:
        server.send_signal(signal.SIGCONT)
    await client.set(key, entry)  # in case the delete was waiting in the socket
    await client.aclose()
    warm.clock.advance(2)
    await warm.poll()
    assert (await warm.read("a"), warm.cache.state) == ({"a": b"new"}, "up")


async def test_redis_coming_back_with_old_data_is_not_believed(warm, stack, redis_url, prefix):
    instance = stack.instances["redis"]
    async with Redis.from_url(redis_url) as client:
        await client.save()
    await warm.write("a", b"new")
    instance.stop()
    stack.up()
    (instance.folder / "dump.rdb").unlink()
    async with Redis.from_url(redis_url) as client:
        await eventually(lambda: client.info("persistence"), lambda info: not info["loading"])
        assert (await client.get(f"{prefix}:a")).endswith(b"old")

    async def state():
        warm.clock.advance(2)
        await warm.poll()
        return warm.cache.state

    await eventually(state, "up".__eq__)
    assert await warm.read("a") == {"a": b"new"}


async def test_a_cancelled_call_ends_whenever_the_cancellation_comes(process):
    """A swallowed one would leave a process that never stops."""
    for turns in range(30):
        reading = asyncio.create_task(process.read("a"))
        for _ in range(turns):
            await asyncio.sleep(0)
        if reading.cancel():
            await asyncio.wait([reading])
            assert reading.cancelled(), f"swallowed after {turns} turns"


async def test_misses_on_one_key_share_one_load(warm):
    def others_have_their_replies():
        return warm.cache.connection.call("PING")  # Redis answers in order, but perhaps in several packets

    await warm.write("a", b"new")
    reads = [warm.read("a", meanwhile=others_have_their_replies) for _ in range(50)]
    assert await asyncio.gather(*reads) == [{"a": b"new"}] * 50
    assert warm.loads == 2


async def test_a_load_that_began_before_a_write_is_not_shared_after_it(warm):
    async def write_and_read():
        await warm.write("a", b"newest")
        assert await warm.read("a") == {"a": b"newest"}

    await warm.write("a", b"new")
    assert await warm.read("a", meanwhile=write_and_read) == {"a": b"new"}


async def test_a_shared_load_outlives_the_reader_that_began_it(warm):
    await warm.write("a", b"new")
    release = asyncio.Event()
    first = asyncio.create_task(warm.read("a", meanwhile=release.wait))
    await eventually(lambda: warm.loads == 2)
    trips = warm.cache.connection.round_trips
    second = asyncio.create_task(warm.read("a"))
    await eventually(lambda: warm.cache.connection.round_trips == trips + 2)
    await warm.cache.connection.call("PING")
    first.cancel()
    release.set()
    assert (await second, warm.loads) == ({"a": b"new"}, 2)


async def test_a_new_store_does_not_believe_the_values_of_an_earlier_one(warm, redis_url, prefix, tmp_path):
    async with connect(settings := Settings(data_dir=str(tmp_path / "other"))) as (store, log):
        await migrate(settings, store, log)
        versions = Versions(store, warm.clock)
        async with connect_redis(f"{redis_url}?decode_responses=True", prefix, versions, warm.clock) as cache:
            assert (await Process(cache, versions, warm.clock, {}).read("a"), cache.state) == ({}, "up")


async def test_the_cache_works_again_after_redis_forgets_its_scripts(warm):
    await warm.cache.connection.call("SCRIPT", "FLUSH")
    await warm.write("a", b"new")
    assert await warm.read("a") == {"a": b"new"}
    await assert_caches_again(warm)


async def test_the_cache_works_for_a_user_who_may_not_name_a_script_by_its_digest(new_process, redis_url):
    async with new_process(redis_user_without("evalsha", redis_url)) as process:
        await process.read("a")
        await process.read("absent")
        await assert_caches_again(process)


async def assert_caches_again(process):
    process.clock.advance(2)
    await process.poll()
    await process.write("a", b"newest")
    loads = process.loads
    assert await process.read("a") == await process.read("a") == {"a": b"newest"}
    assert process.loads == loads + 1

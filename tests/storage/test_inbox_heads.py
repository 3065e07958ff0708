"""A cached head is one unbroken newest window of the inbox, whatever order the entries come in."""

import random
from collections import Counter

import pytest

from feedloom.storage.cache.interface import Head
from feedloom.storage.cache.redis_cache import connect_redis
from feedloom.storage.entries import Entry
from feedloom.storage.inbox.inboxes import OpenInbox
from feedloom.storage.versions import Versions
from feedloom_client.names import MAX_POST_ID
from tests.support.events import unique
from tests.support.sites import settle_cache_version
from tests.support.waiting import ManualClock

SIZE = 16


@pytest.fixture
async def cache(redis_url, sqlite_and_log):
    versions = Versions(sqlite_and_log[0], clock := ManualClock())
    await versions.refresh()
    async with connect_redis(redis_url, unique("test"), versions, clock, SIZE) as cache:
        await settle_cache_version(cache, versions, clock)
        yield cache


async def fill(cache, *ids, meanwhile=None):
    async def load(_):
        if meanwhile:
            await meanwhile()
        return Head(b"claims", [Entry(post, "민준") for post in ids], 0)

    await cache.fill_head("ann", load)


def deliver(cache, *ids, author="민준"):
    return cache.add_to_heads([(Entry(post, author), ["ann", "never filled"]) for post in ids])


async def read(cache, count=100, before=None):
    head = await cache.ask_head("ann", count, before)()
    return head and ([entry.post_id for entry in head.entries], head.cut)


@pytest.mark.parametrize("seed", range(4))
async def test_a_head_is_the_newest_of_what_was_delivered(cache, seed):
    rng, delivered = random.Random(seed), set()
    # Neighbours that a double cannot tell apart, and ids on both sides of each half's edge.
    ids = [base + step for base in (5, 2**31, 2**32, 2**62, MAX_POST_ID - 5) for step in range(-4, 6)]
    await fill(cache)
    for _ in range(30):
        delivered.update(batch := rng.choices(ids, k=rng.choice([1, 1, 3, 2 * SIZE])))
        await deliver(cache, *batch, author=rng.choice(["a", "b" * 128]))
        assert await cache.connection.call("LLEN", cache._head_prefix + "ann") <= SIZE * 9 / 8 + 1
        newest, count, before = sorted(delivered, reverse=True), rng.randint(1, 20), rng.choice([None, *ids])
        expected = [post for post in newest[:SIZE] if before is None or post < before][:count]
        assert await read(cache, count, before) == (expected, newest[SIZE] if len(newest) > SIZE else 0)
    assert await cache.ask_head("never filled", 1, None)() is None


async def test_a_delivery_during_a_fill_is_kept(cache):
    await fill(cache, 9, 4, meanwhile=lambda: deliver(cache, 7, 9))
    assert await read(cache) == ([9, 7, 4], 0)


async def test_a_fill_is_dropped_after_an_activation_or_a_flood(cache):
    for meanwhile in (lambda: cache.drop_head("ann"), lambda: deliver(cache, *range(1, 3 * SIZE))):
        await fill(cache, 9, meanwhile=meanwhile)
        assert await read(cache) is None


async def test_one_call_sorts_only_a_few_of_the_heads_that_outgrow_their_size_together(cache):
    readers = [f"reader-{number}" for number in range(100)]

    async def load(_):
        return Head(b"", [Entry(post, "a") for post in range(SIZE, 0, -1)], 0)

    async def lengths_after(*ids):
        for post in ids:
            await cache.add_to_heads([(Entry(post, "a"), readers)])
        return Counter([await cache.connection.call("LLEN", cache._head_prefix + reader) for reader in readers])

    for reader in readers:
        await cache.fill_head(reader, load)
    assert await lengths_after(17, 18, 19) == {SIZE + 1: 16, SIZE + 4: 84}
    assert max(await lengths_after(*range(20, 30))) <= SIZE * 5 / 4 + 2


async def test_a_head_keeps_its_claims_and_lives_a_week(cache):
    await fill(cache, 9)
    await deliver(cache, *range(10, 60))
    assert (await cache.ask_head("ann", 1, None)())[:2] == (b"claims", [Entry(59, "민준")])
    assert 6 * 86_400 < await cache.connection.call("TTL", cache._head_prefix + "ann") <= 7 * 86_400


async def test_a_request_may_ask_for_more_pages_after_it_has_read_a_run(embedded_api, ann):
    """As the ranked feed does."""
    inbox = OpenInbox(embedded_api.site.data.inboxes, ann, 5, None)
    await inbox.claims()
    inbox.forget_first_slice()
    assert not inbox.first_slice_reaches(0)

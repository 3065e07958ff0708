"""Concurrent calls share statements, and none gets an answer from before it asked."""

import asyncio
from unittest.mock import patch

import pytest

from feedloom.runtime.batching import Batcher
from feedloom.schemas.errors import Unreadable
from feedloom.schemas.tables import OUTBOX, USERS
from feedloom.storage.store import Write
from tests.support.events import unique


async def test_concurrent_calls_share_a_statement(cassandra_and_kafka):
    store, users = cassandra_and_kafka[0], [unique("user") for _ in range(20)]
    writes = [(USERS, Write([user], "name", user.encode(), 1)) for user in users]
    writes += [(OUTBOX, Write([user], 7, b"", 0)) for user in users]
    await asyncio.gather(*(store.write(table, [write]) for table, write in writes))  # prepares the statements
    with patch.object(store._session, "_send", side_effect=store._session._send) as statements:
        await asyncio.gather(*(store.write(table, [write]) for table, write in writes))
        assert statements.call_count == 1
        answers = await asyncio.gather(*(store.get(USERS, [user]) for user in users))
        assert statements.call_count == 2
    assert answers == [{user: [("name", user.encode(), 1)]} for user in users]


async def test_an_unreadable_key_fails_only_its_own_caller(cassandra_and_kafka):
    store, real = cassandra_and_kafka[0], cassandra_and_kafka[0]._session.execute

    async def execute(cql, values, **options):
        if "bad" in values[0]:
            raise Unreadable("too many tombstones")
        return await real(cql, values, **options)

    with patch.object(store._session, "execute", execute):
        good, bad = await asyncio.gather(store.get(USERS, ["good"]), store.get(USERS, ["bad"]), return_exceptions=True)
    assert (good, type(bad)) == ({}, Unreadable)


async def test_a_call_joins_no_run_that_has_begun_and_waits_for_none_that_hangs():
    runs, began, never = [], asyncio.Event(), asyncio.Event()

    async def run(_, items):
        runs.append(items)
        if items == [1]:
            began.set()
            await never.wait()
        return sum(items)

    batcher = Batcher(run)
    first = batcher.add("sum", [1])
    await began.wait()
    cancelled, *others = (batcher.add("sum", [number]) for number in (2, 3, 4))
    cancelled.cancel()
    assert (await asyncio.gather(*others), runs) == ([9, 9], [[1], [2, 3, 4]])
    never.set()
    assert await first == 1


async def test_a_failure_reaches_every_caller_of_its_run():
    async def run(_, items):
        return 1 // min(items)

    batcher = Batcher(run)
    for call in [batcher.add("divide", [0]), batcher.add("divide", [1])]:
        with pytest.raises(ZeroDivisionError):
            await call
    assert await batcher.add("divide", [1]) == 1

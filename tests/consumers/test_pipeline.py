"""The order of effects and acknowledgements."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from feedloom.consumers import pipeline as pipelines
from feedloom.consumers.handlers.by_topic import build_handlers
from feedloom.consumers.handlers.interface import Outcome
from feedloom.consumers.pipeline import Pipeline
from feedloom.runtime.concurrency import background
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.events import encode_event
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import system_clock
from feedloom.schemas.topics import Topic
from feedloom.streams.log import Record
from feedloom.streams.upgrade_notes import Upgrade
from feedloom_client.errors import Unavailable
from tests.support.events import created
from tests.support.sites import repositories
from tests.support.waiting import eventually

PARTITION = (Topic.POSTS, 0)


class ScriptedHandler:
    batch_size = 1

    def __init__(self, script):
        self.script, self.done = script, []

    async def handle(self, events):
        await self.script(events[0].text)
        self.done.append(events[0].text)
        return Outcome()


@pytest.fixture
def data(sqlite_and_log):
    return repositories(sqlite_and_log[0], Bounds(followers_per_page=2), system_clock)


@pytest.fixture
def start(sqlite_and_log, data):
    @asynccontextmanager
    async def start(handler, events_by_offset):
        pipeline, acknowledged = (
            Pipeline(
                {Topic.POSTS: handler}, sqlite_and_log[1].publish, data.progress, Settings(), Upgrade(sqlite_and_log[1])
            ),
            [],
        )
        async with background(pipeline.run()):
            for offset, event in events_by_offset.items():
                record = Record(PARTITION, offset, system_clock(), None, encode_event(event))
                await pipeline.submit(record, lambda offset=offset: acknowledged.append(offset))
            yield pipeline, acknowledged

    return start


def numbered(*offsets):
    return {offset: created("ann", text=str(offset)) for offset in offsets}


async def test_nothing_is_acknowledged_past_an_unfinished_record(start, data):
    unstuck = asyncio.Event()
    handler = ScriptedHandler(lambda text: unstuck.wait() if text == "3" else asyncio.sleep(0))
    async with start(handler, numbered(0, 2, 3, 4, 9)) as (pipeline, acknowledged):
        await eventually(lambda: len(handler.done) == 4 and acknowledged[-1:] == [2])
        assert await data.progress.read() == {PARTITION: 3}
        unstuck.set()
        await pipeline.drain()
        assert (acknowledged[-1], await data.progress.read()) == (9, {PARTITION: 10})


async def test_an_outage_is_waited_out(start):
    failures = [Unavailable("down")] * 3

    async def fail_at_first(_):
        if failures:
            raise failures.pop()

    async with start(ScriptedHandler(fail_at_first), numbered(0)) as (pipeline, acknowledged):
        await pipeline.drain()
    assert (failures, acknowledged) == ([], [0])


async def test_a_bug_stops_the_pipeline_with_nothing_acknowledged(start, data):
    async def crash(_):
        raise ZeroDivisionError

    with pytest.raises(ExceptionGroup) as raised:
        async with start(ScriptedHandler(crash), numbered(0)) as (pipeline, _):
            await pipeline.drain()
    assert raised.group_contains(ZeroDivisionError)
    assert await data.progress.read() == {}


async def test_long_fan_outs_do_not_hold_up_other_authors(start, data, monkeypatch):
    for reader, authors in {"a": ["huge", "small"], "b": ["huge"], "c": ["huge"]}.items():
        await data.coverage.grant_leases(reader, authors, 600)
    unstuck, leases = asyncio.Event(), data.coverage.leases

    async def stick_on_later_pages(authors, limit, after):
        if after:
            await unstuck.wait()
        return await leases(authors, limit, after)

    monkeypatch.setattr(data.coverage, "leases", stick_on_later_pages)
    posts = [*(created("huge") for _ in range(500)), created("small")]
    async with start(build_handlers(data, None, 100)[Topic.POSTS], dict(enumerate(posts))) as (pipeline, acknowledged):
        await eventually(lambda: data.inboxes.holds("a", posts[-1].post_id))
        assert acknowledged == []
        unstuck.set()
        await pipeline.drain()
    assert len(await data.inboxes.newest("c", 1_000, None, 0)) == 500


async def test_one_stuck_record_does_not_fill_the_ledger(start, data, monkeypatch):
    monkeypatch.setattr(pipelines, "_OPEN_RECORDS", 10)
    unstuck = asyncio.Event()
    handler = ScriptedHandler(lambda text: unstuck.wait() if text in ("0", "50") else asyncio.sleep(0))
    async with start(handler, numbered(*range(100))) as (pipeline, acknowledged):
        await eventually(lambda: len(handler.done) == 98)
        assert (acknowledged, await data.progress.read()) == ([], {})
        unstuck.set()
        await pipeline.drain()
        assert (acknowledged[-1], await data.progress.read()) == (99, {PARTITION: 100})


async def test_a_topic_holds_a_bounded_number_of_bytes(start, monkeypatch):
    monkeypatch.setattr(pipelines, "_HELD_BYTES", 25_000)
    batches = []

    class Recorder:
        batch_size = 100

        async def handle(self, events):
            batches.append(len(events))
            return Outcome()

    async with start(Recorder(), {offset: created("ann", text="x" * 10_000) for offset in range(20)}) as (pipeline, _):
        await pipeline.drain()
    assert (sum(batches), max(batches)) == (20, 3)

"""What every log promises."""

from feedloom.schemas.times import SECOND, system_clock
from feedloom.schemas.topics import Topic
from feedloom.storage.progress.offsets import Progress
from feedloom.streams.backlog import measure_backlog
from feedloom.streams.log import Message, RecordRun
from tests.support.events import unique
from tests.support.waiting import eventually


async def ends(log):
    return {partition: extent.end for partition, extent in (await log.extents()).items()}


async def test_one_key_keeps_its_order_and_its_bytes(log):
    before = await ends(log)
    sent = [Message(Topic.POSTS, b"ann", value, (("h", b"\xff"),)) for value in (b"one", b"\x00\xff", b"", None)]
    [(partition, end)] = (await log.publish(sent)).items()
    assert (await ends(log))[partition] == end == before[partition] + 4

    records, reached = (await log.read({partition: before[partition]}, 10))[partition]
    assert [Message(Topic.POSTS, record.key, record.value, record.headers) for record in records] == sent
    assert reached == end
    assert abs(records[0].appended_micros - system_clock()) < 60 * SECOND


async def test_reading_stops_at_the_limit_and_at_the_end(log):
    [(partition, end)] = (await log.publish([Message(Topic.USERS, b"k", b"%d" % n) for n in range(5)])).items()
    records, reached = (await log.read({partition: end - 5}, 2))[partition]
    assert ([record.value for record in records], reached) == ([b"0", b"1"], end - 3)
    assert await log.read({partition: end}, 2) == {partition: RecordRun([], end)}


async def test_publishing_nothing_is_fine(log):
    assert await log.publish([]) == {}


async def test_creating_topics_again_keeps_their_records(log):
    await log.publish([Message(Topic.USERS, b"k", b"kept")])
    before = await log.extents()
    await log.create_topics()
    assert await log.missing_topics() == []
    assert await log.extents() == before


async def test_the_backlog_counts_what_progress_has_not_passed(store, log):
    progress = Progress(store, unique("namespace"))
    await progress.advance(await ends(log))
    idle = await measure_backlog(progress, log)
    assert (idle.events, idle.oldest_micros, idle.expired_unread) == (0, None, 0)

    offsets = await log.publish([Message(Topic.RELATIONS, b"%d" % n, b"x") for n in range(30)])
    await log.publish([Message(Topic.DEAD_LETTERS, None, b"x")])
    busy = await measure_backlog(progress, log)
    assert (busy.events, busy.dead_letters) == (30, idle.dead_letters + 1)
    assert abs(busy.oldest_micros - system_clock()) < 60 * SECOND

    await progress.advance(offsets)
    await progress.advance(dict.fromkeys(offsets, 1))
    assert (await measure_backlog(progress, log)).events == 0


async def test_a_time_gives_the_first_offset_from_then(log):
    [(partition, first)] = (await log.publish([Message(Topic.USERS, b"k", b"early")])).items()
    [early], _ = (await log.read({partition: first - 1}, 1))[partition]
    between = early.appended_micros + 1_000
    await eventually(system_clock, lambda now: now > between + 1_000)
    assert await log.offsets_at(between) == await ends(log)
    await log.publish([Message(Topic.USERS, b"k", b"late")] * 2)
    assert (await log.offsets_at(between))[partition] == first

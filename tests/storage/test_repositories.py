"""Repositories, on both stores."""

import itertools
import random

import pytest

from feedloom.consumers.handlers.activity import ActivityHandler
from feedloom.facts.posts import PostFacts
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.errors import Unreadable
from feedloom.schemas.ids import created_micros
from feedloom.schemas.tables import OUTBOX, POSTS
from feedloom.schemas.times import SECOND
from feedloom.schemas.topics import Topic
from feedloom.storage import format_version
from feedloom.storage.clocks.minter import Minter
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_keys import key_name, request_name
from feedloom.storage.facts.relations import Relation
from feedloom.storage.sqlite.file import open_sqlite
from feedloom.storage.store import Write
from feedloom.streams.embedded.log import EmbeddedLog
from feedloom.streams.log import Extent, Message
from feedloom.timeline.home.merge import merge_newest
from feedloom.timeline.post_reads import PostReads
from feedloom_client.errors import SetupError, Unavailable
from tests.support.events import active, created, deleted, edited, followed, new_post_id, unique
from tests.support.sites import repositories
from tests.support.waiting import ManualClock


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def data(store, clock):
    return repositories(store, Bounds(), clock)


async def test_a_post_is_the_same_in_any_order_of_events(data):
    for order in itertools.permutations(range(4)):
        post = new_post_id()
        events = [
            created("ann", post, 50, text="first", tags=["kept"]),
            edited("ann", post, 10, text="older edit", visibility="private"),
            edited("ann", post, 20, text="newer edit"),
            deleted("aaa-stranger", post, 99),
        ]
        for index in order:
            await data.posts.apply([events[index]])
        got = (await data.posts.load_uncached([post]))[post]
        assert (got.text, got.visibility, got.tags, got.edited_micros) == ("newer edit", "private", ["kept"], 20)


async def test_a_deletion_overwrites_the_content_for_good(data):
    post = new_post_id()
    content = [created("ann", post, text="secret"), edited("ann", post, tags=["secret"], extra={"a": "secret"})]
    for events in (content, [deleted("ann", post, at=0)], content):
        await data.posts.apply(events)
    assert (await data.posts.load([post]))[post].deleted
    assert not any(b"secret" in cell.value for cell in (await data.store.get(POSTS, [post]))[post])


async def test_one_batch_cannot_give_an_id_to_two_authors(data):
    post = new_post_id()
    assert list(
        (await data.posts.apply([created("bob", post), created("ann", post), created("bob", post)])).refused
    ) == [1]
    assert (await data.posts.load([post]))[post].author == "bob"


async def test_pulling_many_outboxes_finds_the_newest_overall(data):
    rng = random.Random(1)
    authors = [unique("author") for _ in range(300)]
    entries = [Entry(post, rng.choice(authors[:2] if post % 900 > 700 else authors)) for post in range(1_800, 0, -1)]
    await data.store.write(OUTBOX, [Write([author], post, b"", 0) for post, author in entries])
    for count, before, floor in [(21, None, 0), (201, None, 0), (101, 950, 0), (500, 400, 350), (5, 3, 0)]:
        expected = [entry for entry in entries if floor <= entry.post_id < (before or 9_999)][:count]
        assert await data.outboxes.newest(authors, count, before, floor) == expected


def test_a_merge_drops_duplicates():
    pulled, pushed = ([Entry(post, "a") for post in posts] for posts in ([8, 7, 3], [9, 7, 4, 2]))
    assert [entry.post_id for entry in merge_newest(pulled, pushed, 5)] == [9, 8, 7, 4, 3]


@pytest.mark.parametrize(
    ("repository", "read"),
    [("inboxes", "newest"), ("coverage", "stored_claims"), ("coverage", "pulled_authors"), ("coverage", "leases")],
)
async def test_unreadable_derived_rows_cost_only_a_pull(data, clock, monkeypatch, repository, read):
    reader, author = unique("reader"), unique("author")
    await data.versions.adopt_lease(600)
    await data.relations.apply([Relation.of(followed(reader, author))])
    await ActivityHandler(data, 100).handle([active(reader, clock())])
    assert author in await data.coverage.claims(reader)

    async def give_up(*_):
        raise Unreadable("too many tombstones")

    monkeypatch.setattr(getattr(data, repository), read, give_up)
    await PostFacts(data, None, 100).apply([post := created(author)])
    assert [item.id for item in (await PostReads(data, print).home(reader)).items] == [post.id]


async def test_an_old_activation_is_dropped(data, clock):
    reader = unique("reader")
    await data.versions.adopt_lease(600)
    await data.relations.apply([Relation.of(followed(reader, "author"))])
    await ActivityHandler(data, 100).handle([active(reader, clock() - 61 * SECOND)])
    assert await data.coverage.claims(reader) == {}


async def test_another_lease_length_starts_a_new_era(data):
    eras = []
    for lease_seconds in (10, 10, 20):
        await data.versions.adopt_lease(lease_seconds)
        eras.append(data.versions.fresh.inbox_version)
    assert eras[0] == eras[1] != eras[2]


async def test_ids_rise_while_the_clock_stands_or_steps_back_a_little(store, clock):
    minter, ids = Minter(store, clock), []
    for step_seconds in (0, -10, 110):
        clock.advance(step_seconds)
        ids += [await minter.mint() for _ in range(5_000)]
    assert ids == sorted(set(ids))
    assert 0 <= created_micros(ids[-1]) - clock() < 2_000
    assert all(post >> 12 & 1023 < 512 for post in ids)


async def test_no_id_repeats_when_a_fast_clock_is_set_back(store, clock):
    minter, ids = Minter(store, clock), []
    for step_seconds in (0, 3_600, -3_600, 3_600):
        clock.advance(step_seconds)
        ids += [await minter.mint() for _ in range(10)]
        assert 0 <= clock() - created_micros(ids[-1]) < 1_000
    assert len(set(ids)) == len(ids)


async def test_a_node_has_one_holder_at_a_time(sqlite_and_log, clock):
    first, second = (Minter(sqlite_and_log[0], clock, nodes=1) for _ in range(2))
    earlier = await first.mint()
    with pytest.raises(Unavailable, match="leased"):
        await second.mint()
    clock.advance(61)
    assert await second.mint() > earlier
    with pytest.raises(Unavailable, match="leased"):
        await first.mint()


async def test_an_older_store_is_refused(store, monkeypatch):
    monkeypatch.setattr(format_version, "FORMAT_VERSION", format_version.FORMAT_VERSION + 1)
    with pytest.raises(SetupError, match=r"older.*feedloom migrate"):
        await format_version.check_format(store)


async def test_the_embedded_log_forgets_only_what_is_old_and_applied(tmp_path, clock):
    partition = (Topic.POSTS, 0)
    async with open_sqlite(tmp_path / "log.sqlite") as file:
        log = EmbeddedLog(file, 1, clock)
        await log.create_topics()
        await log.publish([Message(Topic.POSTS, None, b"old")] * 3)
        clock.advance(86_401)
        await log.publish([Message(Topic.POSTS, None, b"new")])
        for applied, start in [(2, 2), (4, 3)]:
            await log.trim({partition: applied})
            assert (await log.extents())[partition] == Extent(start, 4)


async def test_a_claim_that_ends_during_a_read_is_not_trusted(data, clock, monkeypatch):
    reader, author = unique("reader"), unique("author")
    await data.versions.adopt_lease(600)
    await data.relations.apply([Relation.of(followed(reader, author))])
    await ActivityHandler(data, 100).handle([active(reader, clock())])
    await data.posts.apply([post := created(author)])

    async def find_the_inbox_lost(*_):
        await data.versions.renew_inbox_version(600)
        return []

    monkeypatch.setattr(data.inboxes, "newest", find_the_inbox_lost)
    assert [item.id for item in (await PostReads(data, print).home(reader)).items] == [post.id]


async def test_an_idempotency_key_is_held_for_a_day_and_a_post_key_for_ever(data, clock):
    names = [request_name("ann", unique("request")), key_name(unique("key"))]
    first, second = Entry(new_post_id(), "ann"), Entry(new_post_id(), "ann")
    await data.post_keys.reserve(dict.fromkeys(names, first))
    for hours, holders in [(23, [first, first]), (2, [second, first])]:
        clock.advance(hours * 3_600)
        assert await data.post_keys.reserve(dict.fromkeys(names, second)) == dict(zip(names, holders, strict=True))


async def test_only_the_winner_of_a_race_for_an_id_is_counted(data, monkeypatch):
    post, lost_parent, won_parent = (new_post_id() for _ in range(3))
    monkeypatch.setattr("feedloom.storage.facts.posts._refuse_taken_ids", lambda *_: {})  # neither saw the other
    for author, parent in (("bob", lost_parent), ("ann", won_parent)):
        await PostFacts(data, None, 100).apply([created(author, post, reply_to=parent)])
    counts = {i: each.counts for i, each in (await data.post_counts.load_uncached([lost_parent, won_parent])).items()}
    assert (counts[lost_parent].replies, counts[won_parent].replies) == (0, 1)

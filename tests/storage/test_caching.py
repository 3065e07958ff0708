"""The three tiers, as a client and the servers see them."""

import random
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from unittest.mock import patch

import pytest
from msgspec.structs import replace
from redis.asyncio import Redis

from feedloom.facts.new_post import NewPostWriter
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import COUNTS, OUTBOX, POSTS, USERS
from feedloom.schemas.times import DAY
from feedloom.storage.cache.redis_cache import RedisCache, connect_redis
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_cells import writes_of
from feedloom.storage.facts.relations import Relation
from feedloom.storage.facts.users import user_writes
from feedloom.storage.versions import Versions
from feedloom.timeline.post_reads import PostReads
from feedloom.timeline.profiles import Profiles
from feedloom.timeline.ranked.feed import RankedFeed
from tests.simulation.blocking import blocking_redis
from tests.simulation.comparison import whole
from tests.support.events import created, deleted, edited, event, followed, unique
from tests.support.sites import path, redis_user_without, repositories, settle_cache_version
from tests.support.waiting import ManualClock, eventually


async def test_a_cdn_may_keep_a_public_post_until_it_changes(embedded_api, ann, bob):
    api, post = embedded_api, await embedded_api.create(ann, text="one")
    first = await api.get(url := f"/v1/posts/{post}")
    assert (first.headers["Cache-Control"], first.json()["text"]) == ("public, max-age=60", "one")
    for known in (first.headers["ETag"], f'"other", W/{first.headers["ETag"]}', "*"):
        again = await api.get(url, headers={"If-None-Match": known})
        assert (again.status_code, again.content, again.headers["ETag"]) == (304, b"", first.headers["ETag"])
        assert again.headers["Cache-Control"] == "public, max-age=60"
    await api.do("PUT", path(bob, "likes", post))
    await api.settle()
    assert (await api.get(url, headers={"If-None-Match": first.headers["ETag"]})).json()["counts"]["likes"] == 1


async def test_nothing_else_may_be_kept(embedded_api, ann):
    api = embedded_api
    public, private = await api.create(ann), await api.create(ann, visibility="followers")
    posts = [f"/v1/posts/{each}" for each in (f"{public}?viewer={ann}", private, f"{private}?viewer={ann}")]
    for url in (*posts, path(ann, "home"), path(ann, "posts"), path(ann), "/v1/status", "/nowhere"):
        answer = await api.get(url, headers={"If-None-Match": "*"})
        assert answer.headers.get_list("Cache-Control") == ["private, no-store"], url
        assert answer.status_code in (200, 404)


class CountingStore:
    def __init__(self, store):
        self._store, self.calls = store, 0

    def __getattr__(self, verb):
        self.calls += 1
        return getattr(self._store, verb)


@asynccontextmanager
async def another_process(site, redis_url):
    """An API process whose clock stands still, and which polls nothing by itself."""
    versions = Versions(site.data.store, clock := ManualClock())
    async with connect_redis(redis_url, site.settings.keyspace_name, versions, clock) as cache:
        data = repositories(CountingStore(site.data.store), Bounds(), clock, versions, cache)
        data.tiers.remember(2**24)
        yield data


@pytest.fixture
async def process(cluster_api, redis_url):
    async with another_process(cluster_api.site, redis_url) as data:
        yield data


@pytest.fixture
async def untracked(cluster_api, redis_url):
    async with another_process(cluster_api.site, redis_user_without("client|tracking", redis_url)) as data:
        yield data


async def poll(data, seconds=0):
    data.clock.advance(seconds)
    await settle_cache_version(data.cache, data.versions, data.clock)


async def cost(data, read):
    trips, calls = data.cache.connection.round_trips, data.store.calls
    answer = await read()
    return answer, data.cache.connection.round_trips - trips, data.store.calls - calls


async def test_a_warm_page_takes_one_round_trip_and_no_statement(cluster_api, process, ann, bob, cy):
    api, star, stranger = cluster_api, unique("star"), unique("stranger")
    await api.publish(followed(ann, bob), *(followed(fan, star) for fan in (ann, bob, cy)))
    await api.settle()
    await api.activate(ann)
    parent = created(cy)
    reply = created(stranger, reply_to=parent.id)
    plain = [created(author) for author in (bob, star, ann) * 10]
    linking = [created(bob, repost_of=reply.id), created(star, quote_of=reply.id), created(ann, reply_to=parent.id)]
    await api.publish(parent, reply, *plain, *linking, event("like.added", user=ann, post=plain[-3].id))
    await api.settle()
    await poll(process)

    reader = PostReads(process, pytest.fail)
    ranked = RankedFeed(process, reader, Settings())
    cold = await reader.home(ann)
    assert [post.id for post in cold.items] == [post.id for post in reversed([*plain, *linking])][:20]
    assert (cold.items[2].repost_of.reply_to_author, cold.items[5].liked) == (cy, True)
    pages = [
        (lambda: reader.home(ann), 3),
        (lambda: reader.home(ann, cursor=cold.next_cursor), 2),
        (lambda: ranked.page(ann), 3),
        (lambda: reader.posts_by(bob, ann, 20, None), 3),
        (lambda: reader.posts([parent.post_id], None), 3),
        (lambda: Profiles(process).one(star, None, for_server=True), 1),
    ]
    for read, trips_to_fill_memory in pages:
        first = await read()
        await process.cache.sync()  # the fills are not waited for
        process.tiers.tracked.clear()
        await process.outboxes.heads.load([star])
        assert await cost(process, read) == (first, trips_to_fill_memory, 0)
        assert await cost(process, read) == (first, 1, 0)

    await api.publish(post := created(bob))
    await api.settle()
    head = await process.cache.ask_head(ann, 1, None)()
    assert head.entries == [(post.post_id, bob)], "a delivery adds to the head instead of dropping it"


@pytest.mark.parametrize("kind", ["process", "untracked"])
async def test_memory_delays_only_others_writes_and_only_without_tracking(
    cluster_api, process, untracked, kind, ann, bob
):
    api, reader = cluster_api, PostReads(data := process if kind == "process" else untracked, lambda _: None)
    await api.publish(followed(ann, bob), followed(bob, ann), first := created(ann, text="old"), second := created(ann))
    await api.settle()
    await poll(data)
    assert (data.cache.state, data.cache.is_tracking()) == ("up", kind == "process")

    async def home(user):
        return [(post.author.name, post.text) for post in (await reader.home(user)).items]

    old, new = [(None, ""), (None, "old")], [("Ann", "new")]
    assert await home(bob) == await home(ann) == await home(bob) == old
    await api.publish(edited(ann, first.id, text="new"), deleted(ann, second.id))
    await api.do("PATCH", path(ann), name="Ann")
    await api.settle()
    assert (await home(ann), await home(bob)) == (new, new if kind == "process" else old)
    await poll(data, 0.5)
    assert await home(bob) == new


@pytest.mark.parametrize("upset", ["flush", "lost connection", "new cache version"])
async def test_memory_is_dropped_when_redis_can_no_longer_vouch_for_it(cluster_api, process, redis_url, ann, upset):
    await poll(process)
    for _ in range(2):
        assert (await process.users.get(ann)).name is None
    await process.store.write(USERS, user_writes(event("user.updated", user=ann, name="Ann")))
    assert (await process.users.get(ann)).name is None
    async with Redis.from_url(redis_url) as client:
        if upset == "flush":
            await client.flushall()
        elif upset == "lost connection":
            await client.client_kill_filter(await process.cache.connection.call("CLIENT", "ID"))
            await client.delete(f"{cluster_api.site.settings.keyspace_name}:user:{ann}")
            await eventually(lambda: process.cache.connection.broken)
        else:
            await process.versions.renew_cache_version(process.cache.server)
    await poll(process, 2)
    assert (process.cache.is_tracking(), (await process.users.get(ann)).name) == (True, "Ann")


async def test_a_new_post_needs_no_read_to_write_and_none_to_show(cluster_api, process, ann, bob):
    api, reader, store = cluster_api, PostReads(process, lambda _: None), cluster_api.site.data.store
    await api.follow(bob, ann)
    await api.activate(bob)
    await eventually(api.site.data.cache.is_tracking)
    await api.create(ann)
    await api.settle()
    await poll(process)
    for user in (ann, bob):
        await reader.home(user)
    await reader.posts_by(ann, None, 20, None)
    with (
        patch.object(store, "get", side_effect=store.get) as reads,
        patch.object(api.site.log, "publish") as publish,  # so that no worker can overtake the API
    ):
        post = await api.create(ann, text="new", extra={"a": 1}, tags=["tea"])
    assert not {call.args[0] for call in reads.call_args_list} & {POSTS, COUNTS, USERS}
    await api.site.log.publish(*publish.call_args.args)
    await api.settle()
    await poll(process)
    for read in (partial(reader.home, bob), partial(reader.posts_by, ann, None, 20, None)):
        page, _, statements = await cost(process, read)
        assert (page.items[0].id, page.items[0].extra, statements) == (post, {"a": 1}, 0)


async def test_a_redelivered_create_leaves_the_cached_post_and_revives_no_deleted_one(cluster_api, process, ann):
    await poll(process)
    post = created(ann, text="new")
    writer = await NewPostWriter.begin(process, post.post_id)
    await writer.write(post)
    await process.posts.apply([post])
    assert (await process.posts.records.peek(post.post_id)).content.text == "new"

    late = created(ann, text="deleted before its writer is done")
    writer = await NewPostWriter.begin(process, late.post_id)
    await process.posts.apply([late, deleted(ann, late.id), deleted(ann, post.id)])
    await writer.write(late)
    await process.posts.apply([post])
    assert [each.deleted for each in (await process.posts.load([post.post_id, late.post_id])).values()] == [True] * 2


@pytest.mark.parametrize("seed", range(3))
async def test_a_cached_outbox_head_takes_new_ids_in_any_order(cluster_api, process, ann, seed):
    rng, outboxes, ids = random.Random(seed), process.outboxes, set()
    await poll(process)
    await process.tiers.fetch(outboxes.heads.want([ann], {}), outboxes.latest.want([ann], {}))
    choices = [base + step for base in (40, 2**31, 2**32, 2**62) for step in range(-15, 15)]
    for _ in range(30):
        ids.update(added := rng.choices(choices, k=rng.choice([1, 8])))
        await outboxes.note_added([Entry(post_id, ann) for post_id in added])
        newest = tuple(sorted(ids, reverse=True))
        for kind, size in ((outboxes.heads, 64), (outboxes.latest, 1)):
            assert await kind.peek(ann) == (newest[:size], len(newest) <= size)


async def test_a_dormant_reader_reads_only_the_outboxes_that_reach_the_page(cluster_api, process, ann, bob):
    authors, reader = [unique("author") for _ in range(60)], PostReads(process, lambda _: None)
    await process.relations.apply([Relation.of(followed(user, each)) for user in (ann, bob) for each in authors])
    await process.posts.apply(posts := [created(author) for author in authors * 2])
    await poll(process)
    await reader.home(bob)
    store = cluster_api.site.data.store
    with patch.object(store, "slice", side_effect=store.slice) as slices:
        assert (await reader.home(ann)).ids == [post.post_id for post in reversed(posts)][:20]
    read = {author for call in slices.call_args_list if call.args[0] is OUTBOX for author in call.args[1]}
    assert read == {ann, *authors[-20:]}


async def test_deep_pages_share_a_run_until_an_old_post_comes_or_a_follow_changes(cluster_api, process, ann, bob, cy):
    reader, first_id = PostReads(process, lambda _: None), created(ann).post_id - (DAY // 1000 << 22)
    posts = [created(author, first_id + 2 * number) for number, author in enumerate([bob, cy] * 300)]
    await process.relations.apply([Relation.of(followed(ann, each)) for each in (bob, cy)])
    await process.posts.apply(posts)
    await poll(process)

    async def home():
        store = cluster_api.site.data.store
        with patch.object(store, "slice", side_effect=store.slice) as slices:
            shown = [post.id for post in await whole(partial(reader.home, ann, 20))]
        assert shown == sorted((post.id for post in posts), reverse=True)
        return sum(call.args[0] is OUTBOX and call.args[2] > 64 for call in slices.call_args_list)

    assert 0 < await home() <= 4
    await process.posts.apply([new := created(bob)])
    posts.append(new)
    await home()
    assert await home() == 0
    await process.posts.apply([old := created(bob, first_id + 51)])
    posts.append(old)
    assert await home() > 0
    await process.relations.apply([Relation.of(event("mute.added", user=ann, target=cy))])
    posts = [post for post in posts if post.author == bob]
    await home()


async def test_ones_own_repost_shows_at_once_though_memory_has_its_original_as_hidden(cluster_api, untracked, ann, bob):
    api, reader = cluster_api, PostReads(untracked, lambda _: None)
    await api.publish(
        followed(bob, ann), post := created(ann, visibility="followers"), event("user.suspended", user=ann)
    )
    await api.settle()
    await poll(untracked)
    assert (await reader.home(bob)).items == []
    await api.do("DELETE", path(ann, "suspended"))
    await api.do("PATCH", path(ann, "posts", post.id), visibility="public")
    repost = await api.create(bob, repost_of=post.id)
    assert [item.id for item in (await reader.home(bob)).items] == [repost]


async def test_pages_are_right_while_redis_evicts(cluster_api, process, ann, bob):
    api, connection = cluster_api, process.cache.connection
    await api.follow(ann, bob)
    await api.activate(ann)
    await api.publish(*(posts := [created(bob, text="x" * 9_000) for _ in range(200)]))
    await api.settle()

    async def info(name):
        return int((await connection.call("INFO")).partition(name + b":")[2].split()[0])

    async def read_and_count_evictions():
        assert await api.home(ann) == [post.id for post in reversed(posts)]
        return await info(b"evicted_keys")

    await connection.call("FLUSHALL")
    evicted = await info(b"evicted_keys")
    await connection.call("CONFIG", "SET", "maxmemory", await info(b"used_memory") + 800_000)
    try:
        await eventually(read_and_count_evictions, lambda now: now > evicted + 400)
    finally:
        await connection.call("CONFIG", "SET", "maxmemory", "1gb")


async def test_a_read_hears_of_every_earlier_write_before_it_uses_the_memory(cluster_api, process, redis_url, ann):
    """This connection is read only when it is called, as if the news were slow to come."""
    with blocking_redis(redis_url, process.clock) as connection:
        prefix = cluster_api.site.settings.keyspace_name
        cache = RedisCache(connection, prefix, process.versions, process.clock, 10)
        slow = repositories(process.store, Bounds(), process.clock, process.versions, cache)
        slow.tiers.remember(2**20)
        await poll(process)
        await poll(slow)
        for name in ("Ann", "Anna"):
            await process.users.apply([event("user.updated", user=ann, name=name)])
            assert [(await slow.users.get(ann)).name for _ in range(2)] == [name] * 2
            assert not slow.tiers.tracked.take("user", [ann], {})


async def test_a_create_throws_out_a_cached_post_that_differs_from_the_stored_one(cluster_api, process, ann):
    await poll(process)
    post = created(ann, text="new")
    writer = await NewPostWriter.begin(process, post.post_id)
    await process.store.write(POSTS, writes_of(replace(post, at=post.at + timedelta(seconds=1), text="later")))
    await writer.write(post)
    await process.posts.apply([post])
    assert (await process.posts.load([post.post_id]))[post.post_id].content.text == "later"

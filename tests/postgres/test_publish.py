"""`publish`, as an application calls it."""

import json
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from feedloom.schemas.ids import outside_id
from feedloom.schemas.times import to_micros
from tests.support.commands import command
from tests.support.events import created, unique
from tests.support.postgres import administer, connection
from tests.support.sites import new_site, path
from tests.support.waiting import eventually

LONG_AGO = datetime(2021, 3, 4, 5, 6, 7, tzinfo=UTC)


@pytest.fixture(scope="module")
async def api(postgres_servers, tmp_path_factory):
    async with new_site(tmp_path_factory, postgres_servers, key_wait_seconds=3) as api:
        yield api


@pytest.fixture
async def app(api):
    async with connection(api.site.settings.postgres) as app:
        yield app


@pytest.fixture
def publish(api, app):
    async def publish(kind, on=app, **fields):
        event = json.dumps({"type": kind, **fields}, default=datetime.isoformat)
        await on.execute(f'SELECT "{api.site.settings.keyspace_name}".publish($1)', event)

    return publish


async def texts(api, reader):
    return [post["text"] for post in (await api.json(path(reader, "home"), limit=100))["items"]]


async def reasons(api, since):
    await api.settle()
    return [dict(letter.headers)["reason"].decode() for letter in (await api.dead_letters())[len(since) :]]


async def test_a_commit_publishes_in_order_and_a_rollback_publishes_nothing(api, app, publish, ann, bob):
    async with app.transaction():
        await publish("follow.added", user=ann, target=bob)
        for number in range(30):
            await publish("post.created", author=bob, key=unique("key"), text=str(number))
        await app.execute("SAVEPOINT doubt")
        await publish("follow.removed", user=ann, target=bob)
        await app.execute("ROLLBACK TO doubt")
    await app.execute("BEGIN")
    await publish("post.created", author=bob, key=unique("key"), text="rolled back")
    await app.execute("ROLLBACK")
    await api.settle()
    assert await texts(api, ann) == [str(number) for number in reversed(range(30))]


async def test_a_slow_transaction_holds_up_nobody_and_is_not_skipped(api, app, publish, ann):
    async with connection(api.site.settings.postgres) as slow, slow.transaction():
        await publish("post.created", slow, author=ann, key=unique("key"), text="slow")
        await publish("post.created", author=ann, key=unique("key"), text="quick")
        await api.create(ann, text="over HTTP")
        await api.settle()
        assert sorted(await texts(api, ann)) == ["over HTTP", "quick"]
    await api.settle()
    assert (await texts(api, ann))[2:] == ["slow"]


async def test_a_key_makes_one_post_and_names_it_in_every_field(api, publish, ann, bob):
    key, doomed = unique("key"), unique("key")
    for _ in range(2):
        await publish("post.created", author=ann, key=key, text="first", tags=None)
        await publish("post.created", author=ann, id=f"key:{key}", text="a repeat", visibility="private")
        await api.settle()
        assert (await api.view(f"key:{key}"))["text"] == "first"
    post = (await api.view(f"key:{key}"))["id"]
    assert await api.create(ann, key=key) == post
    for link in ("reply_to", "quote_of", "repost_of"):
        await publish("post.created", author=bob, key=unique("key"), **{link: f"key:{key}"})
    await publish("like.added", user=bob, post=f"key:{key}")
    await publish("post.edited", author=ann, id=f"key:{key}", text="edited")
    await publish("post.created", author=ann, key=doomed)
    await publish("post.deleted", author=ann, id=f"key:{doomed}")
    await publish("post.created", author=ann, key=doomed)
    await api.settle()
    assert await api.home(ann) == [post]
    seen = await api.view(post)
    assert (seen["text"], seen["counts"]) == ("edited", {"likes": 1, "replies": 1, "reposts": 1})


async def test_posts_of_one_old_instant_keep_their_date_and_take_no_other_posts_id(api, app, publish, ann, bob):
    last = await app.fetchval(f'SELECT last_value FROM "{api.site.settings.keyspace_name}".staged_id_seq')
    imported = [outside_id(to_micros(LONG_AGO) // 1000, last + number) for number in range(3)]
    await api.publish(*(created(bob, post_id) for post_id in imported))
    await api.settle()
    async with app.transaction():
        for _ in range(50):
            await publish("post.created", author=ann, key=unique("key"), at=LONG_AGO)
    await api.settle()
    home = (await api.json(path(ann, "home"), limit=100))["items"]
    assert [post["created_at"] for post in home] == ["2021-03-04T05:06:07Z"] * 50
    assert len(await api.home(bob)) == 3


async def test_an_event_waits_for_its_key_and_counts_as_lag_but_blocks_nothing(api, publish, ann, bob):
    await publish("like.added", user=bob, post=f"key:{(key := unique('key'))}")
    await publish("post.created", author=ann, key=unique("key"), text="behind it")
    await eventually(lambda: texts(api, ann))
    assert (await api.json("/v1/status"))["lag"] > 0
    await api.create(ann, key=key)
    await api.settle()
    assert (await api.view(f"key:{key}"))["counts"]["likes"] == 1


async def test_a_key_that_never_comes_makes_a_letter_which_keeps_its_time_when_retried(api, publish, ann, bob):
    before, key = await api.dead_letters(), unique("key")
    for user in (ann, bob):
        await publish("like.added", user=user, post=f"key:{key}")
    assert await reasons(api, before) == [f"post: no post is key:{key}, after 3 s of waiting"] * 2
    await api.create(ann, key=key)
    await publish("like.removed", user=ann, post=f"key:{key}")
    assert "Retried 2. Refused since: 0" in (await command(api.site.settings, "dead-letters", "retry")).stdout
    await api.settle()
    assert (await api.view(f"key:{key}"))["counts"]["likes"] == 1


async def test_a_bad_event_becomes_a_letter_and_breaks_no_transaction(api, app, publish, ann, bob):
    await api.create(bob, key=(taken := unique("key")))
    post = {"type": "post.created", "author": ann, "key": unique("key")}
    bad = [
        (None, "the event is null"),
        ("[1]", "Expected `object`"),
        ('{"type": "post.sung"}', "type"),
        ('{"type": 7}', "type"),
        ('{"type": "user.deleted", "user": 1e400}', "user"),
        ('{"type": "user.updated", "user": "a", "x": %s}' % ("[" * 5_000 + "]" * 5_000), "nested"),
        (json.dumps(post | {"key": None}), "needs a key"),
        (json.dumps(post | {"key": taken}), "another user's"),
        (json.dumps(post | {"id": 17}), "Give your own id as `key`"),
        (json.dumps(post | {"reply_to": 17}), "Give your own id as key:17"),
        (json.dumps(post | {"reply_to": "key:"}), "reply_to: an id has 1 to"),
        (json.dumps(post | {"reply_to": f"key:{post['key']}"}), "cannot name itself"),
        (json.dumps(post | {"reply_to": "an-own-id"}), "as key:ID"),
        (json.dumps(post | {"visibility": None}), "visibility: Expected"),
        (json.dumps(post | {"Visibility": "private"}), "Did you mean"),
        (json.dumps(post | {"at": "1999-01-01T00:00:00Z"}), "before the year 2000"),
        (json.dumps(post | {"at": "2024-01-01T00:00:00"}), "timezone"),
        (json.dumps(post | {"at": (datetime.now(UTC) + timedelta(days=1)).isoformat()}), "ahead"),
        (json.dumps(post | {"text": "é" * 2_000_000}), "over the limit"),
    ]
    before = await api.dead_letters()
    async with app.transaction():
        for event, _ in bad:
            await app.execute(f'SELECT "{api.site.settings.keyspace_name}".publish($1)', event)
        await publish("post.created", author=ann, key=post["key"], text="sound")
    given = await reasons(api, before)
    assert [cause for _, cause in bad if not any(cause in reason for reason in given)] == []
    assert (len(given), await texts(api, ann)) == (len(bad), ["sound"])
    retried = await command(api.site.settings, "dead-letters", "retry", status=1)
    assert f"Refused since: {len(bad) - 1}" in retried.stdout


async def test_only_a_role_that_was_granted_it_may_publish_and_do_no_more(api, postgres_stack, publish, ann):
    role, schema, server = unique("app"), api.site.settings.keyspace_name, postgres_stack.instances
    await administer(server["postgres"], f"CREATE ROLE {role} LOGIN", f"GRANT USAGE ON SCHEMA {schema} TO {role}")
    async with connection(api.site.settings.postgres.replace("feedloom@", f"{role}@")) as stranger:
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await publish("user.updated", stranger, user=ann, name="Stranger")
        await administer(server["postgres"], f"GRANT EXECUTE ON FUNCTION {schema}.publish TO {role}")
        await publish("user.updated", stranger, user=ann, name="Granted")
        for table in ("staged", "log", "posts"):
            with pytest.raises(asyncpg.InsufficientPrivilegeError):
                await stranger.fetch(f"SELECT FROM {schema}.{table}")
    await api.settle()
    assert (await api.json(path(ann)))["name"] == "Granted"

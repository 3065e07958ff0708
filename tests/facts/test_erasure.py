"""Deleting a user."""

import pytest
from msgspec.structs import replace
from redis.asyncio import Redis

from feedloom.schemas.events import ErasureStep
from feedloom.schemas.tables import ALL_TABLES, RELATIONS
from feedloom.storage.facts.registers import is_removed
from tests.support.events import created, edited, event, followed, new_post_id, unique
from tests.support.sites import path


async def places_holding(site, text):
    places = set()
    for table in ALL_TABLES:
        places |= {table.name async for cell in site.data.store.scan(table) if text in repr(cell)}
    if site.settings.redis:
        async with Redis.from_url(site.settings.redis) as redis:
            async for key in redis.scan_iter(f"{site.settings.keyspace_name}:*", 1_000):
                value = redis.lrange(key, 0, -1) if await redis.type(key) == b"list" else redis.get(key)
                if text in repr((key, await value)):
                    places.add("redis")
    return places


@pytest.fixture
async def posts(api, ann, bob):
    """Ann and Bob are tied in every way that does not hide a post."""
    his = await api.create(bob)
    hers = await api.create(ann, reply_to=his)
    await api.create(ann, repost_of=his)
    await api.do("PUT", path(ann, "likes", his))
    for user, target in ((ann, bob), (bob, ann)):
        await api.follow(user, target)
        await api.do("PUT", path(user, "mutes", target))
    await api.settle()
    return hers, his


async def test_a_deleted_user_vanishes_before_any_row_is_erased(api, posts, ann, bob):
    hers, his = posts
    await api.site.data.users.apply([event("user.deleted", user=ann)])  # the marker alone, with no worker told
    assert (await api.view(hers), await api.reason(bob, hers)) == (None, "deleted")
    assert (await api.view(his, ann))["liked"] is False
    lists = [path(user, each) for user in (ann, bob) for each in ("followers", "following", "mutes")]
    for url in (*lists, path(ann, "posts"), path(ann, "home"), path(ann, "home", "ranked"), f"/v1/posts/{his}/replies"):
        assert await api.all_ids(url) == [], url
    for method, url in [
        *((method, path(ann)) for method in ("GET", "PATCH")),
        ("POST", path(ann, "posts")),
        ("DELETE", path(ann, "posts", hers)),
        ("PUT", path(ann, "likes", his)),
        ("PUT", path(ann, "following", bob)),
        ("PUT", path(bob, "following", ann)),
    ]:
        assert (await api.request(method, url)).status_code == 404, (method, url)


async def test_no_count_or_relation_includes_a_deleted_user(api, posts, ann, bob, cy):
    await api.do("PUT", path(cy, "blocks", ann))
    assert (await api.view(posts[1]))["counts"] == {"likes": 1, "replies": 1, "reposts": 1}
    assert [(await api.delete(path(ann))).status_code for _ in range(2)] == [204, 204]
    await api.settle()
    assert (await api.view(posts[1]))["counts"] == {"likes": 0, "replies": 0, "reposts": 0}
    assert (await api.json(path(bob)))["counts"] == {"followers": 0, "following": 0}
    rows = await api.site.data.store.get(RELATIONS, [ann, bob, cy])
    assert {is_removed(cell.value) for cells in rows.values() for cell in cells} == {True}


async def test_no_table_or_cache_key_keeps_their_text_whatever_comes_later(api, ann, bob):
    secret, mentioned = unique("secret"), unique("mentioned")
    content = {"text": secret, "tags": [secret], "extra": {"a": secret}}

    def activity():
        posts = [
            created(ann, key=unique(secret), kind=secret, mentions=[mentioned], **content),
            *(created(ann, **content) for _ in range(599)),
        ]
        strays = [edited(ann, post, **content) for post in (posts[0].id, new_post_id(), his)]
        profile = event(
            "user.updated",
            user=ann,
            name=secret,
            avatar_url=secret,
            interests=[secret],
            extra={"a": secret},
            muted_words=[secret],
        )
        return [*posts, *strays, profile, followed(bob, ann)]

    his = await api.create(bob, text="his")
    await api.publish(*(early := activity() + activity()))
    await api.settle()
    assert len(await api.home(bob, 100)) == 1_201
    assert await places_holding(api.site, secret) == {"posts", "users"} | (
        {"redis"} if api.site.settings.redis else set()
    )

    await api.do("DELETE", path(ann))
    await api.settle()
    assert await places_holding(api.site, secret) == set()
    await api.publish(*early[:10], *activity())
    await api.settle()
    assert await places_holding(api.site, secret) == set()
    assert "posts" not in await places_holding(api.site, mentioned)
    assert (await api.home(bob), (await api.view(his))["text"]) == ([his], "his")


async def test_deleting_again_resumes_an_erasure_whose_step_was_lost(api, ann):
    data, posts = api.site.data, [created(ann) for _ in range(3)]
    await api.publish(*posts)
    await api.settle()
    first = ErasureStep(v=1, at=posts[0].at, user=ann)
    await data.finished_steps.add(first, replace(first, after_number=posts[2].post_id))
    await api.do("DELETE", path(ann))
    await api.settle()
    stored = await data.posts.load([post.post_id for post in posts])
    assert [stored[post.post_id].deleted for post in posts] == [True, True, False]
    assert await data.finished_steps.first_unfinished(first) is None

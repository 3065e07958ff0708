"""Reactions, bookmarks, the repost switch, kinds and filters, over HTTP."""

import asyncio
from dataclasses import replace

import pytest

from feedloom.schemas.tables import REACTIONS_BY_POST, REACTIONS_BY_USER
from feedloom.timeline.filters import post_filter
from feedloom.timeline.post_reads import PostReads
from tests.support.credentials import LOCKED, bearing, token
from tests.support.events import created, event, followed, unique
from tests.support.polling import first_poll
from tests.support.sites import configured, path, repositories
from tests.support.waiting import eventually


async def reactors(api, post, **query):
    return [each["user"]["id"] for each in (await api.json(f"/v1/posts/{post}/reactions", **query))["items"]]


async def test_reactions_are_counted_and_bookmarks_are_secret(api, ann, bob, cy):
    post = await api.create(ann)
    for user, kind in [(bob, "love"), (bob, "like"), (bob, "bookmark"), (cy, "wow"), (cy, "love"), (cy, "like")]:
        await api.do("PUT", path(user, "reactions", post, kind))
    await api.do("DELETE", path(cy, "likes", post))
    await api.do("DELETE", path(cy, "reactions", post, "wow"))
    assert (await api.view(post, bob))["own_reactions"] == ["bookmark", "like", "love"]
    await api.settle()
    seen = await api.view(post, cy)
    assert (seen["reactions"], seen["counts"]["likes"], seen["own_reactions"]) == ({"love": 2}, 1, ["love"])
    assert (await api.json(path(ann, "posts")))["items"] == [await api.view(post)]
    assert (await reactors(api, post), await reactors(api, post, kind="love")) == ([bob], [cy, bob])
    assert await api.all_ids(path(bob, "reactions"), kind="bookmark") == [post]
    assert (await api.get(f"/v1/posts/{post}/reactions?kind=bookmark")).status_code == 422


async def test_reacting_again_moves_a_reaction_and_lists_it_once(api, ann, bob, cy):
    first, second = await api.create(ann), await api.create(ann)
    for user, post in [(bob, first), (cy, first), (bob, second), (bob, first)]:
        await api.do("PUT", path(user, "likes", post))
    assert (await reactors(api, first), await api.all_ids(path(bob, "reactions"), 1)) == ([bob, cy], [first, second])


async def test_no_row_outlasts_a_reaction_that_is_replaced_or_erased(api, ann, bob):
    async def rows():
        store = api.site.data.store
        found = [
            await store.get(REACTIONS_BY_POST, [f"{post}/like"]),
            await store.get(REACTIONS_BY_USER, [f"{bob}/like"]),
        ]
        return [len(cells) for each in found for cells in each.values()]

    post = await api.create(ann)
    for at in (2, 3, 1):
        await api.publish(event("like.added", at, user=bob, post=post))
        await api.settle()
    await eventually(rows, lambda sizes: sizes == [1, 1])
    await api.do("DELETE", path(bob))
    await eventually(rows, lambda sizes: sizes == [])


async def test_a_token_has_only_the_listed_kinds_but_can_undo_any(embedded_api, ann, bob):
    post = await embedded_api.create(bob)
    await embedded_api.do("PUT", path(ann, "reactions", post, "star"))
    async with configured(embedded_api, **LOCKED, reaction_kinds="clap") as api:
        tried = [("PUT", "clap"), ("PUT", "bookmark"), ("PUT", "love"), ("DELETE", "love"), ("DELETE", "star")]
        statuses = [
            (await api.request(method, path(ann, "reactions", post, kind), headers=bearing(token(ann)))).status_code
            for method, kind in [*tried, ("PUT", "Clap"), ("PUT", "clap\n")]
        ]
    assert statuses == [204, 204, 403, 403, 204, 422, 422]


async def test_clicks_at_once_make_one_repost_and_one_undo_removes_all(api, ann, bob):
    post = await api.create(ann)
    url, listing = path(bob, "reposts", post), f"/v1/posts/{post}/reposts"
    for _ in range(3):
        await asyncio.gather(*(api.do("PUT", url) for _ in range(4)))
        [repost] = await api.all_ids(listing)
        assert (await api.view(post, bob))["reposted"] == repost
        await api.do("PUT", path(bob, "reposts", repost))
        another = await api.create(bob, repost_of=post)
        assert await api.all_ids(listing, 1) == [another, repost]
        await api.do("DELETE", url)
        assert (await api.all_ids(listing), (await api.view(post, bob))["reposted"]) == ([], None)
    await api.settle()
    assert (await api.view(post))["counts"]["reposts"] == 0


async def test_the_switch_works_after_a_deleted_repost_with_a_later_id(api, ann, bob):
    post = await api.create(ann)
    await api.publish(created(bob, int(post) + (60_000 << 22), repost_of=post))
    await api.settle()
    for _ in range(3):
        await api.do("DELETE", path(bob, "reposts", post))
        await api.do("PUT", path(bob, "reposts", post))
        assert len(await api.all_ids(f"/v1/posts/{post}/reposts")) == 1


async def test_a_repost_can_be_undone_after_losing_sight_of_the_original(api, ann, bob):
    post = await api.create(ann)
    await api.do("PUT", path(bob, "reposts", post))
    await api.do("PUT", path(ann, "blocks", bob))
    await api.do("DELETE", path(bob, "reposts", post))
    await api.settle()
    assert (await api.view(post))["counts"]["reposts"] == 0


@pytest.mark.parametrize(
    "body", [{"kind": "Photo"}, {"kind": "a\n"}, {"mentions": ["a/b"]}, {"mentions": list(range(51))}], ids=range(4)
)
async def test_a_bad_kind_or_mention_is_refused(embedded_api, ann, body):
    answer = await embedded_api.post(path(ann, "posts"), json=body)
    assert (answer.status_code, answer.json()["detail"].partition(":")[0]) == (422, *body)


async def test_every_route_of_home_takes_the_filters(api, ann, bob):
    await api.follow(ann, bob)
    poll = await first_poll(api, ann)
    photo = await api.create(bob, kind="photo", mentions=[ann, 42, ann])
    reply, repost = await api.create(bob, reply_to=photo, kind="poll"), await api.create(bob, repost_of=photo)
    await api.do("PATCH", path(bob, "posts", photo), text="edited")
    await api.settle()
    await api.services.recent_changes.catch_up()
    assert [(await api.view(photo))[field] for field in ("kind", "mentions")] == ["photo", [ann, "42"]]
    for query, wanted in [
        ({"kind": ["photo", "poll"]}, [reply, photo]),
        ({"reposts": False}, [reply, photo]),
        ({"replies": False, "reposts": False}, [photo]),
    ]:
        for url in (path(ann, "home"), path(bob, "posts"), path(ann, "home", "ranked")):
            assert sorted(await api.all_ids(url, 1, **query), reverse=True) == wanted, (url, query)
        assert [
            each["id"] for each in (await api.json(path(ann, "home", "new"), poll=poll, **query))["items"]
        ] == wanted
        assert (await api.json(path(ann, "home", "explain", repost), **query))["reason"] == "filtered"


async def test_a_rare_kind_gives_short_pages_and_no_endless_scan(embedded_api, ann):
    data, bob = embedded_api.site.data, unique("bob")
    await embedded_api.publish(
        followed(ann, bob), rare := created(bob, kind="rare"), *(created(bob) for _ in range(25))
    )
    await embedded_api.settle()
    reads = PostReads(repositories(data.store, replace(data.bounds, hidden_entries=10), data.clock), lambda _: None)
    pages, cursor = [], None
    while cursor or not pages:
        pages.append(page := await reads.home(ann, 20, cursor, post_filter(["rare"])))
        cursor = page.next_cursor
    assert [page.ids for page in pages] == [[], [], [rare.post_id]]


async def test_a_deleted_user_leaves_every_count_and_list(api, ann, bob):
    post = await api.create(ann)
    await api.publish(*(event("reaction.added", user=bob, post=post, kind=kind) for kind in ("like", "love")))
    await api.do("PUT", path(bob, "reposts", post))
    await api.settle()
    await api.do("DELETE", path(bob))
    assert await reactors(api, post) == await api.all_ids(f"/v1/posts/{post}/reposts") == []
    assert await api.all_ids(path(bob, "reactions")) == []
    await api.settle()
    assert (await api.view(post))["reactions"] == {}

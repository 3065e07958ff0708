"""One social rule a test, over HTTP and in both modes. Users see their own writes, so few need to wait."""

from collections import Counter

import pytest

from tests.support.events import created, event, new_post_id, unique
from tests.support.sites import path


@pytest.fixture(autouse=True)
async def ann_follows_bob(api, ann, bob):
    await api.follow(ann, bob)


async def test_a_reply_to_a_stranger_is_left_out_until_they_are_followed(api, ann, bob, cy):
    reply = await api.create(bob, reply_to=await api.create(cy))
    assert (await api.reason(ann, reply), await api.home(ann)) == ("reply_to_stranger", [])
    await api.follow(ann, cy)
    assert (await api.home(ann))[0] == reply


async def test_replies_to_oneself_and_to_the_reader_are_shown(api, ann, bob):
    replies = [await api.create(bob, reply_to=await api.create(author)) for author in (ann, bob)]
    assert set(replies) < set(await api.home(ann))


async def test_ones_own_reply_to_a_stranger_is_shown(api, ann, cy):
    reply = await api.create(ann, reply_to=await api.create(cy))
    assert (await api.reason(ann, reply), await api.home(ann)) == ("own", [reply])


@pytest.mark.parametrize("relation", ["mutes", "blocks"])
async def test_a_reply_to_someone_avoided_is_left_out(api, ann, bob, cy, relation):
    await api.follow(ann, cy)
    await api.create(bob, reply_to=await api.create(cy))
    await api.do("PUT", path(ann, relation, cy))
    assert await api.home(ann) == []


async def test_a_deleted_parent_still_has_its_author(api, ann, bob):
    reply = await api.create(bob, reply_to=(parent := await api.create(ann)))
    await api.do("DELETE", path(ann, "posts", parent))
    assert (await api.home(ann), (await api.view(reply))["reply_to_author"]) == ([reply], ann)


async def test_a_reply_waits_for_its_parent(api, ann, bob):
    parent = created(bob)
    await api.publish(reply := created(bob, reply_to=parent.id))
    await api.settle()
    assert await api.home(ann) == []
    await api.publish(parent)
    await api.settle()
    assert (await api.home(ann), (await api.view(parent.id))["counts"]["replies"]) == ([reply.id, parent.id], 1)


async def test_many_reposts_show_once_across_pages(api, ann, bob, cy):
    await api.follow(ann, cy)
    original = await api.create(bob)
    _, between, newest = (
        await api.create(bob, repost_of=original),
        await api.create(bob),
        await api.create(cy, repost_of=original),
    )
    assert await api.home(ann, 1) == await api.home(ann, 20) == [newest, between]
    assert await api.reason(ann, original) == "following"


async def test_a_cursor_remembers_fifty_originals(api, ann, bob):
    originals = [created(bob) for _ in range(51)]
    await api.publish(*originals, *(reposts := [created(bob, repost_of=post.id) for post in originals]))
    await api.settle()
    expected = [repost.id for repost in reversed(reposts)]
    assert await api.home(ann, 100) == expected
    assert await api.home(ann, 51) == [*expected, originals[-1].id]


async def test_reposts_can_be_turned_off(api, ann, bob, cy):
    repost = await api.create(bob, repost_of=await api.create(cy))
    await api.follow(ann, bob, reposts=False)
    assert (await api.reason(ann, repost), await api.home(ann)) == ("reposts_off", [])
    await api.follow(ann, bob)
    assert await api.home(ann) == [repost]


async def test_a_repost_goes_with_its_original(api, ann, bob):
    repost = await api.create(bob, repost_of=(original := await api.create(bob)))
    await api.do("PATCH", path(bob, "posts", original), visibility="followers")
    assert (await api.reason(ann, repost), await api.home(ann)) == ("original_hidden", [original])
    assert await api.view(repost, bob) is None


async def test_a_repost_of_a_muted_author_is_left_out_of_home_only(api, ann, bob, cy):
    repost = await api.create(bob, repost_of=await api.create(cy))
    await api.do("PUT", path(ann, "mutes", cy))
    assert (await api.reason(ann, repost), await api.home(ann)) == ("original_hidden", [])
    assert await api.view(repost, ann)


async def test_acting_on_a_repost_acts_on_its_original(api, ann, bob, cy):
    repost = await api.create(bob, repost_of=(original := await api.create(cy)))
    await api.do("PUT", path(ann, "likes", repost))
    reply = await api.view(await api.create(ann, reply_to=repost, quote_of=repost))
    again = await api.view(await api.create(ann, repost_of=repost), ann)
    assert reply["reply_to"] == reply["quote_of"]["id"] == again["repost_of"]["id"] == original
    assert again["repost_of"]["liked"]


async def test_only_what_may_be_seen_is_acted_on_and_only_public_posts_are_reposted(api, ann, bob, cy):
    post = await api.create(bob, visibility="followers")
    for link in ("reply_to", "quote_of", "repost_of"):
        assert (await api.post(path(cy, "posts"), json={link: post})).status_code == 404
    assert (await api.put(path(cy, "likes", post))).status_code == 404
    assert (await api.post(path(ann, "posts"), json={"repost_of": post})).status_code == 422


async def test_a_repost_never_gains_text(api, bob):
    repost = await api.create(bob, repost_of=await api.create(bob))
    assert (await api.patch(path(bob, "posts", repost), json={"text": "x"})).status_code == 422


async def test_a_quote_embeds_one_level(api, bob):
    middle = await api.create(bob, text="middle", quote_of=(first := await api.create(bob)))
    quoted = (await api.view(await api.create(bob, quote_of=middle)))["quote_of"]
    assert (quoted["text"], quoted["quote_of"]) == ("middle", {"id": first})


async def test_a_mute_hides_from_home_only_and_can_be_undone(api, ann, bob):
    post = await api.create(bob)
    await api.do("PUT", path(ann, "mutes", bob))
    assert (await api.reason(ann, post), await api.home(ann)) == ("muted", [])
    assert await api.all_ids(path(ann, "mutes")) == [bob]
    assert await api.view(post, ann)
    await api.do("DELETE", path(ann, "mutes", bob))
    assert await api.home(ann) == [post]


@pytest.mark.parametrize("how", ["blocks", "is blocked", "hidden", "suspended"])
async def test_a_block_or_moderation_hides_on_every_path_and_can_be_undone(api, ann, bob, cy, how):
    post = await api.create(bob, reply_to=(parent := await api.create(ann)))
    quote, repost = await api.create(cy, quote_of=post), await api.create(cy, repost_of=post)
    url, reason = {
        "blocks": (path(ann, "blocks", bob), "blocked"),
        "is blocked": (path(bob, "blocks", ann), "blocked"),
        "hidden": (f"/v1/posts/{post}/hidden", "moderated"),
        "suspended": (path(bob, "suspended"), "moderated"),
    }[how]

    async def paths():
        return [
            post in await api.home(ann),
            post in await api.all_ids(path(ann, "home", "ranked")),
            post in await api.all_ids(path(bob, "posts"), viewer=ann),
            post in await api.all_ids(f"/v1/posts/{parent}/replies", viewer=ann),
            bool(await api.view(post, ann)),
            bool(await api.view(repost, ann)),
            (await api.view(quote, ann))["quote_of"] != {"id": post},
        ]

    await api.do("PUT", url)
    assert (await paths(), await api.reason(ann, post)) == ([False] * 7, reason)
    await api.do("DELETE", url)
    assert await paths() == [True] * 7


async def test_a_block_does_not_unfollow_or_filter_followers(api, ann, bob):
    await api.do("PUT", path(bob, "blocks", ann))
    await api.settle()
    assert await api.all_ids(path(bob, "followers")) == await api.all_ids(path(bob, "blocks")) == [ann]
    assert await api.all_ids(path(ann, "blocks")) == []


async def test_a_hidden_post_is_hidden_from_its_author_too(api, bob):
    await api.do("PUT", f"/v1/posts/{(post := await api.create(bob))}/hidden")
    assert (await api.reason(bob, post), await api.view(post, bob)) == ("moderated", None)
    assert (await api.patch(path(bob, "posts", post), json={})).status_code == 404


async def test_explain_gives_the_first_reason_that_holds(api, ann, bob, cy):
    posts = {
        "private": await api.create(bob, visibility="private"),
        "blocked": await api.create(bob),
        "not_following": await api.create(cy, visibility="private"),
        "deleted": await api.create(cy),
        "unknown_post": new_post_id(),
    }
    await api.do("PUT", f"/v1/posts/{posts['deleted']}/hidden")
    await api.do("DELETE", path(cy, "posts", posts["deleted"]))
    for relation in ("blocks", "mutes"):
        await api.do("PUT", path(ann, relation, bob))
    assert [await api.reason(ann, post) for post in posts.values()] == list(posts)


async def test_counts_are_exact_through_repeats_and_ignore_who_may_see(api, ann, bob):
    post, fans = await api.create(bob), [unique("fan") for _ in range(150)]
    replies = [created(fan, reply_to=str(post), visibility="private") for fan in fans[:3]]
    likes = [event("like.added", 5, user=fan, post=post) for fan in fans]
    undone = [
        event("like.removed", 5, user=fans[0], post=post),
        event("post.deleted", id=replies[0].id, author=fans[0]),
    ]
    await api.publish(*undone, *(likes + replies + [created(ann, repost_of=post)]) * 2)
    await api.settle()
    assert (await api.view(post))["counts"] == {"likes": 149, "replies": 2, "reposts": 1}


async def test_viewers_see_their_own_reactions_at_once(api, ann, bob):
    async def reactions(viewer):
        view = await api.view(post, viewer)
        return view["liked"], view["reposted"]

    post = await api.create(bob)
    await api.do("PUT", path(ann, "likes", post))
    reposts = [await api.create(ann, repost_of=post) for _ in range(6)]
    assert (await reactions(ann), await reactions(bob)) == ((True, reposts[-1]), (False, None))
    await api.do("DELETE", path(ann, "likes", post))
    for repost in reposts[1:]:
        await api.do("DELETE", path(ann, "posts", repost))
    assert await reactions(ann) == (False, reposts[0])


async def test_a_like_that_an_event_put_on_a_repost_can_be_taken_back(api, ann, bob):
    repost = await api.create(bob, repost_of=await api.create(bob))
    await api.publish(event("like.added", user=ann, post=repost))
    await api.settle()
    await api.do("DELETE", path(ann, "likes", repost))
    assert (await api.view(repost, ann))["liked"] is False


async def test_a_profile_changes_field_by_field_and_shows_on_posts(api, ann, bob):
    await api.view(post := await api.create(bob))
    await api.do("PATCH", path(bob), name="Bob", avatar_url="/b.png", interests=["owls"])
    profile = (await api.do("PATCH", path(bob), avatar_url=None, locked=True)).json()
    assert profile | {"name": "Bob", "avatar_url": None, "interests": ["owls"], "locked": True} == profile
    assert (await api.view(post))["author"] == {"id": bob, "name": "Bob", "avatar_url": None, "extra": {}}


async def test_a_page_costs_the_same_reads_however_long(api, ann, bob, monkeypatch):
    async def tables_read(limit):
        originals = [created(unique("author")) for _ in range(limit + 1)]
        await api.publish(*originals, *(created(bob, quote_of=post.id) for post in originals))
        await api.settle()
        reads.clear()
        assert len((await api.json(path(bob, "posts"), viewer=ann, limit=limit))["items"]) == limit
        return Counter(table.name for table, keys, *_ in reads if keys and table.name != "meta")

    reads, store = [], api.site.data.store
    for verb in ("get", "slice"):
        monkeypatch.setattr(store, verb, lambda *call, read=getattr(store, verb): reads.append(call) or read(*call))  # noqa: B008
    assert await tables_read(2) >= await tables_read(60) >= Counter(posts=2, counts=1)

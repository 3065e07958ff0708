"""Profiles, private accounts and muted words, over HTTP."""

import json
from unittest.mock import patch

import pytest

from feedloom.schemas.tables import RELATIONS
from feedloom.storage.facts.registers import is_removed
from feedloom.timeline.profiles import Profiles
from tests.support.credentials import KEY, LOCKED, bearing, token
from tests.support.events import created, edited, event, followed, unique
from tests.support.polling import first_poll
from tests.support.sites import configured, path, repositories


@pytest.fixture
async def locked(api):
    async with configured(api, **LOCKED, user_follows=2, anonymous_reads=True) as other:
        yield other


async def status(api, credential, method, url, **body):
    return (await api.request(method, url, headers=bearing(credential), json=body or None)).status_code


async def relation(api, viewer, user):
    return [name for name, holds in (await api.json(path(user), viewer=viewer))["relation"].items() if holds]


async def test_profiles_come_in_order_with_the_viewers_relation(api, ann, bob, cy):
    gone, odd = unique("gone"), unique("a,b&c")
    await api.do("PATCH", path(bob), extra={"handle": "bob"})
    await api.publish(followed(ann, bob), followed(cy, ann), event("block.added", user=odd, target=ann))
    await api.publish(event("mute.added", user=ann, target=bob), event("user.deleted", user=gone))
    await api.settle()
    items = (await api.json("/v1/users", id=[cy, gone, odd, bob], viewer=ann))["items"]
    assert [(each["id"], [name for name, holds in each["relation"].items() if holds]) for each in items] == [
        (cy, ["followed_by"]),
        (odd, ["blocked_by"]),
        (bob, ["following", "muting"]),
    ]
    assert [each["counts"]["following"] for each in items] == [1, 0, 0]
    assert items[2]["extra"] == (await api.view(await api.create(bob)))["author"]["extra"] == {"handle": "bob"}
    assert (await api.get("/v1/users", params={"id": list(map(str, range(101)))})).status_code == 422


async def test_a_page_of_profiles_takes_as_many_reads_as_one(embedded_api, ann):
    data, users, reads = embedded_api.site.data, [unique("user") for _ in range(100)], []
    await embedded_api.publish(*(followed(*pair) for user in users for pair in ((ann, user), (user, ann))))
    await embedded_api.settle()

    class Counting:
        def __getattr__(self, verb):
            reads[-1] += 1
            return getattr(data.store, verb)

    for some in (users[:1], users):
        reads.append(0)
        await Profiles(repositories(Counting(), data.bounds, data.clock, data.versions)).many(
            some, ann, for_server=True
        )
    assert reads == [5, 5]


async def test_only_the_user_and_a_plain_server_read_see_muted_words(api, locked, ann, bob):
    await api.do("PATCH", path(ann), muted_words=["spoiler"])
    for credential, query, shown in [
        (KEY, {}, True),
        (KEY, {"viewer": ann}, True),
        (token(ann), {}, True),
        (KEY, {"viewer": bob}, False),
        (token(bob), {}, False),
    ]:
        one = (await locked.get(path(ann), params=query, headers=bearing(credential))).json()
        [listed] = (await locked.get("/v1/users", params=query | {"id": ann}, headers=bearing(credential))).json()[
            "items"
        ]
        assert (listed, "muted_words" in one, "suspended" in one) == (one, shown, shown)


@pytest.mark.parametrize(
    "change", [{"extra": {"a": "x" * 4_096}}, {"muted_words": ["a"] * 201}, {"muted_words": ["x" * 101]}], ids=range(3)
)
async def test_a_profile_past_a_limit_is_refused(embedded_api, ann, change):
    answer = await embedded_api.patch(path(ann), json=change)
    assert (answer.status_code, answer.json()["detail"][:5]) == (422, next(iter(change))[:5])


async def test_a_request_is_approved_with_its_options_and_the_follower_removed(api, locked, ann, bob):
    await api.do("PATCH", path(bob), private=True, locked=True)
    post = await api.create(bob)
    assert await status(locked, token(bob), "PUT", path(bob, "followers", ann)) == 404
    for credential in (KEY, token(ann)):
        asked = await locked.put(path(ann, "following", bob), json={"close_friend": True}, headers=bearing(credential))
        assert (asked.status_code, asked.json()) == (202, {"state": "requested"})
    assert await api.all_ids(path(bob, "follow-requests")) == [ann]
    await api.settle()
    assert (await api.home(ann), await api.all_ids(path(bob, "followers"))) == ([], [])
    assert (await relation(api, ann, bob), await relation(api, bob, ann)) == (["requested"], ["requested_by"])

    assert await status(locked, token(bob), "PUT", path(bob, "followers", ann)) == 204
    assert (await api.home(ann), await api.all_ids(path(bob, "follow-requests"))) == ([post], [])
    assert (await api.json(path(ann, "following")))["items"] == [{"id": bob, "close_friend": True, "reposts": True}]
    assert await status(locked, token(ann), "PUT", path(ann, "following", bob), reposts=False) == 204
    assert (await api.json(path(ann, "following")))["items"][0]["reposts"] is False

    assert await status(locked, token(bob), "DELETE", path(bob, "followers", ann)) == 204
    await api.settle()
    assert (await api.home(ann), await api.view(post, ann)) == ([], None)
    assert (await api.json(path(bob)))["counts"]["followers"] == 0


async def test_changing_options_cannot_undo_a_removal_that_is_on_its_way(api, ann, bob):
    await api.publish(followed(ann, bob, 1_000_000), event("user.updated", user=bob, private=True))
    await api.settle()
    removal = event("follow.removed", user=ann, target=bob)
    await api.follow(ann, bob, close_friend=True)
    await api.publish(removal)
    await api.settle()
    assert await relation(api, ann, bob) == []


async def test_asking_again_cannot_undo_an_approval_nor_an_approval_a_withdrawal(api, ann, bob, cy):
    await api.publish(event("user.updated", user=bob, private=True))
    await api.publish(*(event("follow.requested", 1_000_000, user=user, target=bob) for user in (ann, cy)))
    await api.settle()
    on_their_way = [followed(ann, bob, approved=True), event("follow.removed", user=cy, target=bob)]
    withdrawn_micros = api.site.data.clock()
    await api.follow(ann, bob, close_friend=True)
    with patch.object(api.site.data, "clock", lambda: withdrawn_micros + 1_000_000):
        await api.do("PUT", path(bob, "followers", cy))
    await api.publish(*on_their_way)
    await api.settle()
    assert (await relation(api, ann, bob), await relation(api, cy, bob)) == (["following"], [])


@pytest.mark.parametrize(
    ("verbs", "left"), [(["requested", "added"], ["requested"]), (["removed", "requested", "added"], [])]
)
async def test_in_a_tie_a_removal_beats_a_request_and_that_a_follow(api, ann, bob, verbs, left):
    for verb in verbs:
        await api.publish(event(f"follow.{verb}", 5, user=ann, target=bob))
        await api.settle()
    assert (await relation(api, ann, bob), (await api.json(path(bob)))["counts"]["followers"]) == (left, 0)
    assert await api.all_ids(path(bob, "follow-requests")) == [ann] * len(left)


async def test_requests_count_towards_a_tokens_follows(api, locked, ann):
    targets = [unique("private") for _ in range(3)]
    await api.publish(*(event("user.updated", user=user, private=True) for user in targets))
    await api.settle()
    asked = [await status(locked, token(ann), "PUT", path(ann, "following", user)) for user in [*targets, targets[0]]]
    assert asked == [202, 202, 422, 202]


async def test_deleting_either_side_erases_a_request(api, ann, bob, cy):
    await api.publish(
        *(event("follow.requested", user=user, target=target) for user, target in ((ann, bob), (bob, cy)))
    )
    await api.settle()
    await api.do("DELETE", path(bob))
    await api.settle()
    rows = await api.site.data.store.get(RELATIONS, [ann, bob])
    assert [is_removed(cell.value) for cells in rows.values() for cell in cells] == [True, True]
    assert await api.all_ids(path(cy, "follow-requests")) == []


async def test_turning_private_covers_past_posts_on_every_route(api, locked, ann, bob, cy):
    post = await api.create(ann)
    await api.follow(cy, ann)
    await api.follow(cy, bob)
    repost, quote = await api.create(bob, repost_of=post), await api.create(bob, quote_of=post)
    reply = await api.create(bob, reply_to=post)
    await api.do("PUT", path(bob, "reactions", post, "bookmark"))
    await api.settle()
    assert (await api.home(cy), (await locked.get(f"/v1/posts/{post}")).status_code) == ([reply, quote, repost], 200)

    await api.do("PATCH", path(ann), private=True)
    await api.settle()
    assert (await api.home(cy), (await locked.get(f"/v1/posts/{post}")).status_code) == ([reply, quote, post], 404)
    assert [bool(await api.view(post, viewer)) for viewer in (ann, cy, bob)] == [True, True, False]
    assert ((await api.view(quote, bob))["quote_of"], await api.view(repost, cy)) == ({"id": post}, None)
    assert (await api.json(f"/v1/posts/{reply}/thread", viewer=bob))["ancestors"] == [{"id": post}]
    assert (
        await api.all_ids(path(ann, "posts"), viewer=bob)
        == await api.all_ids(path(bob, "reactions"), kind="bookmark")
        == []
    )
    for part in ("thread", "replies", "reactions", "reposts"):
        assert (await api.get(f"/v1/posts/{post}/{part}", params={"viewer": bob})).status_code == 404
    assert (await api.put(path(cy, "reposts", post))).status_code == 422


async def test_a_private_accounts_lists_are_for_its_unblocked_followers(api, locked, ann, bob, cy):
    await api.publish(followed(bob, ann), followed(cy, ann), event("block.added", user=ann, target=cy))
    await api.publish(event("user.updated", user=ann, private=True))
    await api.settle()
    for part in ("followers", "following"):
        credentials = (KEY, token(ann), token(bob), token(cy), token("stranger"))
        assert [await status(locked, each, "GET", path(ann, part)) for each in credentials] == [200, 200, 200, 403, 403]


async def test_a_muted_word_takes_a_post_off_home_and_marks_it_elsewhere(api, ann, bob, cy):
    own, post = await api.create(ann, text="my spoiler"), await api.create(bob, text="a Spoiler!")
    repost, quote = await api.create(cy, repost_of=post), await api.create(cy, quote_of=post)
    await api.publish(followed(ann, bob), followed(ann, cy))
    await api.do("PATCH", path(ann), muted_words=["spoiler"])
    await api.settle()
    assert (await api.home(ann), await api.reason(ann, repost)) == ([quote, own], "muted_word")
    assert [(await api.view(each, ann))["muted"] for each in (own, post, repost, quote)] == [False, True, True, False]
    assert (await api.view(quote, ann))["quote_of"]["muted"]
    assert [each["muted"] for each in (await api.json(path(bob, "posts"), viewer=ann))["items"]] == [True]
    await api.do("PATCH", path(bob, "posts", post), text="nothing to see")
    await api.settle()
    assert await api.home(ann) == [quote, repost, own]


async def test_live_updates_leave_out_muted_words_and_take_back_a_post_that_gains_one(api, ann, bob):
    await api.publish(followed(ann, bob), event("user.updated", user=ann, muted_words=["spoiler"]))
    await api.publish(plain := created(bob, text="plain"))
    await api.settle()
    poll = await first_poll(api, ann)
    await api.publish(created(bob, text="spoiler"), edited(bob, plain.id, text="a spoiler now"))
    await api.settle()
    await api.services.recent_changes.catch_up()
    batch = await api.services.updates.events(ann, await api.services.updates.resume(poll))
    assert [(each.kind, each.id) for each in batch.events] == [("delete", plain.id)]


async def test_an_export_has_what_its_user_did_and_nothing_done_to_them(api, ann, bob):
    kept, gone = await api.create(ann, text="mine", visibility="private"), await api.create(ann, text="taken back")
    await api.do("DELETE", path(ann, "posts", gone))
    await api.do("PUT", path(ann, "reactions", await api.create(bob, text="his"), "bookmark"))
    await api.do("PATCH", path(ann), muted_words=["spoiler"])
    await api.follow(ann, bob)
    for url in (path(bob, "blocks", ann), path(bob, "mutes", ann), path(ann, "suspended"), f"/v1/posts/{kept}/hidden"):
        await api.do("PUT", url)
    answer = await api.get(path(ann, "export"))
    lines = [json.loads(line) for line in answer.text.splitlines()]
    assert [line["type"] for line in lines] == ["user.updated", "follow.added", "post.created", "reaction.added"]
    assert (lines[2]["text"], answer.headers["content-type"]) == ("mine", "application/x-ndjson")
    assert (await api.get(path(unique("nobody"), "export"))).text == ""
    await api.do("DELETE", path(ann))
    assert (await api.get(path(ann, "export"))).status_code == 404


async def test_exports_at_once_are_bounded(embedded_api):
    users = [unique("user") for _ in range(5)]
    for user in users:
        await embedded_api.create(user)
    running = [embedded_api.services.user_exports.parts(user) for user in users[:4]]
    for parts in running:
        await anext(parts)
    assert [(await embedded_api.get(path(user, "export"))).status_code for user in users[3:]] == [429, 503]
    for parts in running:
        await parts.aclose()
    assert (await embedded_api.get(path(users[0], "export"))).is_success


async def test_only_a_server_key_reads_as_a_moderator(api, locked, ann):
    hidden, private, gone = [await api.create(ann, visibility=each) for each in ("public", "private", "public")]
    await api.do("PUT", f"/v1/posts/{hidden}/hidden")
    await api.do("DELETE", path(ann, "posts", gone))
    answers = [await api.get(f"/v1/posts/{each}?moderator=true") for each in (hidden, private, gone)]
    assert [each.json().get("hidden") for each in answers] == [True, False, None]
    assert {each.headers["cache-control"] for each in answers} == {"private, no-store"}
    url = f"/v1/posts/{hidden}?moderator=true"
    assert [await status(locked, each, "GET", url) for each in (KEY, token(ann), None)] == [200, 403, 401]

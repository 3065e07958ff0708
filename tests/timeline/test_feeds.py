"""Tags, groups and lists, over HTTP."""

from urllib.parse import quote

import pytest

from feedloom.schemas.ids import snowflake, tag_source
from feedloom.schemas.tables import SHARED_OUTBOX
from feedloom.storage.facts.shared_outboxes import PERIOD_BITS, period_key
from tests.support.credentials import KEY, LOCKED, bearing, token
from tests.support.events import created, deleted, edited, event, followed, new_post_id, unique
from tests.support.polling import drain, first_poll
from tests.support.sites import THRESHOLD, configured, path

LIMITS = {"user_tags": 1, "user_groups": 1, "user_lists": 1, "list_members": 1}


@pytest.fixture
def tag():
    return unique("straße")


@pytest.fixture
def club():
    return unique("club")


@pytest.fixture
async def locked(api):
    async with configured(api, **LOCKED, **LIMITS, anonymous_reads=True) as other:
        yield other


def tag_page(tag):
    return f"/v1/tags/{quote(tag, safe='')}/posts"


async def set_access(api, group, access):
    await api.do("PATCH", f"/v1/groups/{group}", access=access)
    await api.settle()


async def statuses(api, credential, method, *urls, **body):
    return [
        (await api.request(method, url, headers=bearing(credential), json=body or None)).status_code for url in urls
    ]


@pytest.mark.parametrize("others", [0, THRESHOLD], ids=["pushed", "pulled"])
async def test_an_edit_moves_a_post_between_tags_however_old(api, ann, bob, tag, others):
    await api.publish(*(event("tag.followed", user=unique("fan"), tag=tag) for _ in range(others)))
    await api.do("PUT", path(ann, "tags", f"#{tag.upper()}"))
    await api.publish(old := created(bob, snowflake(1_300_000_000_000, 512, 0) + new_post_id() % 2**40))
    await api.settle()
    await api.activate(ann)
    fresh = await api.create(bob, tags=[tag])
    await api.settle()
    assert (await api.home(ann), await api.reason(ann, fresh)) == ([fresh], "tag")
    assert await api.via(ann, fresh) == ("outbox" if others else "inbox")

    await api.do("PATCH", path(bob, "posts", old.id), tags=[f" {tag} "])
    await api.do("PATCH", path(bob, "posts", fresh), tags=[])
    await api.settle()
    assert await api.home(ann) == await api.all_ids(tag_page(tag)) == [old.id]
    assert await api.all_ids(path(ann, "tags")) == [tag.replace("ß", "ss")]


async def test_a_post_stays_on_home_while_any_of_its_sources_does(api, ann, bob, tag):
    await api.publish(followed(ann, bob), event("tag.followed", user=ann, tag=tag))
    await api.settle()
    await api.activate(ann)
    post = await api.create(bob, tags=[tag])
    await api.settle()
    for left in (path(ann, "tags", tag), path(ann, "following", bob)):
        await api.do("DELETE", left)
        assert await api.home(ann) == [post]
        await api.do("PUT", left)


async def test_a_tag_pages_across_busy_quiet_and_empty_periods(api, bob, tag):
    newest = new_post_id()
    days = [0] * 30 + [*range(2, 200, 3)] + [300] * 90
    posts = [created(bob, newest - number - (day << PERIOD_BITS), tags=[tag]) for number, day in enumerate(days)]
    await api.publish(*posts)
    await api.settle()
    for limit in (7, 100):
        assert await api.all_ids(tag_page(tag), limit) == [post.id for post in posts]
    key = period_key(tag_source(tag), posts[-1].post_id >> PERIOD_BITS)
    assert len((await api.site.data.store.get(SHARED_OUTBOX, [key]))[key]) <= 90


async def test_a_change_of_access_covers_past_posts_on_every_route(api, locked, ann, bob, cy, club, tag):
    await api.publish(event("member.added", user=ann, group=club), event("tag.followed", user=cy, tag=tag))
    await api.do("PUT", path(bob, "groups", club))
    await api.do("PATCH", path(bob), private=True)
    await api.settle()
    post = await api.create(bob, group=club, tags=[tag])
    reply, quote_id = await api.create(ann, reply_to=post), await api.create(ann, quote_of=post)
    await api.do("DELETE", path(bob, "groups", club))
    for access, viewers in [("closed", [ann, bob]), ("hidden", []), ("open", [ann, bob, cy])]:
        await set_access(api, club, access)
        for viewer in (ann, bob, cy):
            wanted = [post] * (viewer in viewers)
            assert bool(await api.view(post, viewer)) == bool(wanted), (access, viewer)
            assert ("author" in (await api.view(quote_id, viewer))["quote_of"]) == bool(wanted)
            for url in (f"/v1/groups/{club}/posts", path(bob, "posts")):
                assert await api.all_ids(url, viewer=viewer) == wanted, (access, viewer, url)
            assert (post in await api.home(viewer)) == bool(wanted)
            assert await api.all_ids(tag_page(tag), viewer=viewer) == [post] * (access == "open")
        assert bool(await api.view(reply, cy)) == (access == "open")
        is_for_a_cdn = "public" in (await locked.get(f"/v1/posts/{post}")).headers["cache-control"]
        assert is_for_a_cdn == (access == "open")


async def test_posting_needs_membership_and_a_reply_takes_its_parents_group(api, ann, bob, club):
    await set_access(api, club, "open")
    await api.do("PUT", path(ann, "groups", club))
    inside, outside = await api.create(ann, group=club), await api.create(ann)
    assert (await api.view(await api.create(ann, reply_to=inside)))["group"] == club
    tried = [
        (bob, {"group": club}),
        (bob, {"reply_to": inside}),
        (ann, {"reply_to": outside, "group": club}),
        (ann, {"repost_of": outside, "group": club}),
        (bob, {"repost_of": inside}),
    ]
    assert [(await api.post(path(user, "posts"), json=body)).status_code for user, body in tried] == [
        403,
        403,
        422,
        422,
        201,
    ]


async def test_what_a_token_may_do_with_each_access(api, locked, ann, bob, club):
    await api.do("PUT", path(bob, "groups", club))
    reads = [f"/v1/groups/{club}{part}" for part in ("", "/posts", "/members")]
    for access, outsider, member, joining in [
        ("closed", [200, 200, 403], [200] * 3, 403),
        ("hidden", [404] * 3, [404] * 3, 404),
        ("open", [200] * 3, [200] * 3, 204),
    ]:
        await set_access(api, club, access)
        assert [await statuses(locked, token(user), "GET", *reads) for user in (ann, bob)] == [outsider, member]
        assert await statuses(locked, token(ann), "PUT", path(ann, "groups", club)) == [joining]
        own = (await locked.get(path(bob, "groups"), headers=bearing(token(bob)))).json()["items"]
        posting = [await statuses(locked, each, "POST", path(bob, "posts"), group=club) for each in (token(bob), KEY)]
        assert (own, posting) == (([], [[404], [403]]) if access == "hidden" else ([{"id": club}], [[201], [201]]))


async def test_a_tokens_user_has_limits_and_the_application_has_none(api, locked, ann):
    groups = [unique("group") for _ in range(2)]
    for group in groups:
        await set_access(api, group, "open")
    for one, other in [
        [path(ann, "groups", group) for group in groups],
        [path(ann, "tags", tag) for tag in "ab"],
        [path(ann, "lists", name, "members", "x") for name in "ab"],
        [path(ann, "lists", "a", "members", user) for user in "xy"],
    ]:
        assert await statuses(locked, token(ann), "PUT", one, other, one) == [204, 422, 204]
        assert await statuses(locked, KEY, "PUT", other) == [204]


@pytest.mark.parametrize("spelt", ["%23", "%20%23%20", "x" * 201, "%ff", quote("\ufdfa" * 12)])
async def test_what_is_no_tag_is_refused(embedded_api, spelt):
    answer = await embedded_api.get(f"/v1/tags/{spelt}/posts")
    assert (answer.status_code, answer.json()["detail"][:4]) == (422, "tag:")


async def test_a_list_grants_nothing_and_ends_with_its_last_member(api, ann, bob, cy):
    for member in (bob, cy):
        await api.do("PUT", path(ann, "lists", "news", "members", member))
    first, _ = await api.create(cy), await api.create(bob, visibility="followers")
    reply = await api.create(bob, reply_to=first)
    await api.settle()
    assert (await api.all_ids(path(ann, "lists", "news", "posts"), 1), await api.home(ann)) == ([reply, first], [])
    await api.do("DELETE", path(ann, "lists", "news", "members", cy))
    assert (await api.all_ids(path(ann, "lists", "news", "posts")), await api.all_ids(path(ann, "lists"))) == (
        [],
        ["news"],
    )
    await api.do("DELETE", path(bob))
    await api.settle()
    assert await api.all_ids(path(ann, "lists")) == []


async def test_long_lists_are_each_named_once(embedded_api, ann):
    sizes = {"a": 450, "a b": 1, "a0": 250, "z": 2}
    rows = [event("list.added", 1, user=ann, list=name, target=f"{n:03}") for name in sizes for n in range(sizes[name])]
    await embedded_api.publish(
        *rows, *(event("list.removed", user=ann, list="a0", target=f"{n:03}") for n in range(249))
    )
    await embedded_api.settle()
    for limit in (1, 20):
        assert sorted(await embedded_api.all_ids(path(ann, "lists"), limit)) == sorted(sizes)


async def test_live_updates_cover_groups_and_tags(api, ann, bob, cy, club, tag):
    await api.publish(followed(ann, bob), event("member.added", user=ann, group=club))
    await api.publish(event("tag.followed", user=ann, tag=tag))
    await api.settle()
    poll = await first_poll(api, ann)
    grouped, tagged, elsewhere = created(cy, group=club), created(cy, tags=[tag]), created(bob, group=unique("other"))
    await api.publish(grouped, tagged, elsewhere, created(cy, tags=[tag], visibility="followers"))
    ids, poll = await drain(api, ann, poll)
    assert sorted(ids) == [grouped.id, tagged.id]

    await api.publish(deleted(cy, grouped.id), edited(cy, tagged.id, tags=[]), deleted(bob, elsewhere.id))
    await drain(api, ann, poll)
    batch = await api.services.updates.events(ann, await api.services.updates.resume(poll))
    assert [(each.kind, each.id) for each in batch.events] == [("delete", grouped.id), ("delete", tagged.id)]


async def test_a_tags_follower_hears_nothing_of_posts_that_are_kept_from_them(api, ann, bob, cy, club, tag):
    await api.publish(event("tag.followed", user=ann, tag=tag), event("user.updated", user=cy, private=True))
    await api.publish(*(posts := [created(bob, group=club, tags=[tag]), created(cy, tags=[tag])]))
    await api.publish(seen := created(bob, tags=[tag]))
    await api.settle()
    poll = await first_poll(api, ann)
    await api.publish(*(edited(post.author, post.id, tags=[tag, "more"]) for post in posts))
    await api.publish(*(deleted(post.author, post.id) for post in (*posts, seen)))
    await drain(api, ann, poll)
    batch = await api.services.updates.events(ann, await api.services.updates.resume(poll))
    assert [(each.kind, each.id) for each in batch.events] == [("delete", seen.id)]


async def test_a_removed_members_token_can_delete_their_post_but_not_edit_it(api, locked, ann, club):
    await api.do("PUT", path(ann, "groups", club))
    url = path(ann, "posts", await api.create(ann, group=club))
    assert await statuses(locked, token(ann), "PATCH", url, text="a") == [200]
    await api.do("DELETE", path(ann, "groups", club))
    assert [await statuses(locked, each, "PATCH", url, text="b") for each in (token(ann), KEY)] == [[403], [200]]
    assert await statuses(locked, token(ann), "DELETE", url) == [204]


@pytest.mark.parametrize("field", ["private", "visibility", "hidden", "is_closed"])
async def test_another_word_for_a_groups_access_is_refused(embedded_api, field):
    line = {"v": 1, "type": "group.updated", "at": "2026-01-01T00:00:00Z", "group": "g", field: True}
    answer = await embedded_api.post("/v1/events", json=line)
    assert (answer.is_client_error, "Did you mean `access`" in answer.text) == (True, True)

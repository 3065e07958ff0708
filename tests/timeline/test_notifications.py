"""Over HTTP. The simulation compares every kind with the plain model."""

import pytest

from feedloom.schemas.tables import CAUSES, NOTIFICATIONS
from feedloom.schemas.times import DAY, SECOND, from_micros, system_clock
from feedloom_client.clients import AsyncClient
from tests.support.commands import command
from tests.support.damage import put_back
from tests.support.events import created, event, followed, unique
from tests.support.sites import path, served


async def bell(api, user, **query):
    await api.settle()
    page = await api.json(path(user, "notifications"), **query)
    assert await api.json(path(user, "notifications", "unread")) == {"unread": page["unread"]}
    return [(each["kind"], each["count"], [a["id"] for a in each["actors"]]) for each in page["items"]], page["unread"]


async def see_all(api, user):
    newest = (await api.json(path(user, "notifications")))["items"][0]
    await api.do("PUT", path(user, "notifications", "seen"), until=newest["at"])


def noon_yesterday():
    return system_clock() // DAY * DAY - DAY // 2


async def test_a_group_is_exact_after_whatever_hides_an_actor(api, ann):
    fans, post, noon = [unique("fan") for _ in range(7)], created(ann), noon_yesterday()
    await api.publish(*(event("like.added", noon - n, user=fan, post=post.id) for n, fan in enumerate(fans)))
    await api.settle()
    await api.publish(post)
    assert await bell(api, ann) == ([("reaction", 7, fans[:3])], 1)
    await api.do("DELETE", path(fans[0], "likes", post.id))
    await api.do("PUT", path(fans[1], "blocks", ann))
    await api.do("PUT", path(ann, "mutes", fans[2]))
    await api.do("PUT", path(fans[3], "suspended"))
    await api.do("DELETE", path(fans[4]))
    assert await bell(api, ann) == ([("reaction", 2, fans[5:])], 1)
    await see_all(api, ann)
    await api.do("PUT", path(fans[5], "likes", post.id))
    assert await bell(api, ann) == ([("reaction", 2, fans[5:])], 0)
    await api.do("DELETE", path(ann, "posts", post.id))
    assert await bell(api, ann) == ([], 0)


async def test_following_again_never_rings_again_and_old_causes_are_not_shown(api, ann, bob, cy):
    await api.publish(followed(cy, ann, system_clock() - 91 * DAY))
    await api.follow(bob, ann)
    assert await bell(api, ann) == ([("follow", 1, [bob])], 1)
    await see_all(api, ann)
    for user in (bob, cy):
        await api.do("DELETE", path(user, "following", ann))
        await api.follow(user, ann)
    assert await bell(api, ann) == ([("follow", 1, [bob])], 0)


async def test_a_request_is_shown_while_it_waits_and_its_approval_tells_the_follower(api, ann, bob):
    await api.do("PATCH", path(ann), private=True)
    await api.follow(bob, ann)
    assert await bell(api, ann) == ([("follow_request", 1, [bob])], 1)
    await api.do("PUT", path(ann, "followers", bob))
    assert [await bell(api, ann), await bell(api, bob)] == [([], 0), ([("follow_accepted", 1, [ann])], 1)]


async def test_a_request_that_wins_a_tie_with_a_follow_is_listed(api, ann, bob):
    for kind, at in (("follow.requested", 1), ("follow.added", 2), ("follow.requested", 2)):
        await api.publish(event(kind, noon_yesterday() + at, user=bob, target=ann))
        await api.settle()
    assert await api.all_ids(path(ann, "follow-requests")) == [bob]
    assert await bell(api, ann) == ([("follow_request", 1, [bob])], 1)


async def test_counts_stop_at_a_hundred_and_pages_go_on(api, ann):
    noon, post = noon_yesterday(), await api.create(ann)
    await api.publish(*(event("like.added", noon, user=f"{ann}-{n:03}", post=post) for n in range(300)))
    await api.publish(*(event("notification.sent", noon - 1 - n, user=ann, key=n) for n in range(300)))
    groups, unread = await bell(api, ann)
    assert (groups[0][:2], unread) == (("reaction", 100), 100)
    assert len(set(await api.all_ids(path(ann, "notifications"), 33))) == 301
    assert (await bell(api, ann, kind="reaction"))[0] == groups[:1]


async def test_the_stream_tells_every_tab_the_count(api, ann, bob):
    async with served(api.site) as server, AsyncClient(server.url, trust_env=False) as client:
        tabs = [client.stream(ann, notifications=True) for _ in range(2)]

        async def counts():
            return [(await anext(tab)).unread for tab in tabs]

        assert await counts() == [0, 0]
        await client.send_notification(ann, "hello", actor=bob, extra={"a": 1})
        assert await counts() == [1, 1]
        [group] = [each async for each in client.iter_notifications(ann)]
        assert (group.kind, group.extra, (await client.unread_notifications(ann)).unread) == ("custom", {"a": 1}, 1)
        await client.mark_notifications_seen(ann, group.at)
        assert await counts() == [0, 0]
        for tab in tabs:
            await tab.aclose()


@pytest.mark.parametrize(
    ("method", "parts", "body", "field"),
    [
        ("PUT", ["seen"], {"until": from_micros(system_clock() + 86_400 * SECOND).isoformat()}, "until"),
        ("PUT", ["seen"], {}, "until"),
        ("POST", [], {}, "key"),
        ("POST", [], {"key": "a", "post": 7}, "post"),
    ],
)
async def test_a_bad_request_is_named(embedded_api, ann, method, parts, body, field):
    answer = await embedded_api.request(method, path(ann, "notifications", *parts), json=body)
    assert (answer.status_code, field in answer.json()["detail"]) == (422, True)


@pytest.mark.parametrize("table", [CAUSES, NOTIFICATIONS], ids=lambda table: table.name)
@pytest.mark.parametrize("mending", [("verify", "--repair"), ("replay",)], ids=lambda words: words[0])
async def test_lost_rows_come_back(own_embedded_api, ann, bob, table, mending):
    api = own_embedded_api
    await api.do("PUT", path(bob, "likes", await api.create(ann)))
    await api.follow(bob, ann)
    whole = await bell(api, ann)
    await put_back(api.site.data.store, {table: []})
    assert await bell(api, ann) == ([], 0)
    await command(api.site.settings, *mending)
    assert await bell(api, ann) == whole == ([("follow", 1, [bob]), ("reaction", 1, [bob])], 2)

import asyncio

import pytest
from aiohttp import web
from msgspec.structs import replace

from feedloom.consumers.webhooks import endpoint, sender
from feedloom.deploy.doctor import site_checks
from feedloom.schemas.settings import Settings
from feedloom.site import open_site
from feedloom.streams.webhooks import stored_switch
from feedloom_client.errors import SetupError
from tests.support.commands import command
from tests.support.events import created, event, followed
from tests.support.receiver import OTHER_SECRET, SECRET, Receiver
from tests.support.sites import SiteApi, new_site, path, working_site
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def hooked(servers_of_mode, tmp_path_factory):
    async with Receiver().listening() as receiver:
        changes = receiver.settings | {
            "webhook_secrets": f"{OTHER_SECRET},{SECRET}",
            "webhook_events": "notification.created,like.*",
            "webhook_retry_seconds": 3,
        }
        async with new_site(tmp_path_factory, servers_of_mode, **changes) as api:
            await turned_on(api)
            yield api, receiver


@pytest.fixture
async def receiver(monkeypatch):
    monkeypatch.setattr(sender, "FIRST_PAUSE_SECONDS", 0.001)
    async with Receiver().listening() as receiver:
        yield receiver


async def turned_on(api):
    await eventually(lambda: stored_switch(api.site.data.store), lambda switch: switch.types)


async def all_sent(api):
    await api.settle()
    await eventually(lambda: api.json("/v1/status"), lambda status: status["webhooks_waiting"] == 0)


async def test_only_what_is_new_and_shown_is_sent(hooked, ann, bob, cy):
    api, receiver = hooked
    post = await api.create(ann)
    await api.do("PUT", path(ann, "blocks", cy))
    await api.settle()
    for method in ("PUT", "DELETE", "PUT"):
        await api.do(method, path(bob, "likes", post))
        await api.settle()
    await api.publish(event("like.added", user=cy, post=post), followed(bob, ann, backfill=True))
    await api.do("POST", path(ann, "notifications"), key="welcome", extra={"a": 1})
    await all_sent(api)
    about = {"user": ann, "actor": None, "post": None, "reaction": None, "extra": {}}
    assert sorted((each for each in receiver.data() if each["user"] == ann), key=lambda each: each["kind"]) == [
        about | {"kind": "custom", "extra": {"a": 1}},
        about | {"kind": "reaction", "actor": bob, "post": post, "reaction": "like"},
    ]
    assert sorted(each["user"] for each in receiver.data("like.added") if each["post"] == post) == [bob, bob, cy]

    before = len(receiver.attempts)
    await command(api.site.settings, "replay")
    await command(api.site.settings, "import", "follows", "-", stdin=f"user,target\n{cy},{bob}\n".encode())
    await all_sent(api)
    assert (len(receiver.attempts), (await api.json(path(bob, "notifications")))["items"]) == (before, [])


async def test_a_dead_endpoint_holds_up_nothing_and_what_is_given_up_can_be_sent_again(hooked, ann, bob):
    api, receiver = hooked
    receiver.answer, before = lambda _: 503, len(receiver.attempts)
    await api.follow(ann, bob)
    await api.settle()
    assert (await api.json("/v1/status"))["webhooks_waiting"] == 1
    await all_sent(api)
    assert "the endpoint answered 503" in (await command(api.site.settings, "dead-letters", "list")).stdout
    receiver.answer = lambda _: 204
    await command(api.site.settings, "dead-letters", "retry")
    await all_sent(api)
    [webhook_id] = set(receiver.attempts[before:])
    assert (receiver.taken[webhook_id]["data"]["actor"], len(receiver.attempts) > before + 2) == (ann, True)


async def test_a_redirect_is_not_followed_and_an_answer_is_bounded(receiver, embedded_settings, monkeypatch):
    async def answer(_):
        if len(receiver.attempts) == 2:
            await asyncio.Event().wait()
        return web.Response(status=307, headers={"location": "/"}) if len(receiver.attempts) == 1 else large

    monkeypatch.setattr(endpoint, "ANSWER_SECONDS", 1)
    receiver.answer, large = answer, web.Response(body=bytes(2**24))
    async with working_site(replace(embedded_settings, **receiver.settings, webhook_retry_seconds=0), None) as api:
        await turned_on(api)
        for user in "abc":
            await api.follow(user, "z")
            await all_sent(api)
        reasons = [dict(letter.headers)["reason"].decode() for letter in await api.dead_letters()]
    assert [reason.split(",")[0] for reason in reasons] == [
        "webhook: the endpoint answered 307",
        "webhook: the endpoint did not answer within 1 s",
    ]
    assert len(receiver.attempts) == 3


async def test_one_that_is_always_refused_does_not_hold_up_the_others(receiver, embedded_settings):
    receiver.answer = lambda webhook: 422 if webhook["data"]["actor"] == "bad" else 204
    async with working_site(replace(embedded_settings, **receiver.settings), None) as api:
        await turned_on(api)
        await api.publish(followed("bad", "z"), *(followed(f"fan{number}", "z") for number in range(20)))
        await all_sent(api)
        assert (len(receiver.taken), len(await api.dead_letters())) == (20, 1)


async def test_what_is_deleted_while_the_endpoint_is_down_is_not_sent(receiver, embedded_settings):
    receiver.answer = lambda _: 503
    async with working_site(replace(embedded_settings, **receiver.settings, webhook_events="*.created"), None) as api:
        await turned_on(api)
        await api.publish(created("ann", text="kept"), created("bob", text="secret", mentions=["ann"]))
        await eventually(lambda: len(set(receiver.attempts)) == 3)
        await api.do("DELETE", path("bob"))
        await eventually(lambda: len(receiver.attempts) > 6 and len(set(receiver.attempts[-3:])) == 1)
        receiver.answer = lambda _: 204
        await all_sent(api)
    assert [webhook["data"]["text"] for webhook in receiver.taken.values()] == ["kept"]


@pytest.mark.parametrize("is_applied_first", [False, True])
async def test_an_erased_tag_or_key_is_sent_in_no_form(receiver, embedded_settings, is_applied_first):
    receiver.answer = lambda _: 503
    hooked = replace(embedded_settings, **receiver.settings, webhook_events="tag.*,notification.sent")
    async with working_site(hooked, None) as api:
        await turned_on(api)
        events = [event("tag.followed", user=user, tag="birds") for user in ("ann", "bob")]
        events.append(event("notification.sent", user="ann", key="welcome"))
        if is_applied_first:
            await api.publish(*events)
            await api.settle()
            events.clear()
        await api.publish(*events, event("user.deleted", user="ann"))
        await api.settle()
    receiver.answer = lambda _: 200
    async with working_site(hooked, None) as api:
        await all_sent(api)
        assert (await api.json("/v1/status"))["dead_letters"] == 0
    assert [(each["user"], each["tag"]) for each in receiver.data("tag.followed")] == [("bob", "birds")]
    assert receiver.data("notification.sent") == []


async def test_the_backlog_shows_in_the_metrics_and_in_doctor(receiver, embedded_settings, monkeypatch):
    monkeypatch.setattr(site_checks, "_LONG_WAIT_SECONDS", -1)
    receiver.answer = lambda _: 503
    async with working_site(replace(embedded_settings, **receiver.settings), None) as api:
        await turned_on(api)
        await api.follow("ann", "bob")
        await api.settle()
        await eventually(lambda: api.get("/metrics"), lambda answer: "feedloom_webhooks_waiting 1" in answer.text, 20)
        assert "1 webhooks are waiting" in str(
            [each async for each in site_checks.check_site(api.site.log, api.site.data)]
        )


async def test_they_start_when_turned_on_and_outlast_a_command_that_lacks_the_settings(receiver, embedded_settings):
    hooked = replace(embedded_settings, **receiver.settings)
    async with open_site(embedded_settings) as site, SiteApi(site) as api:
        await api.publish(followed("early", "z"))
    async with working_site(hooked, None) as api:
        await all_sent(api)
    async with open_site(embedded_settings) as site, site.consuming_if_embedded(), SiteApi(site) as api:
        await api.publish(followed("late", "z"))
        await api.settle()
    async with working_site(hooked, None) as api:
        await all_sent(api)
    assert [each["actor"] for each in receiver.data()] == ["late"]


async def test_a_deleted_posts_text_leaves_the_embedded_log(receiver, embedded_settings):
    async with working_site(replace(embedded_settings, **receiver.settings, webhook_events="post.*"), None) as api:
        await turned_on(api)
        await api.publish(post := created("ann", text="my secret"))
        await all_sent(api)
        await api.do("DELETE", path("ann", "posts", post.id))
        await all_sent(api)
        records, _ = (await api.site.log.read({sender.PARTITION: 0}, 10))[sender.PARTITION]
    assert receiver.data("post.created")[0]["text"] == "my secret"
    assert records
    assert not any(b"my secret" in (record.value or b"") for record in records)


@pytest.mark.parametrize(
    ("name", "value"), [("URL", "example.com"), ("SECRETS", ""), ("SECRETS", "whsec_c2hvcnQ="), ("EVENTS", "likes.*")]
)
def test_a_bad_setting_is_named(name, value):
    given = {"URL": "https://example.com", "SECRETS": SECRET} | {name: value}
    with pytest.raises(SetupError, match=f"FEEDLOOM_WEBHOOK_{name}"):
        Settings.from_env({f"FEEDLOOM_WEBHOOK_{each}": value for each, value in given.items()})

"""`Client` and `AsyncClient`, against a server on a socket."""

import asyncio
import inspect
import re
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import httpx
import pytest
from msgspec import to_builtins

import feedloom
import feedloom_client
from feedloom import AsyncClient, Client, MissingReply, Post, PostReference, Reply
from feedloom.api.openapi.examples import ANSWERS
from feedloom.timeline.cursors import PollToken, encode_cursor
from feedloom_client.views import Group, Status
from tests.support.credentials import KEY, LOCKED, token
from tests.support.events import created, unique
from tests.support.guides import DOCS
from tests.support.sites import served


class Threaded:
    """A `Client` with the face of an `AsyncClient`, so that each test is written once."""

    def __init__(self, *arguments, **options):
        self._client = Client(*arguments, **options)

    def __getattr__(self, name):
        method = getattr(self._client, "close" if name == "aclose" else name)

        async def items(*arguments, **options):
            made = method(*arguments, **options)
            while (item := await asyncio.to_thread(next, made, None)) is not None:
                yield item

        return items if name.startswith(("iter_", "stream")) else lambda *a, **k: asyncio.to_thread(method, *a, **k)


@pytest.fixture(scope="module")
async def server(embedded_api):
    async with served(embedded_api.site, **LOCKED, user_requests_per_minute=5) as api:
        yield api


@pytest.fixture(params=[Threaded, AsyncClient])
async def connect(request, server):
    opened = []

    def new_client(key=KEY, url=server.url, **options):
        opened.append(request.param(url, key, **options))
        return opened[-1]

    yield new_client
    for client in opened:
        await client.aclose()


async def ids(items):
    return [item.id async for item in items]


async def test_every_route_with_ids_that_need_escaping(connect, server, embedded_api):
    ann, bob, key = unique("a b"), unique("민준"), unique("50%?#")
    called, client = set(), connect(auth=lambda request: note(request))

    def note(request):
        called.add((request.method, request.url.raw_path.decode().partition("?")[0]))
        request.headers["Authorization"] = f"Bearer {KEY}"
        return request

    await client.follow(ann, bob, close_friend=True)
    assert (await client.update_profile(bob, name="M", locked=True)).name == (await client.get_profile(bob)).name == "M"
    poll = (await client.home(ann)).poll
    post = await client.create_post(bob, "first", tags=["owls"], key=key)
    reply = await client.create_post(ann, "second", reply_to=f"key:{key}", quote_of=post.id, idempotency_key="é 1")
    repost = await client.create_post(bob, repost_of=int(reply.id))
    assert (repost.repost_of.text, type(repost.repost_of), repost.repost_of.quote_of) == (
        "second",
        Post,
        PostReference(post.id),
    )
    assert (await client.edit_post(bob, f"key:{key}", text="edited")).tags == ["owls"]
    await client.like(ann, f"key:{key}")
    await embedded_api.settle()
    assert (await client.get_post(f"key:{key}", viewer=ann)).liked
    await client.unlike(ann, post.id)
    assert [each.liked for each in (await client.get_posts([f"key:{key}", 1], viewer=ann)).items] == [False]
    assert await ids(client.iter_home(ann, limit=1)) == [repost.id, post.id]
    assert sorted(await ids(client.iter_ranked_home(ann, limit=1))) == [post.id, repost.id]
    assert await ids(client.iter_posts(bob, limit=1)) == [repost.id, post.id]
    assert await ids(client.iter_replies(f"key:{key}")) == [reply.id]
    assert (await ids(client.iter_following(ann)), await ids(client.iter_followers(bob))) == ([bob], [ann])
    async with aclosing(client.stream(ann, poll)) as events:
        assert (await anext(events)).post.text == "edited"
    assert post.id in [each.id for each in (await client.new_posts(ann, poll)).items]
    assert bob in [each.id for each in (await client.recent_authors()).items]

    await client.react(ann, f"key:{key}", "love")
    assert [each.user.id for each in (await client.list_reactions(post.id, "love", viewer=bob)).items] == [ann]
    assert await ids(client.iter_reacted_posts(ann, "love")) == [post.id]
    await client.unreact(ann, post.id, "love")
    await client.repost(ann, post.id)
    assert [each.repost_of.text for each in (await client.list_reposts(post.id)).items] == ["edited"]
    await client.unrepost(ann, post.id)
    assert await ids(client.iter_home(ann, reposts=False, replies=False)) == [post.id]
    assert await ids(client.iter_posts(bob, kind=["photo", "poll"])) == []
    assert '"text":"edited"' in await client.export_user(bob)

    group, tag, name = unique("c#"), unique("a/b?"), unique("old friends")
    assert (await client.update_group(group, name="C", access="open")).name == "C"
    await client.join_group(ann, group)
    await client.follow_tag(ann, tag.upper())
    await client.add_to_list(ann, name, bob)
    inside = await client.create_post(ann, group=group, tags=[tag, ".."])
    await embedded_api.settle()
    assert (await client.get_group(group, viewer=ann)).member
    for posts in (client.iter_group_posts(group), client.iter_tag_posts(tag)):
        assert await ids(posts) == [inside.id]
    assert (await client.list_tag_posts("..")).items[0].id == inside.id
    assert await ids(client.iter_timeline(ann, name)) == [repost.id, post.id]
    chosen = (client.iter_groups(ann), client.iter_tags(ann), client.iter_lists(ann))
    members = (client.iter_group_members(group), client.iter_members(ann, name))
    assert [await ids(each) for each in (*chosen, *members)] == [[group], [tag], [name], [ann], [bob]]
    await client.leave_group(ann, group)
    await client.unfollow_tag(ann, tag)
    await client.remove_from_list(ann, name, bob)

    await client.send_notification(bob, "welcome", actor=ann, post=post.id)
    await embedded_api.settle()
    [welcome] = [each async for each in client.iter_notifications(bob, kind="custom")]
    await client.mark_notifications_seen(bob, welcome.at)
    assert (welcome.post.id, (await client.unread_notifications(bob)).unread) == (post.id, 0)

    private = unique("private")
    await client.update_profile(private, private=True, extra={"bio": "b"})
    assert (await client.follow(ann, private)).state == "requested"
    assert await ids(client.iter_follow_requests(private)) == [ann]
    await client.approve_follower(private, ann)
    profiles = (await client.get_profiles([private, bob], viewer=ann)).items
    assert [(each.relation.following, each.extra) for each in profiles] == [(True, {"bio": "b"}), (True, {})]
    await client.remove_follower(private, ann)
    aside = await client.create_post(private, reply_to=reply.id)
    answer = await client.create_post(private, reply_to=aside.id)
    await client.hide(aside.id)
    assert (await client.get_post_as_moderator(aside.id)).hidden
    thread = await client.get_thread(reply.id, viewer=private)
    assert [type(each) for each in (*thread.ancestors, thread.post.quote_of, *thread.items)] == [
        Post,
        Post,
        MissingReply,
        Reply,
    ]
    assert await ids(client.iter_thread(reply.id, viewer=private, limit=1)) == [aside.id, answer.id]

    for do, undo, arguments, reason in (
        (client.mute, client.unmute, (ann, bob), "muted"),
        (client.block, client.unblock, (ann, bob), "blocked"),
        (client.hide, client.unhide, (post.id,), "moderated"),
        (client.suspend, client.unsuspend, (bob,), "moderated"),
        (client.unfollow, client.follow, (ann, bob), "not_following"),
    ):
        await do(*arguments)
        listed = await ids(client.iter_mutes(ann)), await ids(client.iter_blocks(ann))
        assert listed == ([bob] * (reason == "muted"), [bob] * (reason == "blocked"))
        assert (await client.explain(ann, f"key:{key}")).reason == reason
        await undo(*arguments)
    assert (await client.explain(ann, post.id, rank=True)).rank.engagement == 3
    await client.delete_post(bob, post.id)
    await client.delete_user(ann)
    assert (
        await client.publish_events([{"v": 1, "type": "user.active", "at": post.created_at, "user": bob}])
    ).accepted == 1
    assert (await client.lease_node()).node >= 64
    assert ((await client.status()).mode, await client.healthz()) == ("embedded", await client.readyz())
    assert "feedloom_lag_events" in await client.metrics()

    for route, methods in (await server.json("/openapi.json"))["paths"].items():
        for method, operation in methods.items():
            assert inspect.isfunction(getattr(Client, operation["operationId"]))
            assert any(m == method.upper() and re.fullmatch(re.sub(r"{\w+}", "[^/]+", route), p) for m, p in called), (
                route
            )


async def test_a_key_may_come_from_an_async_function(server, ann):
    async def fetch_token():
        return token(ann)

    async with AsyncClient(server.url, fetch_token) as client:
        assert (await client.home(ann)).items == []


async def test_errors_are_typed(connect, ann, bob):
    client, as_ann = connect(), connect(lambda: token(ann))
    await client.create_post(ann, key=ann)
    for kind, status, call in (
        (feedloom.NotFound, 404, lambda: client.get_post(1)),
        (feedloom.Conflict, 409, lambda: client.create_post(bob, key=ann)),
        (feedloom.InvalidInput, 422, lambda: client.home(ann, limit=0)),
        (feedloom.InvalidInput, 413, lambda: client.create_post(ann, "x" * 2**20)),
        (feedloom.PollExpired, 410, lambda: client.new_posts(ann, encode_cursor(PollToken((10**9,))))),
        (feedloom.PollExpired, None, lambda: anext(client.stream(ann, encode_cursor(PollToken((10**9,)))))),
        (feedloom.Unauthorized, 401, lambda: connect(None).status()),
        (feedloom.Forbidden, 403, lambda: anext(as_ann.stream(bob))),
        (feedloom.RateLimited, 429, lambda: asyncio.gather(*(as_ann.home(ann) for _ in range(5)))),
    ):
        with pytest.raises(kind) as raised:
            await call()
        assert raised.value.status == status
    assert raised.value.retry_seconds > 5


@pytest.mark.parametrize("bad", ["..", ".", "", "a/b", " a", None])
def test_a_bad_id_is_refused_before_sending(bad):
    with Client(transport=httpx.MockTransport(pytest.fail)) as client:
        for call in (client.home, client.delete_user, lambda each: client.follow("ann", each), client.get_post):
            with pytest.raises(feedloom.InvalidInput):
                call(bad)


async def test_a_post_whose_answers_are_lost_is_made_once(server, embedded_api, ann):
    class Losing(httpx.HTTPTransport):
        losses = 2

        def handle_request(self, request):
            (response := super().handle_request(request)).read()
            self.losses -= 1
            if self.losses >= 0:
                raise httpx.ReadError("lost")
            return response

    with Client(server.url, KEY, transport=Losing()) as client:
        assert [(await asyncio.to_thread(client.create_post, ann, "once")).id] == await embedded_api.home(ann)
    with (
        Client(server.url, KEY, transport=Losing(), retries=1) as client,
        pytest.raises(feedloom.Unavailable, match="lost"),
    ):
        await asyncio.to_thread(client.status)


async def test_a_stream_resumes_across_a_restart(connect, embedded_api, ann):
    async with served(embedded_api.site) as first:
        client = connect(url=first.url, retries=0)
        events = client.stream(ann, (await client.home(ann)).poll)
        assert await first.create(ann) == (await anext(events)).id
    await embedded_api.publish(missed := created(ann))
    waiting = asyncio.ensure_future(anext(events))
    await embedded_api.settle()
    async with served(embedded_api.site, first.base_url.port):
        assert (await waiting).id == missed.id
        await events.aclose()


async def test_the_example_in_the_docs(embedded_api):
    [example] = re.findall("```python\n(.*?)```", (DOCS / "clients.md").read_text(), re.DOTALL)
    async with served(embedded_api.site) as api:
        command = [sys.executable, "-c", example.replace("http://localhost:8000", api.url)]
        printed = await asyncio.to_thread(subprocess.check_output, command, text=True)
    assert re.fullmatch(r"post \d+ First light\nada First light\n", printed)


def test_what_a_later_server_may_add_is_accepted():
    frames = b'event: like\nid: a\ndata: {}\n\nevent: delete\nid: b\ndata: {"id": "1", "why": 2}\n\n'
    answers = [
        httpx.Response(200, json={"shown": False, "reason": "too_old", "via": "inbox", "more": 1}),
        httpx.Response(200, content=frames, headers={"Content-Type": "text/event-stream"}),
        httpx.Response(200, json=to_builtins(ANSWERS[Post]) | {"visibility": "circle", "counts": {"views": 3}}),
        httpx.Response(200, json=to_builtins(ANSWERS[Group]) | {"access": "paid"}),
        httpx.Response(200, json=to_builtins(ANSWERS[Status]) | {"mode": "edge", "cache": "warming"}),
        httpx.Response(200, text="<html>"),
    ]
    with Client(transport=httpx.MockTransport(lambda _: answers.pop(0))) as client:
        assert (client.explain("ann", 1).reason, next(client.stream("ann")).poll) == ("too_old", "b")
        later = (client.get_post(1).visibility, client.get_group("g").access, client.status().mode)
        assert later == ("circle", "paid", "edge")
        with pytest.raises(feedloom.FeedloomError, match="URL"):
            client.status()


def test_a_type_checker_sees_each_client_as_it_is(tmp_path):
    program = """
from typing import assert_type
from feedloom import MissingReply, Reply, AsyncClient, Client, Post, RankedPost
async def use(client: Client, waiting: AsyncClient) -> None:
    assert_type(client.create_post("ann", "hi"), Post)
    assert_type(await waiting.get_post(1), Post)
    assert_type(next(client.iter_home("ann")), Post)
    assert_type(await anext(waiting.iter_ranked_home("ann")), RankedPost)
    client.home("ann", limit="5")
"""
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    said = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True).stdout
    assert re.findall(r":(\d+): error", said) == ["9"], said


def test_the_server_has_no_second_copy():
    assert [
        name for name in feedloom_client.__all__ if getattr(feedloom, name) is not getattr(feedloom_client, name)
    ] == []

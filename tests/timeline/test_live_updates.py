"""`home/new` and the stream."""

import asyncio
import random
import socket
import time
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from httpx_sse import aconnect_sse

from feedloom.api.server import client_waits
from feedloom.runtime import polling
from feedloom.schemas.ids import snowflake
from feedloom.schemas.topics import Topic
from feedloom.site import open_site
from feedloom.streams.log import Message
from feedloom.timeline.cursors import PollToken, decode_cursor, encode_cursor
from feedloom.timeline.live import recent_changes
from feedloom.timeline.post_context import Viewer
from tests.support.credentials import KEY, LOCKED, bearing, token
from tests.support.events import created, deleted, edited, followed, unique
from tests.support.polling import drain, first_poll
from tests.support.sites import SiteApi, path, served
from tests.support.waiting import eventually


def old_id():
    return snowflake(int(time.time() * 1000) - random.randrange(10**7, 10**9), 600, 0)


class Stream:
    def __init__(self, source):
        self.frames = source.aiter_sse()

    async def next(self):
        """The next event's kind, post id and text."""
        async with asyncio.timeout(10):  # sooner than a heartbeat, which would wake the stream anyway
            async for sent in self.frames:
                self.poll = sent.id
                if sent.data:
                    return sent.event, sent.json().get("id"), sent.json().get("text")
        return None


@asynccontextmanager
async def stream_of(api, reader, **options):
    async with aconnect_sse(api, "GET", path(reader, "home", "stream"), **options) as source:
        source.response.raise_for_status()
        stream = Stream(source)
        stream.poll = (await anext(stream.frames)).id
        yield stream


async def test_news_is_what_home_would_show_whatever_its_id(api, ann, bob, cy):
    muted = unique("muted")
    for author in (bob, muted):
        await api.follow(ann, author)
    await api.do("PUT", path(ann, "mutes", muted))
    await api.publish(strangers := created(cy), created(bob))
    await api.settle()
    page = await api.json(path(ann, "home"))
    updates = [created(bob), created(ann, visibility="private"), created(bob, repost_of=strangers.id)]
    await api.publish(*updates, created(bob, visibility="private"), created(bob, reply_to=strangers.id), created(muted))
    await api.publish(created(cy), created(bob, backfill=True), gone := created(bob), deleted(bob, gone.id))
    ids, poll = await drain(api, ann, page["poll"])
    assert ids == [post.id for post in reversed(updates)]

    await api.publish(late := created(bob, old_id()), created(bob, strangers.id), edited(bob, updates[0].id, text="x"))
    await api.site.log.publish([Message(Topic.POSTS, bob.encode(), b"not an event")])
    ids, poll = await drain(api, ann, poll)
    assert (ids, (await drain(api, ann, poll))[0]) == ([late.id], [])


async def test_each_post_comes_once_through_restarts_and_other_processes(api, ann):
    rng, authors = random.Random(1), [unique("author") for _ in range(6)]
    await api.publish(*(followed(ann, author) for author in authors))
    await api.settle()
    poll, sent, seen = await first_poll(api, ann), [], []
    async with served(api.site) as other:
        for _ in range(8):
            posts = [
                created(rng.choice(authors), old_id(), visibility=rng.choice(["public", "private"])) for _ in range(20)
            ]
            await api.publish(*posts)
            sent += [post.id for post in posts if post.visibility == "public"]
            async with SiteApi(api.site) as restarted:
                for process in rng.sample([api, other, restarted], 3):
                    answer = await process.json(path(ann, "home", "new"), poll=poll, limit=rng.randint(1, 4))
                    seen, poll = seen + [post["id"] for post in answer["items"]], answer["poll"]
    assert seen
    assert sorted(seen + (await drain(api, ann, poll, 3))[0]) == sorted(sent)


async def test_a_first_page_ahead_of_the_workers_neither_repeats_nor_loses(embedded_settings):
    async with open_site(embedded_settings) as site, SiteApi(site) as api:
        await api.follow("ann", "bob")
        shown = await api.create("bob")
        await api.publish(unapplied := created("bob"))
        page = await api.json(path("ann", "home"), limit=1)
        assert [post["id"] for post in page["items"]] == [shown]
        async with site.consuming_if_embedded():
            assert (await drain(api, "ann", page["poll"]))[0] == [unapplied.id]


async def test_a_token_beyond_the_memory_is_gone(api, ann, bob):
    async with served(api.site, news_size=12) as small:
        await api.settle()
        poll = await first_poll(small, ann)
        await api.publish(*(created(bob) for _ in range(13)))
        url = path(ann, "home", "new")
        await eventually(lambda: small.get(url, params={"poll": poll}), lambda answer: answer.status_code == 410)
        async with aconnect_sse(small, "GET", path(ann, "home", "stream"), params={"poll": poll}) as source:
            assert [(sent.event, sent.id) async for sent in source.aiter_sse()][-1] == ("reset", "")
    other_sites = encode_cursor(PollToken((10**9,)))
    assert [(await api.get(url, params={"poll": p})).status_code for p in (other_sites, "x", "")] == [410, 400, 422]


async def test_the_stream_tells_of_each_change_and_resumes_on_another_process(api, ann, bob, cy):
    await api.follow(ann, bob)
    await api.settle()
    async with served(api.site) as first, stream_of(first, ann) as stream:
        secret = await api.create(bob, visibility="private")
        await api.do("PATCH", path(bob, "posts", secret), text="still private")
        await api.do("PUT", f"/v1/posts/{secret}/hidden")
        post = await api.create(bob, text="two\n\nlines\u2028data: x")
        assert await stream.next() == ("post", post, "two\n\nlines\u2028data: x")
        for method, url, body, told in (
            ("PATCH", path(bob, "posts", post), {"text": "new"}, ("edit", post, "new")),
            ("PUT", f"/v1/posts/{post}/hidden", {}, ("delete", post, None)),
            ("DELETE", f"/v1/posts/{post}/hidden", {}, ("edit", post, "new")),
            ("PATCH", path(bob, "posts", post), {"visibility": "private"}, ("delete", post, None)),
        ):
            await api.do(method, url, **body)
            assert await stream.next() == told

        await api.follow(ann, cy)
        by_new_followee = await api.create(cy)
        assert await stream.next() == ("post", by_new_followee, "")
        first.stop()
        assert await stream.next() is None

    await api.publish(deleted(bob, by_new_followee), missed := created(cy, old_id()))
    resuming = {"headers": {"Last-Event-ID": stream.poll}, "params": {"poll": "that of the first connection"}}
    async with served(api.site) as second, stream_of(second, ann, **resuming) as stream:
        assert await stream.next() == ("post", missed.id, "")
        await api.do("DELETE", path(cy, "posts", missed.id))
        assert await stream.next() == ("delete", missed.id, None)


async def test_a_quiet_stream_outlasts_a_flood_of_others_posts(embedded_api, ann, bob):
    await embedded_api.settle()
    async with served(embedded_api.site, news_size=40) as api, stream_of(api, ann) as stream:
        for _ in range(8):
            before = api.services.recent_changes.position
            await embedded_api.publish(*(created(bob) for _ in range(12)))
            await eventually(lambda: api.services.recent_changes.position, before.__ne__)
        post = await api.create(ann)
        assert await stream.next() == ("post", post, "")


async def test_heartbeats_carry_the_token_and_a_stream_ends_with_its_jwt(embedded_api, ann):
    async with served(embedded_api.site, **LOCKED, heartbeat_seconds=0.1) as api:
        expires = int(time.time()) + 3
        async with stream_of(api, ann, params={"access_token": token(ann, exp=expires)}) as stream, asyncio.timeout(30):
            *beats, last = [sent async for sent in stream.frames]
    assert (last.event, last.id) == ("expired", beats[-1].id)
    assert time.time() >= expires
    assert beats
    assert all(sent.id and not sent.data for sent in beats)


async def test_streams_are_limited_for_a_user_and_a_process(embedded_api, ann):
    own, url = bearing(token(ann)), path(ann, "home", "stream")
    async with served(embedded_api.site, **LOCKED, user_streams=2, process_streams=3) as api:
        async with AsyncExitStack() as opened:
            for _ in range(2):
                await opened.enter_async_context(stream_of(api, ann, headers=dict(own)))
            refused = await api.get(url, headers=own)
            assert (refused.status_code, "Retry-After" in refused.headers) == (429, True)
            await opened.enter_async_context(stream_of(api, ann, headers=bearing(KEY)))
            assert (await api.get(url, headers=bearing(KEY))).status_code == 503
        await eventually(lambda: api.services.streams.count == 0)


async def test_a_client_that_stops_reading_is_dropped(embedded_api, ann, monkeypatch):
    monkeypatch.setattr(client_waits, "UNREAD_SECONDS", 0.2)
    async with served(embedded_api.site) as api:
        with socket.socket() as stalled:
            stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1_024)
            stalled.connect(("127.0.0.1", api.base_url.port))
            stalled.sendall(f"GET {path(ann, 'home', 'stream')} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            await eventually(lambda: api.services.streams.count)
            await embedded_api.publish(*(created(ann, text="\N{OWL}" * 10_000) for _ in range(300)))
            await eventually(lambda: api.services.streams.count == 0)


@pytest.mark.parametrize("ranked", [False, True])
async def test_explain_gives_the_score_on_request(embedded_api, ann, ranked):
    post = await embedded_api.create(ann)
    answer = await embedded_api.json(path(ann, "home", "explain", post), rank=ranked)
    assert answer.get("rank", {}).get("relationship") == (1 if ranked else None)


async def test_status_counts_deliveries(own_embedded_api, ann, bob):
    api = own_embedded_api
    await api.follow(ann, bob)
    await api.activate(ann)
    await api.publish(created(bob), created(bob))
    await eventually(lambda: api.json("/v1/status"), lambda status: status["deliveries"] == 2)


def failing_over_after(api, monkeypatch, owner, method):
    """The next call of that method ends just as another request finds that the store has a new history."""
    call, versions = getattr(owner, method), api.site.data.versions

    async def new_history_id():
        return 1

    async def call_and_fail_over(*arguments, **options):
        monkeypatch.setattr(owner, method, call)
        result = await call(*arguments, **options)
        monkeypatch.setattr(versions._store, "history_id", new_history_id)
        await versions.refresh()
        await api.services.recent_changes._read_progress()
        return result

    monkeypatch.setattr(owner, method, call_and_fail_over)


async def test_reading_pages_alone_keeps_their_tokens_recent(embedded_settings, monkeypatch, ann):
    for module in (polling, recent_changes):
        monkeypatch.setattr(module, "IDLE_POLL_SECONDS", 10**10)
    monkeypatch.setattr(polling, "_DEMAND_SECONDS", 0)
    async with open_site(embedded_settings) as site, site.consuming_if_embedded(), served(site) as api:
        await api.services.recent_changes.catch_up()
        await api.create(ann)
        await api.settle()
        monkeypatch.setattr(polling, "_DEMAND_SECONDS", 10)
        await eventually(
            lambda: first_poll(api, ann), lambda poll: any(decode_cursor(poll, PollToken, "").position), 10
        )


async def test_a_failover_in_the_middle_of_a_poll_expires_its_token(embedded_settings, monkeypatch, ann):
    async with open_site(embedded_settings) as site, site.consuming_if_embedded(), SiteApi(site) as api:
        poll = await first_poll(api, ann)
        await api.create(ann)
        await api.settle()
        await api.services.recent_changes.catch_up()
        failing_over_after(api, monkeypatch, Viewer, "load")
        assert (await api.get(path(ann, "home", "new"), params={"poll": poll})).status_code == 410


async def test_what_was_being_read_during_a_failover_is_not_remembered_twice(embedded_settings, monkeypatch, ann):
    async with open_site(embedded_settings) as site, site.consuming_if_embedded(), SiteApi(site) as api:
        failing_over_after(api, monkeypatch, recent := api.services.recent_changes, "_changes_in")
        post = await api.create(ann)
        await api.settle()
        for _ in range(3):
            await recent.catch_up()
        assert [str(each.post_id) for each in recent.between((), recent.position, ann, {ann}, ["created"], 9)] == [post]

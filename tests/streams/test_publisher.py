"""The publisher, on real Kafka."""

import asyncio
import socket
import subprocess
import sys
import tempfile
from datetime import datetime
from typing import get_args

import pytest

from feedloom import DeliveryError, InvalidInput, Publisher, SetupError, Unavailable
from feedloom.schemas.events import AnyEvent, decode_event
from feedloom.schemas.times import system_clock
from feedloom.streams.publishing import post_ids
from tests.support.commands import running
from tests.support.events import unique
from tests.support.sites import new_site

FORKS = """
import multiprocessing, os, sys
from feedloom import Publisher

kafka, namespace, author, source = sys.argv[1:]
publisher = Publisher(kafka, namespace=namespace, **{"node": 600} if source == "node" else {"api": source})
publisher.post_created(author).wait()
child = multiprocessing.get_context("fork").Process(target=publisher.post_created, args=[author])
child.start()
child.join()
for _ in range(40):
    if not os.fork():
        ids = [publisher.mint_id() for _ in range(500)]
        for start in range(0, 500, 100):
            os.write(1, " ".join([*ids[start : start + 100], ""]).encode())
        publisher.post_created(author)
        sys.exit()  # without flushing
sys.exit(any(os.wait()[1] for _ in range(40)))
"""


@pytest.fixture(scope="module")
async def api(servers, tmp_path_factory):
    async with new_site(tmp_path_factory, servers) as api:
        yield api


@pytest.fixture(autouse=True)
def own_node_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def publisher_for(api, **options):
    return Publisher(api.site.settings.kafka, **{"namespace": api.site.settings.namespace, "node": 600} | options)


async def test_every_event_has_a_method_and_is_reported(api):
    ann, bob, reported = unique("ann"), unique("bob"), []
    with publisher_for(api, on_delivery=reported.append) as publisher:
        post = publisher.post_created(bob, "first", tags=("owls",)).event.id
        publisher.post_edited(bob, post, text="second")
        publisher.post_deleted(bob, publisher.post_created(bob).event.id)
        for undone in (publisher.post_hidden, publisher.post_unhidden):
            undone(bob, post)
        for name in ("follow_removed", "follow_added", "block_added", "block_removed", "mute_added", "mute_removed"):
            getattr(publisher, name)(ann, bob)
        publisher.follow_requested(bob, ann)
        publisher.reaction_added(ann, post, "love")
        publisher.reaction_removed(ann, post, "love")
        publisher.group_updated("club", access="open")
        for name in ("member_added", "member_removed", "tag_followed", "tag_unfollowed"):
            getattr(publisher, name)(ann, "club")
        for name in ("list_added", "list_removed"):
            getattr(publisher, name)(ann, "news", bob)
        publisher.notifications_seen(ann, publisher.notification_sent(ann, "welcome", actor=bob).event.at)
        publisher.like_removed(ann, post)
        publisher.like_added(ann, post)
        publisher.user_updated(bob, name="Bob")
        for name in ("user_suspended", "user_unsuspended", "user_active"):
            getattr(publisher, name)(bob)
        publisher.user_deleted(42)
    assert {type(delivery.event) for delivery in reported} == set(get_args(AnyEvent))
    for delivery in reported:
        partition = (delivery.event.topic, delivery.partition)
        [record], _ = (await api.site.log.read({partition: delivery.offset}, 1))[partition]
        assert (record.key.decode(), decode_event(record.value, system_clock()).at) == (
            delivery.event.record_key,
            delivery.event.at,
        )
    await api.settle()
    [item] = (await api.json(f"/v1/users/{ann}/home"))["items"]
    assert (item["id"], item["text"], item["tags"], item["author"]["name"], item["liked"]) == (
        post,
        "second",
        ["owls"],
        "Bob",
        True,
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"author": None}, {"author": "a/b"}, {"text": "x" * 10_001}, {"text": "\ud800"}, {"visibility": "all"},
        {"tags": "owls"}, {"extra": {"a": object()}}, {"id": 2**62 * 2 - 1}, {"reply_to": "key:a"},
        {"at": datetime.fromisoformat("2024-01-01")}, {"quote_of": 17},
    ],
    ids=range(11),
)  # fmt: skip
def test_a_bad_event_is_refused_by_field_and_not_sent(closed_port, fields):
    with Publisher(closed_port, node=600) as publisher, pytest.raises(InvalidInput, match=f"^{next(iter(fields))}: "):
        publisher.post_created(**{"author": "ann"} | fields)


async def test_no_failure_passes_unseen_and_it_can_be_sent_again(api, closed_port):
    author, cut_off = unique("ann"), Publisher(closed_port, node=600, timeout_seconds=0.2)
    with pytest.raises(DeliveryError, match=r"1 event: .*timed out"):
        cut_off.post_created(author).wait()
    with pytest.raises(DeliveryError) as raised, cut_off:
        ids = [cut_off.post_created(author).event.id for _ in range(2)]
    with publisher_for(api) as publisher:
        for delivery in raised.value.failed:
            publisher.send(delivery.event)
    await api.settle()
    assert await api.home(author) == ids[::-1]


async def test_a_wrong_namespace_is_named(api):
    with (
        pytest.raises(DeliveryError, match=r"no topic absent\.users"),
        publisher_for(api, namespace="absent") as publisher,
    ):
        publisher.user_deleted("ann")


@pytest.mark.parametrize("source", ["node", "api"])
async def test_forty_forks_never_mint_the_same_id(api, tmp_path, source):
    settings, author = api.site.settings, unique("ann")
    with running("serve", "--port", 0, env=settings.to_env(), log_path=tmp_path / "log") as server:
        arguments = [settings.kafka, settings.namespace, author, await server.url() if source == "api" else source]
        output = await asyncio.to_thread(
            subprocess.check_output, [sys.executable, "-c", FORKS, *arguments], timeout=120
        )
    assert len(set(output.split())) == 40 * 500
    await api.settle()
    assert len(await api.home(author)) == 42


def test_a_clock_that_steps_back_repeats_no_id_even_after_a_restart(closed_port, monkeypatch):
    now, ids = post_ids._now_ms(), []
    for step in (0, -5, 1, -5):
        monkeypatch.setattr(post_ids, "_now_ms", lambda step=step: now + step)
        publisher = Publisher(closed_port, node=600)
        ids += [int(publisher.mint_id()) for _ in range(5_000)]
    assert ids == sorted(set(ids))


def test_a_failure_at_exit_is_logged(closed_port):
    script = f"import feedloom; feedloom.Publisher({closed_port!r}, timeout_seconds=0.1).user_deleted('ann')"
    assert "events may be lost" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr


def test_minting_needs_a_source(closed_port):
    with pytest.raises(SetupError, match="`api` or `node`"):
        Publisher(closed_port).post_created("ann")
    with pytest.raises(SetupError, match="512 to 1023"):
        Publisher(closed_port, node=7)
    with pytest.raises(Unavailable, match="no node was leased"):
        Publisher(closed_port, api=f"http://{closed_port}").mint_id()


def test_importing_it_loads_no_server_side_library():
    script = "import sys; from feedloom import Publisher; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert loaded & {"confluent_kafka", "faust", "aiokafka", "cassandra", "redis", "litestar"} == {"confluent_kafka"}

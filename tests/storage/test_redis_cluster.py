"""Two processes on a Redis Cluster that demands TLS and client certificates, while its shards fail and move."""

import asyncio
import os
import shlex
from collections import Counter
from contextlib import asynccontextmanager
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from feedloom.schemas.errors import BadSettings
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import system_clock
from feedloom.site import open_site
from feedloom.storage.cache.redis_cluster.buckets import BUCKETS, SLOTS, bucket_of_id
from feedloom.storage.cache.redis_cluster.topology import ask_topology
from feedloom.storage.cache.redis_connection import open_connection
from tests.faults.nemesis import kill
from tests.simulation.comparison import compare_everything
from tests.simulation.history import history_of
from tests.support.commands import command
from tests.support.events import created, followed, unique
from tests.support.guarded import certificate
from tests.support.guides import guide
from tests.support.redis_cluster import ask, redis_cluster
from tests.support.sites import SiteApi, new_site, path
from tests.support.waiting import eventually

PROGRAM = os.environ.get("REDIS_PROGRAM")


@pytest.fixture(scope="module")
async def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redis")
    async with redis_cluster(folder, PROGRAM, certificate(folder, "node")[1]) as cluster:
        yield cluster


@pytest.fixture(scope="module")
async def writer(postgres_servers, cluster, tmp_path_factory):
    async with new_site(tmp_path_factory, postgres_servers, redis=cluster.url) as api:
        yield api


@asynccontextmanager
async def another_api(settings):
    async with open_site(settings) as site, SiteApi(site) as api:
        site.data.tiers.remember(2**24)
        yield api


@pytest.fixture(scope="module")
async def reader(writer):
    async with another_api(writer.site.settings) as api:
        yield api


class Scene:
    """Ann's home has a post in every bucket."""

    def __init__(self, writer, reader):
        self.writer, self.reader, self.ann, self.bob = writer, reader, unique("ann"), unique("bob")
        self.posts = {}
        while len(self.posts) < BUCKETS:
            post = created(self.bob, text="0")
            self.posts[bucket_of_id(post.id)] = post
        self.edits = 0

    async def texts(self):
        return {
            post["id"]: post["text"] for post in (await self.reader.json(path(self.ann, "home"), limit=100))["items"]
        }

    async def uncached(self):
        """The buckets whose posts a page takes from the store."""
        records = self.reader.site.data.posts.records
        with patch.object(records, "load_stored", wraps=records.load_stored) as load:
            await self.texts()
        return {bucket_of_id(str(post)) for call in load.call_args_list for post in call.args[0]}

    async def warm(self):
        await eventually(self.uncached, lambda buckets: not buckets)
        await eventually(self.is_all_in_memory)

    async def is_all_in_memory(self):
        await self.texts()
        ids = [post.post_id for post in self.posts.values()]
        return not self.reader.site.data.tiers.tracked.take("post", ids, {})

    async def edit_and_check(self):
        """Another process must see each edit as soon as it is acknowledged."""
        self.edits += 1
        for post in self.posts.values():
            await self.writer.do("PATCH", path(self.bob, "posts", post.id), text=str(self.edits))
            assert (await self.texts())[post.id] == str(self.edits)

    async def check(self):
        assert await self.texts() == {post.id: str(self.edits) for post in self.posts.values()}


@pytest.fixture
async def scene(writer, reader, cluster):
    await cluster.wait_until_whole()
    scene = Scene(writer, reader)
    await writer.publish(followed(scene.ann, scene.bob), *scene.posts.values())
    await writer.settle()
    await reader.activate(scene.ann)
    await scene.warm()
    return scene


async def buckets_of(primary):
    ranges = await ask(primary, "CLUSTER", "SLOTS")
    name = await ask(primary, "CLUSTER", "MYID")
    return {
        bucket
        for bucket, slot in enumerate(SLOTS)
        for each in ranges
        if each[2][2] == name and each[0] <= slot <= each[1]
    }


async def test_everything_equals_the_model(writer, reader):
    history = history_of(150, seed=5)
    for events in (history.events[:100], history.events[100:]):
        await writer.publish(*events)
        await writer.settle()
        for user in history.users:
            await reader.home(user)
    await compare_everything(reader.site.data, history)
    assert (await reader.json("/v1/status"))["cache"] == "up"


async def test_the_example_in_the_docs(scene, cluster, tmp_path):
    env = replace(scene.writer.site.settings, redis="").to_env()
    url = {"redis+cluster://:PASSWORD@cache-1:6379,cache-2:6379": shlex.quote(cluster.url)}
    with guide("redis.md", tmp_path, env, url) as page:
        assert (await page.run()).count("of 32 buckets") == 3


async def test_keys_are_spread_and_a_readers_own_share_a_slot(scene, cluster):
    primary, _ = await cluster.shard_of(slot := SLOTS[bucket_of_id(scene.ann)])
    own = await ask(primary, "KEYS", f"*:{scene.ann}")
    assert len(own) >= 3
    assert {await ask(primary, "CLUSTER", "KEYSLOT", key) for key in own} == {slot}
    assert set(Counter(3 * slot // 16_384 for slot in SLOTS).values()) <= {10, 11, 12}
    await scene.edit_and_check()


async def test_a_failover_to_a_replica_that_is_behind_brings_nothing_old_back(scene, cluster):
    primary, replica = await cluster.shard_of(SLOTS[0])
    await ask(primary, "WAIT", 1, 5_000)
    await ask(replica, "CONFIG", "SET", "masterauth", "wrong")
    await ask(replica, "CLIENT", "KILL", "TYPE", "master")
    await scene.edit_and_check()
    await kill(primary)
    await ask(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
    assert (await ask(replica, "KEYS", f"*:{scene.posts[0].id}")) != []
    await scene.warm()
    await scene.check()
    await ask(replica, "CONFIG", "SET", "masterauth", "")
    await cluster.start(primary)


async def test_a_slot_may_move(scene, cluster):
    async with cluster.moving(SLOTS[bucket_of_id(scene.ann)]):
        await scene.edit_and_check()
    await scene.check()
    await scene.warm()
    await scene.edit_and_check()


async def test_a_lost_shard_slows_only_its_share(scene, cluster):
    nodes = await cluster.shard_of(SLOTS[-1])
    lost = await buckets_of(nodes[0])
    for node in nodes:
        await kill(node)
    await scene.edit_and_check()
    await eventually(scene.uncached, lost.__eq__)
    for _ in range(3):  # writes that miss the lost shard void no other
        await scene.writer.do("PATCH", path(scene.bob, "posts", scene.posts[BUCKETS - 1].id), text="1")
        assert await scene.uncached() == lost
    report = (await command(scene.writer.site.settings, "doctor", status=1)).stdout
    assert (report.count("of 32 buckets"), report.count("its keys are not cached")) == (3, 1)
    for node in nodes:
        await cluster.start(node)
    await scene.warm()
    await scene.check()


@pytest.mark.parametrize("other", ["no", "a single"])
async def test_a_process_with_another_redis_makes_nothing_stale(scene, postgres_servers, other):
    settings = replace(scene.writer.site.settings, redis="" if other == "no" else postgres_servers.redis)
    async with another_api(settings) as stray:
        await stray.do("PATCH", path(scene.bob, "posts", post := scene.posts[0].id), text="stray")
        await eventually(scene.texts, lambda texts: texts[post] == "stray", seconds=1)
    await scene.warm()
    assert (await scene.texts())[post] == "stray"


async def test_a_node_that_lacks_the_host_name_it_should_announce_is_not_called(cluster):
    await cluster.wait_until_whole()
    await ask(node := cluster.nodes[0], "CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname")
    try:
        async with open_connection(node.address, system_clock) as connection:
            assert set((await ask_topology(connection, ("asked", 1))).owners) == {None}
    finally:
        await ask(node, "CONFIG", "SET", "cluster-preferred-endpoint-type", "ip")


async def test_a_call_on_the_connection_of_a_shard_that_has_left_fails(cluster):
    async with open_connection(cluster.nodes[0].address, system_clock) as connection:
        assert await connection.call("PING") == b"PONG"
    async with asyncio.timeout(30):
        assert await connection.call("PING") is None


@pytest.mark.parametrize("url", ["redis+cluster://", "redis+cluster://host", "redis+cluster://:secret/word@host:1"])
def test_a_bad_url_is_named_without_its_password(url):
    with pytest.raises(BadSettings, match="FEEDLOOM_REDIS: expected host:port") as raised:
        Settings(redis=url)
    assert "secret" not in str(raised.value)

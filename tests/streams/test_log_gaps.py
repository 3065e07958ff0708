"""A log that has expired, or been replaced, under a store."""

import msgspec
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, ConfigResource

from feedloom.deploy.migrate import migrate
from feedloom.schemas.events import encode_event
from feedloom.schemas.topics import Topic
from feedloom.site import connect, open_site
from feedloom.streams.backlog import close_gaps
from feedloom_client.errors import SetupError
from tests.support.commands import running
from tests.support.events import created, unique
from tests.support.retention import expire
from tests.support.sites import SiteApi, fresh_namespace
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def api(servers):
    async with fresh_namespace(servers, partitions=1) as settings, open_site(settings) as site, SiteApi(site) as api:
        yield api


async def test_only_events_that_expired_unread_are_reported_and_for_good(api, tmp_path):
    site, partition = api.site, (Topic.POSTS, 0)
    producer = Producer({"bootstrap.servers": site.settings.kafka, "transactional.id": unique("test")})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(site.settings.topic_name(Topic.POSTS), encode_event(created("ann")))
    producer.commit_transaction(30)
    await eventually(site.log.extents, lambda extents: extents[partition].end == 2)  # the event and its marker
    with running("worker", env=site.settings.to_env(), log_path=tmp_path / "first"):
        await api.settle()
    await close_gaps(site.data.progress, site.log)
    expire(site.settings, [partition])
    assert (await api.json("/v1/status"))["expired_unread"] == 0

    await api.publish(*(created("ann") for _ in range(5)))
    expire(site.settings, [partition])
    assert (await api.json("/v1/status"))["expired_unread"] == 5
    await api.publish(created("ann"))
    with running("worker", env=site.settings.to_env(), log_path=tmp_path / "second") as worker:
        await api.settle()
    assert "up to 5 events expired" in worker.output()
    assert (await api.json("/v1/status"))["expired_unread"] == 5
    assert len(await api.home("ann")) == 2


async def test_migrate_changes_the_retention_only_when_one_is_set(api):
    settings = api.site.settings
    admin = AdminClient({"bootstrap.servers": settings.kafka})
    topic = ConfigResource("topic", settings.topic_name(Topic.USERS))

    def retention():
        return admin.describe_configs([topic])[topic].result(30)["retention.ms"].value

    assert retention() == str(30 * 86_400_000)
    for days in (-1, None):
        async with connect(msgspec.structs.replace(settings, retention_days=days)) as (_, log):
            await log.create_topics()
        await eventually(retention, "-1".__eq__, seconds=10)


async def test_a_store_outlives_its_log_only_under_a_new_namespace(servers, tmp_path):
    posts = [created("ann"), created("ann")]

    async def apply(settings, post):
        async with open_site(settings) as site, SiteApi(site) as api:
            await api.publish(post)
            with running("worker", env=settings.to_env(), log_path=tmp_path / "log"):
                await api.settle()
            return await api.home("ann")

    async with fresh_namespace(servers) as settings:
        await apply(settings, posts[0])
        async with connect(settings) as (store, log):
            await log.drop()
            await eventually(log.missing_topics, lambda missing: len(missing) == len(Topic))
            with pytest.raises(SetupError, match="lost or replaced"):
                await migrate(settings, store, log)
            await log.create_topics()
        with pytest.raises(SetupError, match="lost or replaced"):
            await apply(settings, posts[1])

        moved = msgspec.structs.replace(settings, keyspace=settings.namespace, namespace=unique("test"))
        async with connect(moved) as (store, log):
            await migrate(moved, store, log)
            assert await apply(moved, posts[1]) == [posts[1].id, posts[0].id]
            await log.drop()

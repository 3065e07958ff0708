"""The fault suite's short form, and that its checker can fail."""

import asyncio
import copy

import pytest
from confluent_kafka.admin import AdminClient, NewPartitions

from feedloom.schemas.topics import CONSUMED_TOPICS
from tests.faults.checker import check
from tests.faults.cluster import Cluster
from tests.faults.plants import PLANTS
from tests.faults.run import SETTINGS, run_seed
from tests.support.sites import fresh_namespace
from tests.support.waiting import eventually

SHORT_FORM = ["kill-worker", "restore-redis", "kill-api", "freeze-kafka"]


@pytest.fixture(scope="module")
async def settings(servers, redis_url):
    async with fresh_namespace(servers, **SETTINGS) as settings:
        yield settings


@pytest.fixture(scope="module")
async def cluster(stack, settings, tmp_path_factory):
    async with Cluster(stack, settings, tmp_path_factory.mktemp("faults")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
async def record(cluster):
    return await run_seed(cluster, 1, SHORT_FORM)


def test_faults_lose_nothing(record):
    assert check(record) == []
    assert sorted(fault.name for fault in record.faults) == sorted(SHORT_FORM)


def lose_a_like(record):
    like = next(write for write in record.writes if write.outcome == "acknowledged" and "post" in write.fields)
    record.log = [event for event in record.log if not like.start <= event.stamp <= like.end]


def miscount(record):
    next(iter(record.served.values()))["counts"][0] += 1


def drop_from_home(record):
    max((served["home"] for served in record.served.values()), key=len).pop()


def drop_a_notification(record):
    max((served["notifications"] for served in record.served.values()), key=len).pop()


def forget_a_write(record):
    record.writes = [write for write in record.writes if write.fields["type"] != "post.edited"]


def show_private_posts(record):
    private = [e for e in record.log if e.type == "post.created" and e.visibility == "private"]
    for page in record.pages[-len(record.users) :]:
        page.posts = [(post.id, post.text) for post in private]


def leave_holes(record):
    for page in record.pages:
        del page.posts[:-1]


def empty_the_polls(record):
    for page in (page for polling in record.pollings for page in polling.answers):
        page.posts.clear()


def lose_the_follows_of_the_private_account(record):
    record.log = [e for e in record.log if not (e.type.startswith("follow.") and e.target == record.users[0])]


@pytest.mark.parametrize(
    ("tamper", "complaint"),
    [
        (lose_a_like, "an acknowledged write is lost"),
        (miscount, "the counts of"),
        (drop_from_home, "the home of"),
        (forget_a_write, "nobody wrote"),
        (show_private_posts, "though it is private"),
        (leave_holes, " lacks "),
        (empty_the_polls, "no poll of"),
        (lose_the_follows_of_the_private_account, "follow or approval is lost"),
        (drop_a_notification, "the notifications of"),
        (lambda record: record.webhooks.clear(), "no webhook came for the notification"),
        (lambda record: record.webhooks.clear(), "no webhook came for PostCreated"),
        (lambda record: record.pages.clear(), "no page was read"),
    ],
)
def test_the_checker_finds_what_is_planted_in_a_record(record, tamper, complaint):
    tamper(record := copy.deepcopy(record))
    assert any(complaint in violation for violation in check(record))


async def test_a_rolling_restart_and_new_partitions_under_load_lose_nothing(cluster):
    async def roll(nemesis):
        admin = AdminClient({"bootstrap.servers": cluster.settings.kafka})
        wanted = [NewPartitions(cluster.settings.topic_name(topic), 6) for topic in CONSUMED_TOPICS]
        await nemesis.let_users_work(50)
        for added in admin.create_partitions(wanted).values():
            await asyncio.to_thread(added.result)
        for process in cluster.processes:
            await nemesis.restart(process, 0)
            await eventually(lambda process=process: process.passes("readyz"))
        await nemesis.let_users_work(50)

    assert check(await run_seed(cluster, 2, roll)) == []


async def test_an_api_that_answers_early_is_caught(cluster):
    await asyncio.gather(*(asyncio.to_thread(api.stop) for api in cluster.apis))
    cluster.plant = "answer-early"
    await asyncio.gather(*(api.start() for api in cluster.apis))
    violations = check(await run_seed(cluster, 3, PLANTS[cluster.plant][1][:1]))
    assert any("an acknowledged write is lost" in violation for violation in violations)

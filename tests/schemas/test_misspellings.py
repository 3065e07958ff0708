"""A near miss of a field or a setting is refused, since ignoring it would turn a choice into the default."""

import json

import pytest
from msgspec.structs import replace

from feedloom.deploy.migrate import migrate
from feedloom.schemas.events import encode_event
from feedloom.schemas.settings import Settings
from feedloom.schemas.topics import Topic
from feedloom.site import connect
from feedloom.streams.log import Message, message_for
from feedloom_client.errors import SetupError
from tests.support.commands import run
from tests.support.events import created, event, unique
from tests.support.sites import path, working_site


def spelt(event, **fields):
    return json.dumps(json.loads(encode_event(event)) | fields).encode()


@pytest.mark.parametrize(
    ("wrong", "right"),
    [("Visibility", "visibility"), ("visiblity", "visibility"), ("replyTo", "reply_to"), ("is_private", "visibility")],
)
async def test_a_near_miss_of_a_field_is_refused_on_every_way_in(own_api, ann, wrong, right):
    post = created(ann)
    line, cause = spelt(post, **{wrong: "private"}), f"{wrong}: there is no such field. Did you mean `{right}`?"
    assert (await own_api.post(path(ann, "posts"), json={wrong: "private"})).json()["detail"] == cause
    assert (await own_api.post("/v1/events", content=line)).json()["detail"] == f"line 1: {cause}"
    await own_api.site.log.publish([Message(Topic.POSTS, ann.encode(), line)])
    await own_api.settle()
    assert dict((await own_api.dead_letters())[-1].headers)["reason"] == cause.encode()
    assert await own_api.home(ann) == []


async def test_other_unknown_fields_are_ignored(api, ann):
    post = created(ann)
    await api.post("/v1/events", content=spelt(post, trace_id="7", author_id=3, source="web", created_at="today"))
    await api.settle()
    assert await api.home(ann) == [post.id]


@pytest.mark.parametrize(
    "variable",
    [
        "FEEDLOOM_JWT_AUDIENC",
        "FEEDLOOM_JWTAUDIENCE",
        "feedloom_jwt_audience",
        "FEEDLOM_JWT_AUDIENCE",
        "FEEDLOOM_JWT_AUD",
    ],
)
def test_a_near_miss_of_a_setting_is_refused(variable):
    with pytest.raises(SetupError, match=f"{variable} is no setting. Rename it to FEEDLOOM_JWT_AUDIENCE"):
        Settings.from_env({variable: "app"})


def test_a_longer_name_is_refused_unless_the_setting_is_set_too():
    with pytest.raises(SetupError, match="Rename it to FEEDLOOM_REDIS"):
        Settings.from_env({"FEEDLOOM_REDIS_URL": "redis://cache"})
    assert Settings.from_env(dict.fromkeys(["FEEDLOOM_REDIS_URL", "FEEDLOOM_REDIS"], "redis://cache")).redis


def test_what_kubernetes_and_other_programs_set_is_ignored():
    names = ["SERVICE_HOST", "PORT", "PORT_8000_TCP_ADDR", "REDIS_PORT", "KAFKA_SERVICE_PORT_TLS", "URL", "STACK_DIR"]
    assert Settings.from_env({f"FEEDLOOM_{name}": "x" for name in names} | {"JWT_AUDIENCE": "x"}) == Settings()


def test_doctor_names_every_bad_setting(tmp_path):
    bad = {"PARTITIONS": "many", "REDIS": "cache", "JWT_AUDIENC": "app", "JWT_SECRET": "short", "RANKER": "no.such:one"}
    done = run("doctor", env={f"FEEDLOOM_{name}": value for name, value in bad.items()})
    problems = [line for line in done.stdout.splitlines() if line.startswith("problem")]
    assert [sum(f"Settings: FEEDLOOM_{name}" in line for line in problems) for name in bad] == [1] * len(problems)


async def test_what_the_last_format_applied_is_applied_by_a_rebuild(servers, tmp_path):
    old, new = created("ann"), created("ann")
    settings = replace(servers, namespace=unique("test"), partitions=1)
    rebuilt = replace(settings, keyspace=unique("test"))
    async with connect(settings) as (store, log), connect(rebuilt) as (other_store, other_log):
        await log.create_topics()
        ignored = [spelt(old, Tags=["a"], kind="Not a word"), spelt(event("user.updated", user="ann"), extra={"a": 1})]
        await log.publish(
            [Message(topic, b"ann", raw) for topic, raw in zip((Topic.POSTS, Topic.USERS), ignored, strict=True)]
        )
        await log.publish([message_for(event("user.active", user="ann"))])
        await migrate(settings, store, log)
        await log.publish([Message(Topic.POSTS, b"ann", spelt(new, Visibility="private"))])
        await migrate(rebuilt, other_store, other_log)
        async with working_site(rebuilt, tmp_path / "log") as api:
            await api.settle()
            assert await api.home("ann") == [old.id]
            assert (await api.json("/v1/users/ann"))["extra"] == {}
        for each in (store, log, other_store, other_log):
            await each.drop()


async def test_what_a_publisher_sent_before_the_first_migrate_is_read_in_full(servers, tmp_path):
    settings = replace(servers, namespace=unique("test"), partitions=1)
    async with connect(settings) as (store, log):
        await log.create_topics()
        await log.publish([message_for(event("user.updated", user="ann", private=True))])
        await migrate(settings, store, log)
        async with working_site(settings, tmp_path / "log") as api:
            await api.settle()
            assert (await api.json("/v1/users/ann"))["private"]
        for each in (store, log):
            await each.drop()

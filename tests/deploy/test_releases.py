"""Samples of what each released format stored open whole."""

import base64
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from feedloom.deploy.migrate import migrate
from feedloom.schemas.cql import keyspace_definitions
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import ALL_TABLES, FORMAT_VERSION, USERS
from feedloom.schemas.topics import Topic
from feedloom.site import connect
from feedloom.storage.store import Write
from feedloom.streams.log import Message
from tests.support.events import event, unique
from tests.support.freezing import FIRST_ID, FROZEN, answers_of, kept
from tests.support.sites import path, working_site

each_format = pytest.mark.parametrize("frozen", sorted(FROZEN.glob("format-*")), ids=lambda folder: folder.name)


def lines(file, site="SITE"):
    return [json.loads(line) for line in file.read_text().replace("SITE", site).splitlines()]


async def check_opens_whole(settings, frozen, folder):
    async with working_site(settings, folder / "worker.log") as api:
        await api.settle()
        for url, answer in lines(frozen / "answers.jsonl"):
            assert kept((await api.get(url)).json(), answer) == answer, url
        assert (await api.post(path("c d", "posts"), json={"key": "k1"})).status_code == 409
        await check_new_lists(api)
        post = await api.create("c d")
        await api.settle()
        assert (await api.home("ann"))[0] == post


async def check_new_lists(api):
    liked, reposted, repost = (str(FIRST_ID + (number << 22)) for number in range(3))
    assert [each["user"]["id"] for each in (await api.json(f"/v1/posts/{liked}/reactions"))["items"]] == ["ann"]
    assert [await api.all_ids(path(user, "reactions")) for user in ("ann", "c d")] == [[liked], []]
    assert (await api.view(liked, "ann"))["own_reactions"] == ["like"]
    assert await api.all_ids(f"/v1/posts/{reposted}/reposts") == [repost]
    assert await api.all_ids("/v1/tags/TEA/posts") == [reposted]
    await api.publish(event("user.updated", user="leaver", extra={"bio": "secret"}, muted_words=["secret"]))
    await api.settle()
    assert "secret" not in repr(await api.site.data.store.get(USERS, ["leaver"]))


async def publish_frozen(log, frozen):
    for topic, key, value in lines(frozen / "topics.jsonl"):
        await log.publish([Message(Topic(topic), key.encode(), value.encode())])


def test_every_format_before_the_one_in_development_is_frozen():
    assert (FROZEN / f"format-{FORMAT_VERSION - 1}").is_dir()


@each_format
async def test_an_embedded_file_opens_whole(frozen, embedded_settings, tmp_path):
    embedded_settings.embedded_file.parent.mkdir()
    shutil.copy(frozen / "feedloom.sqlite", embedded_settings.embedded_file)
    async with connect(embedded_settings) as backends:
        await migrate(embedded_settings, *backends)
    await check_opens_whole(embedded_settings, frozen, tmp_path)


@each_format
async def test_a_keyspace_opens_whole(frozen, servers, stack, tmp_path):
    """The topics are empty, so that the tables alone must give the answers."""
    settings, tables = replace(servers, namespace=unique("test"), partitions=1), {t.name: t for t in ALL_TABLES}
    async with connect(settings) as (store, log):
        definitions = (frozen / "keyspace.cql").read_text().replace("SITE", settings.namespace).splitlines()
        for cql in (*keyspace_definitions(settings.namespace, {"datacenter1": 1}, alone=True).values(), *definitions):
            await store._session.define(cql)
        for table, key, position, value, stamp in lines(frozen / "keyspace.jsonl", settings.namespace):
            if table != "progress":
                await store.write(tables[table], [Write([key], position, base64.b64decode(value), stamp)])
        await migrate(settings, store, log)
        await check_opens_whole(settings, frozen, tmp_path)
        await log.drop()
        await store.drop()


@each_format
async def test_topics_rebuild_whole(frozen, embedded_settings, tmp_path):
    async with connect(embedded_settings) as (store, log):
        await migrate(embedded_settings, store, log)
        await publish_frozen(log, frozen)
    await check_opens_whole(embedded_settings, frozen, tmp_path)


async def test_a_copy_of_an_embedded_file_that_is_serving_restores_it(tmp_path):
    live, restored = (Settings(data_dir=str(tmp_path / name)) for name in ("live", "restored"))
    restored.embedded_file.parent.mkdir()
    async with working_site(live, None) as api:
        await publish_frozen(api.site.log, FROZEN / "format-2")
        with (
            closing(sqlite3.connect(live.embedded_file)) as file,
            closing(sqlite3.connect(restored.embedded_file)) as copy,
        ):
            file.backup(copy)
        await api.settle()
        expected = await answers_of(api)
    async with working_site(restored, None) as api:
        await api.settle()
        assert await answers_of(api) == expected

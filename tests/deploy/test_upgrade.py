"""The released program fills a site. After the upgrade, every answer, cursor and key is as it was."""

import os
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from feedloom.schemas.events import encode_event
from feedloom.schemas.tables import FORMAT_VERSION
from feedloom.site import connect
from feedloom.storage.versions import Versions
from feedloom.streams.log import message_for
from feedloom.streams.upgrade_notes import LATER_TYPES
from tests.support.commands import run, running
from tests.support.events import created, unique
from tests.support.freezing import USERS, kept, story
from tests.support.released import FORMAT_2, install_release
from tests.support.sites import Api, path
from tests.support.surface import surface
from tests.support.waiting import ManualClock, eventually

pytestmark = pytest.mark.slow

RETRIED = {"json": {"text": "once"}, "headers": {"Idempotency-Key": "request"}}
PAGES = (["home"], ["home", "ranked"], ["posts"], ["following"], ["followers"], ["blocks"], ["mutes"])


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return install_release(FORMAT_2, tmp_path_factory.mktemp("released"))


@pytest.fixture(params=["embedded", "cluster"])
def servers_or_none(request):
    return request.getfixturevalue("servers") if request.param == "cluster" else None


@pytest.fixture
async def settings(servers_or_none, embedded_settings):
    servers = servers_or_none
    yield (settings := replace(servers, namespace=unique("test"), partitions=2) if servers else embedded_settings)
    async with connect(settings) as (store, log):
        await log.drop()
        await store.drop()


@asynccontextmanager
async def serving(settings, release, folder):
    env = settings.to_env() | release
    commands = [["serve", "--port", 0], *[["worker"]] * (not settings.embedded)]
    with ExitStack() as started:
        processes = [started.enter_context(running(*c, env=env, log_path=folder / unique(c[0]))) for c in commands]
        async with Api(base_url=await processes[0].url(), timeout=30) as api:
            api.processes = processes
            yield api


async def every_answer(api, post_ids):
    """By URL. Lists go one item at a time, so that each of their cursors is among the URLs."""
    posts = [f"/v1/posts/{post}{part}" for post in (*post_ids, "key:k1") for part in ("", "/replies?limit=1")]
    urls = [*posts, *(path(user) for user in USERS), *(f"{path(u, *page)}?limit=1" for u in USERS for page in PAGES)]
    urls += [path(user, "home", "explain", post) for user in USERS[:2] for post in post_ids]
    answers = {}
    while urls:
        url = urls.pop()
        answers[url] = answer = steady((await api.get(url)).json())
        if cursor := answer.get("next_cursor"):
            urls.append(f"{url.partition('&')[0]}&cursor={cursor}")
    return answers


def steady(answer):
    """Without what changes by itself: scores decay, poll tokens move on, and a reader may be pushed to or not."""
    if isinstance(answer, dict):
        return {field: steady(value) for field, value in answer.items() if field not in ("rank", "poll", "via")}
    return list(map(steady, answer)) if isinstance(answer, list) else answer


async def test_a_site_of_the_last_release_is_upgraded_whole(released, settings, tmp_path):
    env, events = settings.to_env(), [each for each in story() if each.type not in LATER_TYPES]
    assert "has format 2" in run("migrate", env=env | released).stdout
    async with serving(settings, released, tmp_path) as old:
        (await old.post("/v1/events", content=b"\n".join(map(encode_event, events)))).raise_for_status()
        await old.settle()
        retried = (await old.post(path("ann", "posts"), **RETRIED)).json()["id"]
        await eventually(lambda: old.home("ann"))
        await old.settle()
        poll = (await old.json(path("ann", "home")))["poll"]
        before = await every_answer(old, sorted({each.id for each in events if each.type == "post.created"}))

        refused = run("migrate", env=env)
        assert refused.returncode == 1
        assert refused.stderr.count("process ") == len(old.processes)
        for process in old.processes:
            assert f"process {process.pid} (feedloom {process.args[3]})" in refused.stderr
        assert (await old.get("/readyz")).is_success
    assert "Run `feedloom migrate`" in run("serve", "--port", 0, env=env).stderr

    meanwhile = created("c d")
    assert "Migrated from format 2" in run("migrate", env=env).stdout
    assert f"has format {FORMAT_VERSION}, newer" in run("serve", "--port", 0, env=env | released).stderr
    async with serving(settings, {}, tmp_path) as new:
        await new.settle()
        for url, answer in before.items():
            now = steady((await new.get(url)).json())
            if "next_cursor" in answer:  # a cursor may be spelt anew; the old one is among the URLs
                now["next_cursor"] = now["next_cursor"] and answer["next_cursor"]
            assert kept(now, answer) == answer, url
        assert (await new.post(path("ann", "posts"), **RETRIED)).json()["id"] == retried
        assert (await new.post(path("c d", "posts"), json={"key": "k1"})).status_code == 409
        async with connect(settings) as (_, log):
            await log.publish([message_for(meanwhile)])
        await new.settle()
        assert meanwhile.id in await new.home("ann")
        await eventually(
            lambda: new.json(path("ann", "home", "new"), poll=poll),
            lambda news: meanwhile.id in [post["id"] for post in news["items"]],
        )
    assert run("verify", env=env).returncode == 0


async def test_no_released_name_flag_route_or_field_is_gone(released, embedded_api):
    command, source = [sys.executable, "-m", "tests.support.surface"], Path(released["PYTHONPATH"]).with_name("source")
    listed = subprocess.run(command, cwd=source, env=os.environ | released, capture_output=True, text=True, check=True)
    assert "feedloom migrate --print" in (promised := set(listed.stdout.splitlines()))
    assert promised - surface(await embedded_api.json("/openapi.json")) == set()


async def test_a_released_process_that_migrate_did_not_see_stops_itself(released, embedded_settings, tmp_path):
    async with serving(embedded_settings, released, tmp_path) as old, connect(embedded_settings) as (store, _):
        await old.settle()
        await Versions(store, ManualClock()).renew_inbox_version(60)
        assert await old.processes[0].exit_status() != 0
        assert f"format {FORMAT_VERSION}" in old.processes[0].output()

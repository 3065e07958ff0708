"""The commands in the guides, as they are written."""

import asyncio
import itertools
import os
import socket
import subprocess
import sys

import msgspec
import pytest

from feedloom.runtime.concurrency import background
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import POSTS
from feedloom.site import connect, open_site
from tests.simulation.comparison import compare_everything
from tests.simulation.history import history_of
from tests.support.commands import running
from tests.support.damage import lose
from tests.support.events import unique
from tests.support.guides import guide
from tests.support.postgres import new_database, psql_environment, sql
from tests.support.retention import expire
from tests.support.sites import Api, fresh_namespace, path, working_site
from tests.support.waiting import eventually

ROWS = """
ALTER TABLE users ADD deleted_at timestamptz;
ALTER TABLE posts ADD in_reply_to_id bigint, ADD tags text[], ADD deleted_at timestamptz;
INSERT INTO users VALUES (1, 'Ann', now(), NULL), (2, 'Bob "B", Jr', NULL, NULL), (3, 'Gone', now(), now());
INSERT INTO follows VALUES (1, 2), (1, 3), (3, 2);
INSERT INTO posts (user_id, content, in_reply_to_id, tags, created_at, deleted_at) VALUES
    (2, 'NULL', 2, NULL, '2024-02-02', NULL), (2, E' two\\nlines, "quoted"', NULL, '{owls,"a b"}', '2024-02-01', NULL),
    (2, 'deleted', NULL, NULL, '2024-02-03', now()), (3, 'by a deleted user', NULL, NULL, '2024-02-04', NULL);
INSERT INTO likes VALUES (1, 2), (3, 2), (1, 3);
"""


@pytest.fixture(scope="module")
async def api(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    async with fresh_namespace(servers) as settings, working_site(settings, folder / "worker") as api:
        with running("serve", "--port", 0, env=settings.to_env(), log_path=folder / "serve") as server:
            api.address = (await server.url()).removeprefix("http://")
            yield api


@pytest.fixture(scope="module")
async def database(postgres_stack):
    return psql_environment(await new_database(postgres_stack.instances["postgres"]))


def page(name, api, folder, env=None, **stand_ins):
    settings = api.site.settings
    addresses = {"localhost:8000": api.address, "localhost:9092": settings.kafka}
    return guide(name, folder, settings.to_env() | (env or {}), addresses | stand_ins)


async def test_adopting(api, database, tmp_path):
    with page("adopting.md", api, tmp_path, database) as adopting:
        sql(database, adopting.blocks("sql")[0] + ROWS)
        await adopting.run("With files and HTTP")
        assert "Differences: 0" in await adopting.run("Warm the readers, and go live")
    home = (await api.json(path("1", "home")))["items"]
    assert [(post["key"], post["text"], post["counts"]["likes"]) for post in home] == [
        ("5", "Now in both", 1),
        ("1", "NULL", 0),
        ("2", ' two\nlines, "quoted"', 1),
    ]
    assert (home[1]["reply_to"], home[2]["created_at"]) == (home[2]["id"], "2024-01-31T18:30:00Z")
    assert (home[2]["tags"], home[2]["author"]["name"]) == (["owls", "a b"], 'Bob "B", Jr')


async def test_publishing(api, database, tmp_path):
    with page("publishing.md", api, tmp_path, database) as publishing:
        env = os.environ | api.site.settings.to_env()
        await asyncio.to_thread(
            subprocess.run, [sys.executable, "-c", *publishing.blocks("python")], env=env, check=True
        )
        sql(database, "".join(publishing.blocks("sql", "A transactional outbox")))
        sql(database, "INSERT INTO outbox (event, taken) SELECT event, true FROM outbox")  # as after a crash
        await publishing.run()
    await api.settle()
    stored, first = (await api.json(path("ben", "home")))["items"]
    assert (stored["text"], first["text"], first["liked"]) == ("From the outbox", "First light", True)
    assert sql(database, "SELECT post_id FROM notes; SELECT count(*) FROM outbox").split() == [stored["id"], "0"]


async def test_repairing(api, tmp_path):
    post = await api.create(author := unique("ann"))
    await api.settle()
    await lose(api.site.data.store, POSTS, int(post))
    with page("repairing.md", api, tmp_path) as repairing:
        await repairing.run("Replay")
        assert await api.home(author) == [post]
        assert "Differences: 0" in await repairing.run("Verify")
        assert (await repairing.run("Dead letters")).endswith("Retried 0. Refused since: 0\n")


async def test_running_on_a_cluster_and_checking_it(api, stack, tmp_path):
    port, env = free_port(), {"FEEDLOOM_STACK_DIR": str(stack.folder)}
    # The site has a worker already, and one that is killed with the shell would hold its partitions for a while.
    started = {"feedloom worker &": "", "feedloom serve": f"feedloom serve --port {port} &"}
    with page("running.md", api, tmp_path, env, **started) as manual:
        await manual.run("On a cluster")
        await eventually((tmp_path / "running.md.log").read_text, lambda said: f"127.0.0.1:{port}" in said)
    with page("operating.md", api, tmp_path) as manual:
        assert "Kafka: workers: 1" in await manual.run("Check a site")


async def test_moving_an_embedded_site(api, tmp_path):
    embedded = Settings(data_dir=str(tmp_path / "data"), namespace=api.site.settings.namespace)
    async with working_site(embedded, None) as source:
        post = await source.create(author := unique("ann"))
    with page("importing.md", api, tmp_path, {"FEEDLOOM_DATA_DIR": embedded.data_dir}) as importing:
        await importing.run("Exporting")
    assert await api.home(author) == [post]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.parametrize("expired", [False, True], ids=["from the topics", "once retention has passed"])
async def test_rebuilding(api, tmp_path, expired):
    history, author, written = history_of(150, seed=2 + expired), unique("live"), []
    await api.publish(*history.events)
    await api.settle()
    if expired:
        expire(api.site.settings, await api.site.log.extents())
    (tmp_path / "readers.txt").write_text("\n".join(history.users))
    port, rebuilt = free_port(), msgspec.structs.replace(api.site.settings, keyspace=unique("next"))
    writers, turn = [api], asyncio.Lock()

    async def keep_writing():
        for number in itertools.count():
            async with turn:
                written.insert(0, await writers[-1].create(author, key=f"{author}-{number}"))
            await asyncio.sleep(0.3)  # paces the load, which otherwise grows with the time that it takes from the rest

    async def switch_to(target):
        async with turn:
            await target.settle()
            assert await target.home(author, 100) == written
            writers.append(target)
        count = len(written)
        await eventually(lambda: len(written) > count + 3)

    with page("repairing.md", api, tmp_path, feedloom_next=rebuilt.keyspace, **{"8001": port}) as rebuilding:
        async with background(keep_writing()), Api(base_url=f"http://127.0.0.1:{port}", timeout=30) as new:
            assert ("no longer reach back" in await rebuilding.run("Start the new keyspace")) == expired
            if expired:
                await rebuilding.run("Once retention has passed")
            await rebuilding.run("Switch over")
            await switch_to(new)
            await rebuilding.run("Roll back")
            await switch_to(api)
            assert (await new.json("/v1/status"))["expired_unread"] == 0
    async with open_site(rebuilt) as site:
        await compare_everything(site.data, history, imported=history.events if expired else ())
    async with connect(rebuilt) as (store, _):
        await store.drop()

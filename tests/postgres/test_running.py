"""What is particular to a site on PostgreSQL: its schema, its workers and its housekeeping."""

import asyncio
import signal
import socket
import subprocess
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from feedloom.deploy.stack.local_stack import Stack
from feedloom.deploy.stack.programs import find_postgres
from feedloom.schemas.errors import BadSettings
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import INBOX
from feedloom.schemas.times import DAY
from feedloom.schemas.topics import Topic
from feedloom.site import connect, open_site
from feedloom.storage.postgres.statements import Statements
from feedloom.storage.postgres.sweeping import sweep
from feedloom.storage.store import Write
from feedloom.streams.log import Message
from feedloom.streams.postgres.membership import Membership
from tests.support.commands import command, running
from tests.support.events import created, unique
from tests.support.postgres import administer, connection
from tests.support.sites import Api, SiteApi, fresh_namespace, working_site
from tests.support.waiting import eventually


@pytest.fixture
async def settings(postgres_servers):
    async with fresh_namespace(postgres_servers) as settings:
        yield settings


@pytest.fixture
async def app(postgres_servers):
    async with connection(postgres_servers.postgres) as app:
        yield app


@pytest.mark.parametrize("other", ["kafka", "cassandra"])
def test_it_is_not_set_beside_the_cluster(other):
    with pytest.raises(BadSettings, match="takes the place of FEEDLOOM_KAFKA and FEEDLOOM_CASSANDRA"):
        Settings(postgres="postgresql://db/app", **{other: "localhost:1"})


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("feedloom@", "postgres:hunter2@", "password authentication failed"),
        ("feedloom@", "feedloom:hunter2/x@", "not a valid URL"),
        ("feedloom@", "nobody:hunter2@", 'role "nobody" does not exist'),
        ("/feedloom?", "/feedloom?pgbouncer=true", 'parameter "pgbouncer". Take that option out'),
        ("/feedloom?", "/feedloom?sslrootcert=absent.pem", "there is no absent.pem"),
    ],
)
async def test_a_wrong_url_stops_a_process_and_repeats_no_password(postgres_servers, right, wrong, cause):
    settings = replace(postgres_servers, postgres=f"{postgres_servers.postgres}?".replace(right, wrong))
    said = (await command(settings, "worker", status=1)).stderr
    assert (cause in said, "hunter2" in said + repr(settings)) == (True, False)


async def test_a_silent_first_host_is_passed_over(settings):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = settings.postgres.replace("@", f"@127.0.0.1:{silent.getsockname()[1]},")
        async with connect(replace(settings, postgres=url)) as (store, _):
            assert await store.has_table(INBOX)


async def test_a_schema_with_the_applications_tables_is_left_alone(postgres_servers, app):
    schema = unique("theirs")
    await app.execute(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.users (id int)")
    said = (await command(replace(postgres_servers, keyspace=schema), "migrate", status=1)).stderr
    assert "tables that are not Feedloom's, such as users" in said
    assert await app.fetchval("SELECT count(*) FROM pg_tables WHERE schemaname = $1", schema) == 1


async def test_a_role_needs_only_a_schema_of_its_own_whatever_its_defaults(postgres_stack, postgres_servers, tmp_path):
    role, server = unique("Role"), postgres_stack.instances["postgres"]
    defaults = ("default_transaction_isolation = serializable", "statement_timeout = 20", "search_path = nowhere")
    await administer(server, f'CREATE ROLE "{role}" LOGIN', *(f'ALTER ROLE "{role}" SET {each}' for each in defaults))
    url = postgres_servers.postgres.replace("feedloom@", f"{role}@")
    settings = replace(postgres_servers, postgres=url, namespace=role)
    assert f'CREATE SCHEMA "{role}" AUTHORIZATION' in (await command(settings, "migrate", status=1)).stderr
    await administer(server, f'CREATE SCHEMA "{role}" AUTHORIZATION "{role}"')
    await command(settings, "migrate")
    async with working_site(settings, tmp_path / "worker.log") as api:
        posts = await asyncio.gather(*(api.create("ann") for _ in range(40)))
        await api.settle()
        assert await api.home("ann") == sorted(posts, reverse=True)
        report = (await command(settings, "doctor")).stdout
    assert ("PostgreSQL: workers: 1" in report, "warning" in report) == (True, False)


async def test_the_printed_sql_makes_a_site_that_migrate_accepts(postgres_servers, app):
    settings = replace(postgres_servers, namespace=unique("printed"))
    await app.execute(f"CREATE SCHEMA {settings.keyspace_name}")
    await app.execute((await command(settings, "migrate", "--print")).stdout)
    await command(settings, "migrate")
    assert "no worker is running" in (await command(settings, "doctor")).stdout


async def test_concurrent_appends_leave_no_gap_that_a_reader_could_skip(settings):
    async def append(writer):
        async with connect(settings) as (_, log):
            for number in range(40):
                await log.publish([Message(Topic.USERS, key, b"%d %d" % (writer, number)) for key in keys[::writer]])

    keys, seen = [b"%d" % number for number in range(9)], []
    appending = asyncio.gather(*(append(writer) for writer in (1, -1, 2, -2)))
    async with connect(settings) as (_, log):
        places = {(Topic.USERS, number): 0 for number in range(settings.partitions)}
        while not (appending.done() and places.items() <= (await log.ends()).items()):
            for partition, (records, reached) in (await log.read(places, 100)).items():
                assert [record.offset for record in records] == list(range(places[partition], reached))
                places[partition] = reached
                seen += records
    await appending
    assert len({(record.key, record.value) for record in seen}) == len(seen) == 40 * (9 + 9 + 5 + 5)


async def test_workers_share_the_partitions_and_take_over_from_a_frozen_one(settings, tmp_path):
    async with open_site(settings) as site, SiteApi(site) as api:
        members = Membership(site.log.database, settings.keyspace_name).members
        with ExitStack() as started:
            first = started.enter_context(running("worker", env=settings.to_env(), log_path=tmp_path / "first"))
            await first.prints("Consuming 18 partitions")
            second = started.enter_context(running("worker", env=settings.to_env(), log_path=tmp_path / "second"))
            await first.prints("Consuming (6|12) partitions")
            await second.prints("Consuming (6|12) partitions")
            first.send_signal(signal.SIGSTOP)
            try:
                await api.publish(*(posts := [created(unique("author")) for _ in range(30)]))
                await api.settle()
                assert all([await api.view(post.id) for post in posts])
                assert len(await members()) == 1
            finally:
                first.send_signal(signal.SIGCONT)
            await eventually(members, lambda found: len(found) == 2)


async def test_a_sweep_deletes_the_expired_rows_and_no_other(settings, app):
    async with connect(settings) as (store, log):
        readers = [f"reader-{number}" for number in range(20_000)]
        await store.write(INBOX, [Write(readers, 1, b"brief", 1)], ttl_seconds=1)
        await store.write(INBOX, [Write(readers[:7], 2, b"lasting", 1)], ttl_seconds=600)
        await eventually(lambda: store.get(INBOX, readers, [1]), lambda found: not found)
        await sweep(log.database, Statements(settings.keyspace_name, INBOX), 0)
    assert await app.fetchval(f'SELECT count(*) FROM "{settings.keyspace_name}".inbox') == 7


async def test_the_log_forgets_only_what_is_old_and_applied_by_the_retention_that_migrate_stored(settings, app):
    await command(replace(settings, retention_days=40), "migrate")
    await command(settings, "migrate")
    async with connect(settings) as (_, log):
        [(partition, end)] = (await log.publish([Message(Topic.USERS, b"k", b"v")] * 1_500)).items()
        age = f'UPDATE "{settings.keyspace_name}".log SET appended = appended - $1'
        await app.execute(age, 35 * DAY)
        assert await log.trim({partition: end}) == 0
        await app.execute(age, 10 * DAY)
        assert [await log.trim({partition: end - 10}) for _ in range(3)] == [1_000, 490, 0]
        assert {p: extent for p, extent in (await log.extents()).items() if extent.start} == {
            partition: (end - 10, end)
        }


async def test_a_restored_dump_is_served_with_nothing_that_was_cached_since(settings, app, tmp_path, ann):
    dump = [find_postgres() / "pg_dump", "--schema", f'"{settings.keyspace_name}"', "-Fc", settings.postgres]
    async with working_site(settings, tmp_path / "before.log") as api:
        kept = await api.create(ann)
        saved = await asyncio.to_thread(subprocess.check_output, dump)
        await eventually(lambda: api.site.data.versions.cache_history.settled)
        lost = await api.create(ann)
        await api.settle()
        assert await api.home(ann) == [lost, kept]
    restore = [find_postgres() / "pg_restore", "--clean", "--dbname", settings.postgres]
    await asyncio.to_thread(subprocess.run, restore, input=saved, check=True)
    async with working_site(settings, tmp_path / "after.log") as api:
        await eventually(lambda: api.site.data.versions.cache_history.settled)
        new = await api.create(ann)
        await api.settle()
        assert (await api.view(lost), await api.home(ann)) == (None, [new, kept])


async def test_the_demo_starts_a_stack_of_its_own_and_stops_it(postgres_stack, tmp_path):
    with running("demo", "--postgres", "--port", 0, "--dir", tmp_path, env={}, log_path=tmp_path / "log") as demo:
        url = await demo.prints(r"http://[^/]+(?=/v1)")
        async with Api(base_url=url) as api:
            assert (await api.json("/v1/status"))["mode"] == "postgres"
        assert "\n pushed " in demo.output()
        demo.terminate()
        assert await demo.exit_status() == 0
    stack = Stack(tmp_path)
    assert (sorted(stack.instances), stack.running()) == (["postgres", "redis"], set())


async def test_an_encoding_in_which_an_event_could_be_unreadable_is_refused(postgres_stack, postgres_servers):
    name = unique("legacy")
    await administer(
        postgres_stack.instances["postgres"], f"CREATE DATABASE {name} TEMPLATE template0 ENCODING WIN1252"
    )
    settings = replace(postgres_servers, postgres=f"{postgres_servers.postgres.rpartition('/')[0]}/{name}")
    assert "encoding is WIN1252" in (await command(settings, "migrate", status=1)).stderr


async def test_staged_events_are_moved_once_and_only_together(settings):
    async with connect(settings) as (_, log):
        await log.staging.publish([b"1", b"2", b"3"])
        batch, message = await log.staging.due(10), Message(Topic.USERS, b"k", b"v")
        for some in (batch[:1], batch[:1], batch):
            await log.move_from_staging(some, [message] * len(some))
        assert await log.staging.due(10) == batch[1:]
        assert sum(end for (topic, _), end in (await log.ends()).items() if topic is Topic.USERS) == 1


async def test_a_read_of_staged_events_is_bounded_by_their_size(settings, app):
    large = "(SELECT to_jsonb(string_agg(md5(n::text), '')) FROM generate_series(1, 10000) n)"
    await app.execute(f"SELECT {settings.keyspace_name}.publish({large}) FROM generate_series(1, 5)")
    async with connect(settings) as (_, log):
        assert len(await log.staging.due(500)) == 1

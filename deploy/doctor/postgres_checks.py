"""Checks of PostgreSQL."""

from collections.abc import AsyncIterator

from feedloom.deploy.doctor.finding import Finding, check_clock, ok, problem, warning
from feedloom.schemas.settings import Settings
from feedloom.schemas.sql import LOG, LOG_PARTITIONS, STAGED, qualified
from feedloom.schemas.tables import ALL_TABLES, FORMAT_VERSION
from feedloom.schemas.times import SECOND
from feedloom.storage.format_version import check_format
from feedloom.storage.postgres.database import Database, connect_postgres
from feedloom.storage.postgres.store import PostgresStore
from feedloom.streams.postgres.membership import Membership

_LONG_TRANSACTION_IDS = 1_000_000
_SERVER = """
    SELECT current_setting('server_version'), current_setting('fsync')::boolean, current_setting('autovacuum')::boolean,
        (SELECT rolsuper FROM pg_roles WHERE rolname = current_user),
        current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication),
        (SELECT max(greatest(age(backend_xmin), age(backend_xid))) FROM pg_stat_activity
         WHERE datname = current_database())
"""


async def check_postgres(settings: Settings) -> AsyncIterator[Finding]:
    schema = settings.keyspace_name
    async with connect_postgres(settings.postgres, 1) as database:
        store = PostgresStore(database, schema)

        async def unix_time() -> float:
            return (await store.server_micros() or 0) / SECOND

        async for finding in _check_server(database):
            yield finding
        yield await check_clock(unix_time)

        await check_format(store)
        wanted = {LOG, LOG_PARTITIONS, STAGED, *(table.name for table in ALL_TABLES)}
        if missing := wanted - await store.schema.table_names():
            yield problem(f"tables are missing: {', '.join(sorted(missing))}", "Restore a backup")
            return
        yield ok(f"{schema} has format {FORMAT_VERSION}")

        publish = f"{qualified(schema, 'publish')}(jsonb)"
        if (await database.fetch("SELECT has_function_privilege('public', $1::text, 'EXECUTE')", publish))[0][0]:
            yield warning("every role may publish events", f"REVOKE ALL ON FUNCTION {publish} FROM PUBLIC")
        if workers := len(await Membership(database, schema).members()):
            yield ok(f"workers: {workers}")
        else:
            yield warning("no worker is running", "Start `feedloom worker`")


async def _check_server(database: Database) -> AsyncIterator[Finding]:
    [(version, syncs, vacuums, is_superuser, has_lagging_standby, oldest_age)] = await database.fetch(_SERVER)
    yield ok(f"it answers; version {version}")
    if not syncs:
        yield problem("with `fsync` off, a power cut can damage the whole database", "Set `fsync = on`")
    if not vacuums:
        yield problem("with `autovacuum` off, the busy tables grow without end", "Set `autovacuum = on`")
    if is_superuser:
        yield warning("the role is a superuser", "Give Feedloom a role of its own, which owns only its schema")
    if has_lagging_standby:
        yield warning(
            "no standby is synchronous, so a failover can lose the last writes, like those of your own tables",
            "Set `synchronous_standby_names`",
        )
    if (oldest_age or 0) > _LONG_TRANSACTION_IDS:
        yield warning(
            f"a transaction has been open for {oldest_age:,} others, so dead rows pile up and slow every write",
            "End it. `pg_stat_activity` shows it",
        )

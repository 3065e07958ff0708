"""Removing and comparing rows behind the product's back."""

from feedloom.schemas.sql import qualified
from feedloom.schemas.tables import ALL_TABLES, META, NODES, PROGRESS
from feedloom.schemas.times import system_clock
from feedloom.storage.postgres.store import PostgresStore
from feedloom.storage.sqlite.store import SqliteStore
from feedloom.storage.store import Write
from feedloom.storage.versions import Versions

FACT_TABLES = [table for table in ALL_TABLES if not table.derived and table not in (META, NODES, PROGRESS)]


async def contents(store, tables=FACT_TABLES):
    """Without the rows that are about to expire, which two looks would disagree on."""
    rows = {table: sorted([(key, *cell) async for key, cell in store.scan(table)]) for table in tables}
    return {table: [row for row in own if not (table.checked and row[2])] for table, own in rows.items()}


async def put_back(store, saved):
    """Truncating leaves no tombstone, which would go on hiding a fact that is written again with its old stamp."""
    for table, rows in saved.items():
        if isinstance(store, SqliteStore):
            await store._file.transact(lambda db, name=table.name: db.execute(f'DELETE FROM "{name}"'))
        elif isinstance(store, PostgresStore):
            await store.schema.define(f"DELETE FROM {qualified(store.schema.name, table.name)}")
        else:
            await store._session.define(f"TRUNCATE {store.schema.name_of(table)}")
        await store.write(table, [Write([key], *cell) for key, *cell in rows], 3_600 * table.derived)


async def lose(store, table, key, position=None):
    """One cell, or a whole partition, and any cached copy."""
    rows = (await contents(store, [table]))[table]
    kept = [row for row in rows if not (row[0] == key and position in (None, row[1]))]
    assert len(kept) < len(rows), "there is nothing to lose"
    await put_back(store, {table: kept})
    await Versions(store, system_clock).renew_cache_version()

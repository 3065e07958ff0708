"""Deletes expired rows. It walks each table a few pages at a time, which spares every write an index of expiry."""

import asyncio
import random
import time
from functools import partial
from typing import Any

from feedloom.runtime.concurrency import together
from feedloom.runtime.retrying import until_available
from feedloom.schemas.tables import ALL_TABLES, Table
from feedloom.storage.postgres.database import Database
from feedloom.storage.postgres.statements import Statements

_PAGES_PER_STEP = 128
_LONGEST_PASS_SECONDS = 6 * 3_600
_REST_PER_WORK = 20


async def keep_sweeping(database: Database, schema: str, lease_seconds: int) -> None:
    async def keep_sweeping_table(table: Table[Any, Any]) -> None:
        while True:
            await sweep(database, Statements(schema, table), min(lease_seconds, _LONGEST_PASS_SECONDS))

    await together(*(keep_sweeping_table(table) for table in ALL_TABLES if table.derived or table.expiring))


async def sweep(database: Database, sql: Statements, seconds: float) -> None:
    """One pass, spread over that time. It begins anywhere, so that frequent restarts leave no part out."""
    [(pages,)] = await until_available(partial(database.fetch, sql.pages))
    steps = range(0, pages + 1, _PAGES_PER_STEP)
    middle = random.randrange(len(steps))
    for first in (*steps[middle:], *steps[:middle]):
        began = time.monotonic()
        await until_available(partial(database.fetch, sql.sweep, (first, 0), (first + _PAGES_PER_STEP, 0)))
        await asyncio.sleep(max(seconds / len(steps), _REST_PER_WORK * min(time.monotonic() - began, 1)))

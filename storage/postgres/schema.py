"""The schema that holds one site. It is Feedloom's alone, beside the application's own."""

import secrets
from collections.abc import Iterable
from typing import Any

from feedloom.schemas.errors import Refused
from feedloom.schemas.sql import HISTORY, history_definition, qualified, schema_definition, table_definition
from feedloom.schemas.tables import Table
from feedloom.storage.postgres.database import Database
from feedloom_client.errors import SetupError

_TABLES = """
    SELECT relname FROM pg_namespace n LEFT JOIN pg_class ON relnamespace = n.oid AND relkind IN ('r', 'p', 'v')
    WHERE nspname = $1
"""


class PostgresSchema:
    def __init__(self, database: Database, name: str) -> None:
        self._database, self.name = database, name

    async def table_names(self) -> set[str]:
        return await self._own_tables() or set()

    async def has_table(self, table: Table[Any, Any]) -> bool:
        return table.name in await self.table_names()

    async def create_tables(self, tables: Iterable[Table[Any, Any]]) -> None:
        """What exists is left alone, so tables that someone else made take no right to create any."""
        present = await self._own_tables()
        await self.define(
            *([schema_definition(self.name)] if present is None else []),
            *([] if present else [history_definition(self.name)]),
            *(table_definition(self.name, table) for table in tables if table.name not in (present or ())),
        )

    async def define(self, *statements: str) -> None:
        try:
            if statements:
                await self._database.run_script(*statements)
        except Refused as refusal:
            raise SetupError(
                f"{refusal}. Have an administrator run `{schema_definition(self.name)} AUTHORIZATION` with this role"
            ) from None

    async def drop(self) -> None:
        if await self.table_names():
            await self._database.run_script(f'DROP SCHEMA "{self.name}" CASCADE')

    async def history_id(self) -> int:
        """The table's own number tells a restored dump, which has the token, from its original."""
        table = qualified(self.name, HISTORY)
        while not (rows := await self._database.fetch(f"SELECT token + tableoid::bigint FROM {table}")):
            insert = f"INSERT INTO {table} (token) VALUES ($1) ON CONFLICT DO NOTHING"
            await self._database.fetch(insert, secrets.randbits(31))
        return int(rows[0][0])

    async def _own_tables(self) -> set[str] | None:
        """None if there is no such schema."""
        rows = await self._database.fetch(_TABLES, self.name)
        names = {name for (name,) in rows if name}
        if names and HISTORY not in names:
            raise SetupError(
                f"the schema {self.name} has tables that are not Feedloom's, such as {min(names)}. "
                "Set FEEDLOOM_KEYSPACE to a new name"
            )
        return names if rows else None

"""Keyspaces and tables in Cassandra, and what their durability depends on."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from feedloom.schemas.cql import derived_keyspace, full_name, keyspace_definitions, table_definition
from feedloom.schemas.settings import DEFAULT_REPLICAS
from feedloom.schemas.tables import META, Table
from feedloom.storage.cassandra.session import CassandraSession
from feedloom_client.errors import SetupError, Unavailable

logger = logging.getLogger(__name__)

_DURABILITY_SECONDS = 2  # a change matters only once a node has restarted, which takes longer


class CassandraSchema:
    def __init__(self, session: CassandraSession, keyspace: str, replication: int | None) -> None:
        self._session = session
        self._facts, self._derived = keyspace, derived_keyspace(keyspace)
        self._replication = replication
        self._is_durable, self._durability_read = False, -math.inf

    def keyspace_of(self, table: Table[Any, Any]) -> str:
        return self._derived if table.derived else self._facts

    def name_of(self, table: Table[Any, Any]) -> str:
        return full_name(self._facts, table)

    async def has_table(self, table: Table[Any, Any]) -> bool:
        cql = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?"
        return bool(await self._session.execute(cql, (self.keyspace_of(table), table.name)))

    async def create_tables(self, tables: Iterable[Table[Any, Any]]) -> None:
        """What exists is left alone, so tables that someone else made take no right to create any."""
        nodes = Counter(self._session.data_centres)
        if (self._replication or 1) > min(nodes.values()):
            raise SetupError(f"FEEDLOOM_REPLICATION={self._replication}: Cassandra has {min(nodes.values())} nodes")
        replicas = {centre: self._replication or min(count, DEFAULT_REPLICAS) for centre, count in nodes.items()}
        for keyspace, cql in keyspace_definitions(self._facts, replicas, alone=nodes.total() == 1).items():
            if not await self.replicas_of(keyspace):
                await self._session.define(cql)
        for table in tables:
            if not await self.has_table(table):
                await self._session.define(table_definition(self._facts, table))

    async def replicas_of(self, keyspace: str) -> list[int]:
        """In each data centre. Empty if there is no such keyspace."""
        cql = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = ?"
        found = await self._session.execute(cql, (keyspace,))
        return [int(count) for (options,) in found for name, count in options.items() if name != "class"]

    async def drop(self) -> None:
        for keyspace in (self._facts, self._derived):
            await self._session.define(f'DROP KEYSPACE IF EXISTS "{keyspace}"')

    async def boot_id(self) -> str | None:
        if time.monotonic() > self._durability_read + _DURABILITY_SECONDS:
            cql, asked = "SELECT durable_writes FROM system_schema.keyspaces WHERE keyspace_name = ?", time.monotonic()
            self._is_durable = await self._session.execute(cql, (self._derived,), rows=0) == [(True,)]
            self._durability_read = asked
        if self._is_durable:
            return ""
        if self._session.has_many_nodes:
            return None
        [(generation,)] = await self._session.execute("SELECT gossip_generation FROM system.local", rows=0)
        return str(generation)

    async def identity(self) -> str:
        cql = "SELECT id FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?"
        if not (found := await self._session.execute(cql, (self._facts, META.name), rows=0)):
            raise Unavailable(f"Cassandra has no table {self.name_of(META)}")
        return str(found[0][0])

    async def facts_can_be_lost(self) -> bool:
        return (
            await self.replicas_of(self._facts) == [1] and await self._session.setting("commitlog_sync") == "periodic"
        )

    async def warn_if_facts_can_be_lost(self) -> None:
        if await self.facts_can_be_lost():
            logger.warning(
                "Cassandra has one replica and `commitlog_sync: periodic`, so a crash can lose acknowledged "
                "writes. Set `commitlog_sync: batch`, or use three replicas."
            )

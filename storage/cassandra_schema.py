"""Keyspaces and tables in Cassandra, and what their durability depends on."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

from feedloom.schemas.errors import SetupError
from feedloom.schemas.tables import Table
from feedloom.storage.cassandra_session import CassandraSession

logger = logging.getLogger(__name__)

_CQL_TYPES = {str: "text", int: "bigint"}
_DERIVED_GRACE_SECONDS = 3 * 3600  # expired rows are tombstones for this long, and slices must step over them
_DEFAULT_REPLICAS = 3


class CassandraSchema:
    def __init__(self, session: CassandraSession, keyspace: str, replication: int | None) -> None:
        self._session = session
        self._facts, self._derived = keyspace, f"{keyspace}_derived"
        self._replication = replication

    def keyspace_of(self, table: Table[Any, Any]) -> str:
        return self._derived if table.derived else self._facts

    def name_of(self, table: Table[Any, Any]) -> str:
        return f'"{self.keyspace_of(table)}"."{table.name}"'

    async def has_table(self, table: Table[Any, Any]) -> bool:
        cql = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?"
        return bool(await self._session.execute(cql, (self.keyspace_of(table), table.name)))

    async def create_tables(self, tables: Iterable[Table[Any, Any]]) -> None:
        nodes = Counter(self._session.data_centres)
        if (self._replication or 1) > min(nodes.values()):
            raise SetupError(f"FEEDLOOM_REPLICATION={self._replication}: Cassandra has {min(nodes.values())} nodes")
        replicas = {centre: self._replication or min(count, _DEFAULT_REPLICAS) for centre, count in nodes.items()}
        replication = {"class": "NetworkTopologyStrategy", **replicas}
        for keyspace, durable in ((self._facts, True), (self._derived, nodes.total() > 1)):
            await self._session.define(
                f'CREATE KEYSPACE IF NOT EXISTS "{keyspace}" '
                f"WITH replication = {replication} AND durable_writes = {durable}"
            )
        for table in tables:
            await self._session.define(self._definition(table))

    async def drop(self) -> None:
        for keyspace in (self._facts, self._derived):
            await self._session.define(f'DROP KEYSPACE IF EXISTS "{keyspace}"')

    async def incarnation(self) -> str | None:
        durable = await self._session.execute(
            "SELECT durable_writes FROM system_schema.keyspaces WHERE keyspace_name = ?", (self._derived,), rows=0
        )
        if durable == [(True,)]:
            return ""
        if len(self._session.data_centres) > 1:
            return None
        [(generation,)] = await self._session.execute("SELECT gossip_generation FROM system.local", rows=0)
        return str(generation)

    async def warn_if_facts_can_be_lost(self) -> None:
        cql = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = ?"
        found = await self._session.execute(cql, (self._facts,))
        if [count for (options,) in found for name, count in options.items() if name != "class"] != ["1"]:
            return
        if await self._session.setting("commitlog_sync") == "periodic":
            logger.warning(
                "Cassandra has one replica and `commitlog_sync: periodic`, so a crash can lose acknowledged "
                "writes. Set `commitlog_sync: batch`, or use three replicas."
            )

    def _definition(self, table: Table[Any, Any]) -> str:
        key, position = f'"{table.key_name}"', f'"{table.position_name}"'
        options = [f"CLUSTERING ORDER BY ({position} {'DESC' if table.descending else 'ASC'})"]
        if table.derived:
            options.append(f"gc_grace_seconds = {_DERIVED_GRACE_SECONDS}")
        if table.conditional:
            options.append("read_repair = 'NONE'")  # a repair could copy half of a conditional batch
        return (
            f"CREATE TABLE IF NOT EXISTS {self.name_of(table)} ({key} {_CQL_TYPES[table.key_type]}, "
            f"{position} {_CQL_TYPES[table.position_type]}, value blob, PRIMARY KEY ({key}, {position})) "
            f"WITH {' AND '.join(options)}"
        )

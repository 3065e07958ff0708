"""The keyspaces and tables as CQL."""

from collections.abc import Mapping
from typing import Any

from feedloom.schemas.tables import Table

_CQL_TYPES = {str: "text", int: "bigint"}
_DERIVED_GRACE_SECONDS = 3 * 3600  # expired rows are tombstones for this long, and slices must step over them


def derived_keyspace(keyspace: str) -> str:
    return f"{keyspace}_derived"


def full_name(keyspace: str, table: Table[Any, Any]) -> str:
    return f'"{derived_keyspace(keyspace) if table.derived else keyspace}"."{table.name}"'


def keyspace_definitions(keyspace: str, replicas: Mapping[str, int], *, alone: bool) -> dict[str, str]:
    """`replicas` is by data centre. A node that is `alone` keeps no commit log for derived rows."""
    counts = "".join(", '{}': {}".format(centre.replace("'", "''"), count) for centre, count in replicas.items())
    return {
        name: f'CREATE KEYSPACE IF NOT EXISTS "{name}" '
        f"WITH replication = {{'class': 'NetworkTopologyStrategy'{counts}}} AND durable_writes = {str(durable).lower()}"
        for name, durable in ((keyspace, True), (derived_keyspace(keyspace), not alone))
    }


def table_definition(keyspace: str, table: Table[Any, Any]) -> str:
    key, position = f'"{table.key_name}"', f'"{table.position_name}"'
    options = [f"CLUSTERING ORDER BY ({position} {'DESC' if table.descending else 'ASC'})"]
    if table.derived or table.checked:
        options.append(f"gc_grace_seconds = {_DERIVED_GRACE_SECONDS}")
    if table.conditional:
        options.append("read_repair = 'NONE'")  # a repair could copy half of a conditional batch
    return (
        f"CREATE TABLE IF NOT EXISTS {full_name(keyspace, table)} ({key} {_CQL_TYPES[table.key_type]}, "
        f"{position} {_CQL_TYPES[table.position_type]}, value blob, PRIMARY KEY ({key}, {position})) "
        f"WITH {' AND '.join(options)}"
    )

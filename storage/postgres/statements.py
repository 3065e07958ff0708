"""The SQL for one table of the store."""

from functools import cache
from typing import Any

from feedloom.schemas.sql import SQL_TYPES, qualified
from feedloom.schemas.tables import Table

_LIVE = "expires > now()"
_REPLACE = """
    ON CONFLICT (key, position)
    DO UPDATE SET (value, stamp, expires) = (excluded.value, excluded.stamp, excluded.expires)
"""
NOW_MICROS = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint"


def _expiry(ttl: str) -> str:
    return f"CASE {ttl}::integer WHEN 0 THEN 'infinity' ELSE now() + {ttl}::integer * interval '1 second' END"


class Statements:
    def __init__(self, schema: str, table: Table[Any, Any]) -> None:
        self._name = name = qualified(schema, table.name)
        self._key, self._position = key, position = SQL_TYPES[table.key_type], SQL_TYPES[table.position_type]
        self._insert = f"INSERT INTO {name} AS old (key, position, value, stamp, expires)"
        # The rows are sorted, so two statements lock theirs in the same order and cannot deadlock.
        self.write = f"""
            {self._insert} SELECT DISTINCT ON (key, position) *, {_expiry("$5")}
            FROM unnest($1::{key}[], $2::{position}[], $3::bytea[], $4::bigint[]) AS sent (key, position, value, stamp)
            ORDER BY key, position, stamp DESC, value DESC
            {_REPLACE} WHERE (excluded.stamp, excluded.value, excluded.expires) > (old.stamp, old.value, old.expires)
        """
        self.set_if_absent = self._guarded(
            f"{self._insert} VALUES ($1, $2, $3, {NOW_MICROS}, {_expiry('$4')}) {_REPLACE} WHERE old.expires <= now()"
        )
        self.set_if_equal = self._guarded(
            f"UPDATE {name} SET (value, stamp, expires) = ($3, {NOW_MICROS}, {_expiry('$4')}) "
            f"WHERE key = $1 AND position = $2 AND value = $7 AND {_LIVE}"
        )
        scan = f"SELECT key, position, value, stamp, {_LIVE} FROM {name} {{}} ORDER BY key, position LIMIT $1"
        self.scan_first, self.scan_next = scan.format(""), scan.format("WHERE (key, position) > ($2, $3)")
        self.keys_from = f"""
            WITH RECURSIVE found (key) AS (
                (SELECT key FROM {name} WHERE key >= $1 AND {_LIVE} ORDER BY key LIMIT 1) UNION ALL
                SELECT (SELECT key FROM {name} WHERE key > found.key AND {_LIVE} ORDER BY key LIMIT 1)
                FROM found WHERE key IS NOT NULL
            ) SELECT key FROM found WHERE key IS NOT NULL LIMIT $2
        """
        self.pages = f"SELECT pg_relation_size('{name}') / current_setting('block_size')::integer"
        # Skipping what is locked, it waits for no write and so cannot deadlock with one.
        self.sweep = f"""
            DELETE FROM {name} WHERE ctid = ANY (ARRAY (
                SELECT ctid FROM {name} WHERE ctid >= $1 AND ctid < $2 AND NOT {_LIVE} FOR UPDATE SKIP LOCKED
            ))
        """
        self.select = cache(self._select)

    def _select(self, operators: tuple[str, ...], descending: bool) -> str:
        """It takes the keys, a limit for each or null, and a value for each operator. `=` takes an array."""
        conditions = "".join(
            f" AND position = ANY (${number}::{self._position}[])"
            if operator == "="
            else f" AND position {operator} ${number}"
            for number, operator in enumerate(operators, 3)
        )
        return f"""
            SELECT wanted.key, cell.* FROM unnest($1::{self._key}[]) AS wanted (key), LATERAL (
                SELECT position, value, stamp FROM {self._name} WHERE key = wanted.key AND {_LIVE} {conditions}
                ORDER BY position {"DESC" if descending else "ASC"} LIMIT $2
            ) AS cell
        """

    def _guarded(self, guard: str) -> str:
        """It takes the key, the guard's position and value, the life, and the other positions and values."""
        return f"""
            WITH guard AS ({guard} RETURNING key, stamp, expires), others AS (
                {self._insert} SELECT key, position, value, stamp, expires
                FROM guard, unnest($5::{self._position}[], $6::bytea[]) AS sent (position, value) {_REPLACE}
            ) SELECT FROM guard
        """

"""The store on Cassandra. Statements are the cost, so each packs many rows, and concurrent calls share one."""

import random
import re
from collections.abc import (
    AsyncIterator,
    Callable,
    Collection,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import suppress
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from feedloom.runtime.batching import Batcher
from feedloom.runtime.concurrency import bounded_map
from feedloom.schemas.errors import Unreadable
from feedloom.schemas.tables import K, P, Table
from feedloom.storage.cassandra.routing import STATEMENTS_IN_FLIGHT, Routing, route_of
from feedloom.storage.cassandra.schema import CassandraSchema
from feedloom.storage.cassandra.session import CassandraSession, Row
from feedloom.storage.cassandra.writing import Writer
from feedloom.storage.store import Cell, Write, slice_conditions

_Query = tuple[Table[Any, Any], str, Row]
"""A table, and the clauses and values that follow its keys."""

_MOST_SHARED_KEYS = 32
# A fan-out reads a row for each that it writes, so rows become cells without any Python code.
_KEY, _CELL = itemgetter(0), itemgetter(1, 2, 3)
_new_cell: Callable[[Row], Cell[Any]] = partial(tuple.__new__, Cell)
_SCAN_ROWS = 500
_LOWEST_TOKEN, _HIGHEST_TOKEN = -(2**63), 2**63 - 1


class CassandraStore:
    def __init__(
        self, session: CassandraSession, keyspace: str, replication: int | None = None, keys_per_statement: int = 100
    ) -> None:
        self._session = session
        self.schema = CassandraSchema(session, keyspace, replication)
        self._routing = Routing(session, self.schema, keys_per_statement)
        self._writer = Writer(session, self.schema, self._routing)
        self._shared = Batcher[_Query, Any, dict[Any, list[Cell[Any]]]](self._select_all)
        self.has_table, self.create_tables = self.schema.has_table, self.schema.create_tables
        self.boot_id, self.drop = self.schema.boot_id, self.schema.drop
        self.identity, self.server_micros = self.schema.identity, session.server_micros

    async def fit_batches_to_server(self) -> None:
        """Larger batches are cheaper, so use all that the server takes without a warning."""
        if kib := re.fullmatch("([0-9]+)KiB", await self._session.setting("batch_size_warn_threshold") or ""):
            self._writer.fit_batches_to(int(kib[1]))

    async def write(self, table: Table[K, P], writes: Iterable[Write[K, P]], ttl_seconds: int = 0) -> None:
        await self._writer.write(table, writes, ttl_seconds)

    async def get(
        self, table: Table[K, P], keys: Collection[K], positions: Collection[P] | None = None
    ) -> dict[K, list[Cell[P]]]:
        if positions is None:
            return await self._select(table, keys, "", ())
        return await self._select(table, keys, f'AND "{table.position_name}" IN ?', (tuple(positions),))

    async def slice(
        self, table: Table[K, P], keys: Collection[K], limit: int, after: P | None = None, until: P | None = None
    ) -> dict[K, list[Cell[P]]]:
        return await self._slice(table, keys, limit, slice_conditions(table.descending, after, until), "")

    async def slice_reversed(
        self, table: Table[K, P], keys: Collection[K], limit: int, after: P | None = None
    ) -> dict[K, list[Cell[P]]]:
        order = f'ORDER BY "{table.position_name}" {"ASC" if table.descending else "DESC"} '
        return await self._slice(table, keys, limit, slice_conditions(not table.descending, after, None), order)

    async def compare_and_set(
        self,
        table: Table[K, P],
        key: K,
        position: P,
        expected: bytes | None,
        cells: Mapping[P, bytes],
        ttl_seconds: int = 0,
    ) -> bool:
        update = (
            f"UPDATE {self.schema.name_of(table)} USING TTL {ttl_seconds:d} SET value = ? "
            f'WHERE "{table.key_name}" = ? AND "{table.position_name}" = ?'
        )
        guard = (f"{update} IF value = ?", (cells[position], key, position, expected))
        others: list[tuple[str, Row]] = [
            (update, (value, key, other)) for other, value in cells.items() if other != position
        ]
        applied: bool = (await self._session.execute_batch([guard, *others], len(cells)))[0][0]
        return applied

    async def scan(self, table: Table[K, P]) -> AsyncIterator[tuple[K, Cell[P]]]:
        select, key_name = self._select_from(table), f'"{table.key_name}"'
        rows = await self._session.execute(f"{select} LIMIT {_SCAN_ROWS}")
        while rows:
            for key, position, value, stamp in rows:
                yield key, Cell(position, value, stamp)
            rest_of_partition = f'{key_name} = ? AND "{table.position_name}" {"<" if table.descending else ">"} ?'
            rows = await self._session.execute(
                f"{select} WHERE {rest_of_partition} LIMIT {_SCAN_ROWS}", (key, position)
            ) or await self._session.execute(f"{select} WHERE token({key_name}) > token(?) LIMIT {_SCAN_ROWS}", (key,))

    async def sample(self, table: Table[K, P], count: int) -> list[K]:
        """Tokens are hashes, so any run of keys around the ring is a fair sample."""
        token = f'token("{table.key_name}")'
        select = f'SELECT DISTINCT "{table.key_name}", {token} FROM {self.schema.name_of(table)}'
        page = f"{select} WHERE {token} > ? AND {token} <= ? LIMIT ?"
        start = random.randrange(_LOWEST_TOKEN + 1, _HIGHEST_TOKEN)
        keys: list[K] = []
        for after, until in ((start, _HIGHEST_TOKEN), (_LOWEST_TOKEN, start)):
            while (wanted := min(_SCAN_ROWS, count - len(keys))) and (
                rows := await self._session.execute(page, (after, until, wanted))
            ):
                keys += [key for key, _ in rows]
                after = rows[-1][1]
        return keys

    async def history_id(self) -> int:
        return 0  # Kafka stays ahead of a restored keyspace, which is noticed by that

    async def _slice(
        self, table: Table[K, P], keys: Collection[K], limit: int, ends: Mapping[str, object], order: str
    ) -> dict[K, list[Cell[P]]]:
        clauses = "".join(f'AND "{table.position_name}" {operator} ? ' for operator in ends)
        return await self._select(table, keys, f"{clauses}{order}PER PARTITION LIMIT ?", (*ends.values(), limit))

    async def _select(
        self, table: Table[K, P], keys: Collection[K], clauses: str, values: Row
    ) -> dict[K, list[Cell[P]]]:
        query = (table, clauses, values)
        if 0 < len(keys) <= _MOST_SHARED_KEYS:
            with suppress(Unreadable):  # which may be for another caller's key
                found = await self._shared.add(query, keys)
                return {key: found[key] for key in keys if key in found}
        return await self._select_all(query, keys)

    async def _select_all(self, query: _Query, keys: Collection[Any]) -> dict[Any, list[Cell[Any]]]:
        table, clauses, values = query
        cql = f'{self._select_from(table)} WHERE "{table.key_name}" IN ? {clauses}'
        found: dict[Any, list[Cell[Any]]] = {}

        async def select(some: Sequence[Any]) -> None:
            rows = await self._session.execute(cql, (some, *values), rows=len(some), route=route_of(some[0]))
            for key, own in groupby(rows, _KEY):
                found.setdefault(key, []).extend(map(_new_cell, map(_CELL, own)))

        if keys:
            await bounded_map(
                select, [some for _, some in self._routing.splitter(table)([*{*keys}])], STATEMENTS_IN_FLIGHT
            )
        return found

    def _select_from(self, table: Table[Any, Any]) -> str:
        columns = f'"{table.key_name}", "{table.position_name}", value, WRITETIME(value)'
        return f"SELECT {columns} FROM {self.schema.name_of(table)}"

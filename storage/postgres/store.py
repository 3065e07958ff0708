"""The store on PostgreSQL, with Cassandra's rules for stamps, ties and expiry. Concurrent calls share a statement."""

import heapq
import random
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from feedloom.runtime.batching import Batcher
from feedloom.runtime.concurrency import bounded_map, chunks, weighed_chunks
from feedloom.schemas.tables import K, P, Table
from feedloom.storage.postgres.database import Database, Row
from feedloom.storage.postgres.schema import PostgresSchema
from feedloom.storage.postgres.statements import NOW_MICROS, Statements
from feedloom.storage.store import Cell, Write, slice_conditions

_Query = tuple[Table[Any, Any], bool, int | None, tuple[str, ...], tuple[Any, ...]]
"""A table, whether to descend, a limit for each key, and the comparisons of the positions with their values."""
_Target = tuple[Table[Any, Any], int]
"""A table, and the life of the cells."""

_ROWS_PER_WRITE = 4_000
_ROW_BYTES = 1_000  # a larger value counts as several rows
_KEYS_PER_READ = 500
_MOST_SHARED = 64
_STATEMENTS_IN_FLIGHT = 2
_SCAN_ROWS = 500
_SAMPLED_KEYS = 5_000
_LOWEST_KEY = {str: b"", int: -(2**63)}
_FIELDS = itemgetter(1, 2, 3)
_new_cell: Callable[[tuple[Any, ...]], Cell[Any]] = partial(tuple.__new__, Cell)


class PostgresStore:
    def __init__(self, database: Database, schema: str) -> None:
        self._database, self.schema = database, PostgresSchema(database, schema)
        self._sql = cache(partial(Statements, schema))
        self._shared_reads = Batcher[_Query, Any, dict[Any, list[Cell[Any]]]](self._select_all)
        self._shared_writes = Batcher[_Target, Write[Any, Any], None](self._write_all)
        self.has_table, self.create_tables = self.schema.has_table, self.schema.create_tables
        self.history_id, self.drop = self.schema.history_id, self.schema.drop

    async def write(self, table: Table[K, P], writes: Iterable[Write[K, P]], ttl_seconds: int = 0) -> None:
        if (rows := sum(map(_weight, writes := list(writes)))) > _MOST_SHARED:
            await self._write_all((table, ttl_seconds), writes)
        elif rows:
            await self._shared_writes.add((table, ttl_seconds), writes)

    async def get(
        self, table: Table[K, P], keys: Collection[K], positions: Collection[P] | None = None
    ) -> dict[K, list[Cell[P]]]:
        if positions is None:
            return await self._select((table, table.descending, None, (), ()), keys)
        return await self._select((table, table.descending, None, ("=",), (tuple(map(_stored, positions)),)), keys)

    async def slice(
        self, table: Table[K, P], keys: Collection[K], limit: int, after: P | None = None, until: P | None = None
    ) -> dict[K, list[Cell[P]]]:
        return await self._select(_slice_query(table, table.descending, limit, after, until), keys)

    async def slice_reversed(
        self, table: Table[K, P], keys: Collection[K], limit: int, after: P | None = None
    ) -> dict[K, list[Cell[P]]]:
        return await self._select(_slice_query(table, not table.descending, limit, after, None), keys)

    async def compare_and_set(
        self,
        table: Table[K, P],
        key: K,
        position: P,
        expected: bytes | None,
        cells: Mapping[P, bytes],
        ttl_seconds: int = 0,
    ) -> bool:
        others: dict[object, bytes] = {_stored(other): value for other, value in cells.items() if other != position}
        values = (_stored(key), _stored(position), cells[position], ttl_seconds, [*others], [*others.values()])
        if expected is None:
            return bool(await self._database.fetch(self._sql(table).set_if_absent, *values))
        return bool(await self._database.fetch(self._sql(table).set_if_equal, *values, expected))

    async def scan(self, table: Table[K, P]) -> AsyncIterator[tuple[K, Cell[P]]]:
        rows = await self._database.fetch(self._sql(table).scan_first, _SCAN_ROWS)
        while rows:
            for key, position, value, stamp, is_live in rows:
                if is_live:
                    yield _loaded(key), Cell(_loaded(position), value, stamp)
            rows = await self._database.fetch(self._sql(table).scan_next, _SCAN_ROWS, key, position)

    async def sample(self, table: Table[K, P], count: int) -> list[K]:
        """It walks all the keys, since a sample of rows would favour the keys that have many."""
        drawn: list[tuple[float, Any]] = []
        start: Any = _LOWEST_KEY[table.key_type]
        while start is not None:
            keys = [key for (key,) in await self._database.fetch(self._sql(table).keys_from, start, _SAMPLED_KEYS + 1)]
            start = keys.pop() if len(keys) > _SAMPLED_KEYS else None
            drawn = heapq.nsmallest(count, chain(drawn, ((random.random(), key) for key in keys)))
        return [_loaded(key) for _, key in drawn]

    async def boot_id(self) -> str | None:
        return ""  # inboxes share one write-ahead log with the claims about them

    async def server_micros(self) -> int | None:
        return int((await self._database.fetch(f"SELECT {NOW_MICROS}"))[0][0])

    async def identity(self) -> str:
        return ""  # a backup brings its own log, so it is never behind

    async def _write_all(self, target: _Target, writes: Iterable[Write[Any, Any]]) -> None:
        table, ttl_seconds = target

        async def send(some: list[Write[Any, Any]]) -> None:
            keys, positions, values, stamps = columns = list[Any](), list[Any](), list[bytes](), list[int]()
            for own_keys, position, value, stamp in some:
                keys += map(str.encode, own_keys) if table.key_type is str else own_keys
                positions += [_stored(position)] * len(own_keys)
                values += [value] * len(own_keys)
                stamps += [stamp] * len(own_keys)
            await self._database.fetch(self._sql(table).write, *columns, ttl_seconds)

        statements = weighed_chunks(_split(writes), _ROWS_PER_WRITE, _weight, _ROWS_PER_WRITE)
        await bounded_map(send, statements, _STATEMENTS_IN_FLIGHT)

    async def _select(self, query: _Query, keys: Collection[K]) -> dict[K, list[Cell[Any]]]:
        if not 0 < len(keys) <= _MOST_SHARED:
            return await self._select_all(query, keys)
        found = await self._shared_reads.add(query, keys)
        return {key: found[key] for key in keys if key in found}

    async def _select_all(self, query: _Query, keys: Collection[Any]) -> dict[Any, list[Cell[Any]]]:
        table, descending, limit, operators, values = query
        sql, found = self._sql(table).select(operators, descending), {}
        fields_of = _FIELDS if table.position_type is int else _fields_with_text

        async def select(some: list[Any]) -> None:
            for key, rows in groupby(await self._database.fetch(sql, some, limit, *values), itemgetter(0)):
                found[_loaded(key)] = list(map(_new_cell, map(fields_of, rows)))

        if keys:
            await bounded_map(select, chunks(map(_stored, {*keys}), _KEYS_PER_READ), _STATEMENTS_IN_FLIGHT)
        return found


def _weight(write: Write[Any, Any]) -> int:
    return len(write.keys) * (1 + len(write.value) // _ROW_BYTES)


def _split(writes: Iterable[Write[Any, Any]]) -> Iterator[Write[Any, Any]]:
    for write in writes:
        if len(write.keys) <= _ROWS_PER_WRITE:
            yield write
        else:
            yield from (write._replace(keys=keys) for keys in chunks(write.keys, _ROWS_PER_WRITE))


def _fields_with_text(row: Row) -> tuple[str, bytes, int]:
    return row[1].decode(), row[2], row[3]


def _stored(name: object) -> object:
    return name.encode() if isinstance(name, str) else name


def _loaded(name: bytes | int) -> Any:
    return name.decode() if isinstance(name, bytes) else name


def _slice_query(table: Table[Any, Any], descending: bool, limit: int, after: object, until: object) -> _Query:
    ends = slice_conditions(descending, after, until)
    return table, descending, limit, tuple(ends), tuple(map(_stored, ends.values()))

"""Packs writes into few statements, also those of concurrent callers and to different tables."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from feedloom.runtime.batching import Batcher
from feedloom.runtime.concurrency import bounded_map
from feedloom.schemas.tables import K, P, Table
from feedloom.storage.cassandra.routing import STATEMENTS_IN_FLIGHT, Routing, route_of
from feedloom.storage.cassandra.schema import CassandraSchema
from feedloom.storage.cassandra.session import CassandraSession, Row
from feedloom.storage.store import Write

_WARNING_KIB = 5  # by default the server logs a warning for a larger batch
_MOST_BATCH_BYTES = 40_000  # and refuses one over 50 KiB
_ROW_OVERHEAD_BYTES = 75
_MOST_SHARED_UPDATES = 8


class _Update(NamedTuple):
    cql: str
    values: Row
    rows: int
    size: int
    route: bytes
    replicas: Hashable


class Writer:
    def __init__(self, session: CassandraSession, schema: CassandraSchema, routing: Routing) -> None:
        self._session, self._schema, self._routing = session, schema, routing
        self._shared = Batcher[str, _Update, None](self._send_all)
        self.fit_batches_to(_WARNING_KIB)

    def fit_batches_to(self, warning_kib: int) -> None:
        self._batch_bytes = min(warning_kib * 900, _MOST_BATCH_BYTES)

    async def write(self, table: Table[K, P], writes: Iterable[Write[K, P]], ttl_seconds: int) -> None:
        keyspace, updates = self._schema.keyspace_of(table), self._updates(table, writes, ttl_seconds)
        if len(first := list(islice(updates, _MOST_SHARED_UPDATES + 1))) > _MOST_SHARED_UPDATES:
            await self._send_all(keyspace, chain(first, updates))
        elif first:
            await self._shared.add(keyspace, first)

    def _updates(self, table: Table[K, P], writes: Iterable[Write[K, P]], ttl: int) -> Iterator[_Update]:
        update = (
            f"UPDATE {self._schema.name_of(table)} USING TIMESTAMP ? AND TTL ? SET value = ? "
            f'WHERE "{table.position_name}" = ? AND "{table.key_name}"'
        )
        of_one, of_many = f"{update} = ?", f"{update} IN ?"
        split = self._routing.splitter(table)
        for keys, position, value, stamp in writes:
            size = len(value) + len(route_of(position)) + _ROW_OVERHEAD_BYTES  # the server counts it for each key
            for replicas, some in split(keys):
                cql, named = (of_one, some[0]) if len(some) == 1 else (of_many, some)
                values = (stamp, ttl, value, position, named)
                yield _Update(cql, values, len(some), size * len(some), route_of(some[0]), replicas)

    async def _send_all(self, keyspace: str, updates: Iterable[_Update]) -> None:
        async def send(batch: list[_Update]) -> None:
            first, rows = batch[0], sum(update.rows for update in batch)
            if len(batch) == 1:
                await self._session.execute(first.cql, first.values, rows=rows, route=first.route)
            else:
                await self._session.execute_batch([update[:2] for update in batch], rows, (keyspace, first.route))

        await bounded_map(send, self._packed(updates), STATEMENTS_IN_FLIGHT)

    def _packed(self, updates: Iterable[_Update]) -> Iterator[list[_Update]]:
        batches: dict[Hashable, list[_Update]] = defaultdict(list)
        totals: dict[Hashable, tuple[int, int]] = {}
        for update in updates:
            rows, size = totals.get(update.replicas, (0, 0))
            if rows and (rows + update.rows > self._routing.most_keys or size + update.size > self._batch_bytes):
                yield batches.pop(update.replicas)
                rows = size = 0
            batches[update.replicas].append(update)
            totals[update.replicas] = rows + update.rows, size + update.size
        yield from batches.values()

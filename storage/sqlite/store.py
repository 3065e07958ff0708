"""The store on SQLite, with Cassandra's rules for stamps, ties and expiry."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from typing import Any

from feedloom.runtime.concurrency import chunks
from feedloom.schemas.tables import ALL_TABLES, K, P, Table
from feedloom.schemas.times import SECOND, Clock, system_clock
from feedloom.storage.facts.registers import FINAL
from feedloom.storage.sqlite.file import Connection, SqliteFile
from feedloom.storage.store import Cell, Write, slice_conditions

_NEVER = 2**63 - 1
_SQL_TYPES = {str: "TEXT", int: "INTEGER"}
_ROWS_PER_TRANSACTION = 5_000
_KEYS_PER_TURN = 200
_SCAN_ROWS = 500


class SqliteStore:
    def __init__(self, file: SqliteFile, clock: Clock = system_clock) -> None:
        self._file, self._clock = file, clock

    async def write(self, table: Table[K, P], writes: Iterable[Write[K, P]], ttl_seconds: int = 0) -> None:
        expires = _expiry(self._clock(), ttl_seconds)
        rows = ((key, position, value, stamp, expires) for keys, position, value, stamp in writes for key in keys)
        for chunk in chunks(rows, _ROWS_PER_TRANSACTION):
            await self._upsert(table, chunk)
            if table.has_text and any(stamp == FINAL for *_, stamp, _ in chunk):
                await self._file.forget_old_pages()

    async def get(
        self, table: Table[K, P], keys: Collection[K], positions: Collection[P] | None = None
    ) -> dict[K, list[Cell[P]]]:
        if positions is None:
            return await self._select(table, keys, "", [], -1, table.descending)
        among = f"AND position IN ({','.join('?' * len(positions))})"
        return await self._select(table, keys, among, list(positions), -1, table.descending)

    async def slice(
        self, table: Table[K, P], keys: Collection[K], limit: int, after: P | None = None, until: P | None = None
    ) -> dict[K, list[Cell[P]]]:
        return await self._slice(table, keys, limit, after, until, table.descending)

    async def slice_reversed(
        self, table: Table[K, P], keys: Collection[K], limit: int, after: P | None = None
    ) -> dict[K, list[Cell[P]]]:
        return await self._slice(table, keys, limit, after, None, not table.descending)

    async def compare_and_set(
        self,
        table: Table[K, P],
        key: K,
        position: P,
        expected: bytes | None,
        cells: Mapping[P, bytes],
        ttl_seconds: int = 0,
    ) -> bool:
        now = self._clock()
        rows = [(key, each, value, now, _expiry(now, ttl_seconds)) for each, value in cells.items()]

        def attempt(db: Connection) -> bool:
            sql = f'SELECT value FROM "{table.name}" WHERE key = ? AND position = ? AND expires > ?'
            if (db.execute(sql, (key, position, now)).fetchone() or [None])[0] != expected:
                return False
            db.executemany(f'REPLACE INTO "{table.name}" VALUES (?, ?, ?, ?, ?)', rows)
            if ttl_seconds:
                _sweep(db, table, now, len(rows))
            return True

        return await self._file.transact(attempt)

    async def scan(self, table: Table[K, P]) -> AsyncIterator[tuple[K, Cell[P]]]:
        select = f'SELECT key, position, value, stamp FROM "{table.name}" WHERE expires > ?'
        order = f"ORDER BY key, position LIMIT {_SCAN_ROWS}"
        rows = self._file.query(f"{select} {order}", [self._clock()])
        while rows:
            for key, position, value, stamp in rows:
                yield key, Cell(position, value, stamp)
            await asyncio.sleep(0)
            rows = self._file.query(f"{select} AND (key, position) > (?, ?) {order}", [self._clock(), key, position])

    async def sample(self, table: Table[K, P], count: int) -> list[K]:
        keys = f'SELECT DISTINCT key FROM "{table.name}" WHERE +expires > ?'
        return [key for (key,) in self._file.query(f"{keys} ORDER BY random() LIMIT ?", [self._clock(), count])]

    async def boot_id(self) -> str | None:
        return ""  # inboxes share one write-ahead log with the claims about them

    async def history_id(self) -> int:
        return 0

    async def server_micros(self) -> int | None:
        return None

    async def identity(self) -> str:
        return ""  # a copy of the file brings its own log, so it is never behind

    async def has_table(self, table: Table[Any, Any]) -> bool:
        return bool(self._file.query("SELECT 1 FROM sqlite_master WHERE name = ?", [table.name]))

    async def create_tables(self, tables: Iterable[Table[Any, Any]]) -> None:
        def create(db: Connection) -> None:
            for table in tables:
                db.execute(
                    f'CREATE TABLE IF NOT EXISTS "{table.name}" (key {_SQL_TYPES[table.key_type]}, '
                    f"position {_SQL_TYPES[table.position_type]}, value BLOB, stamp INTEGER, expires INTEGER, "
                    "PRIMARY KEY (key, position)) WITHOUT ROWID"
                )
                if table.derived:
                    db.execute(f'CREATE INDEX IF NOT EXISTS "{table.name}_expiry" ON "{table.name}" (expires)')
                elif table.expiring:
                    db.execute(
                        f'CREATE INDEX IF NOT EXISTS "{table.name}_expiry" ON "{table.name}" (expires) '
                        f"WHERE expires < {_NEVER}"
                    )

        await self._file.transact(create, synced=True)

    async def drop(self) -> None:
        await self._file.transact(lambda db: [db.execute(f'DROP TABLE IF EXISTS "{t.name}"') for t in ALL_TABLES])

    async def _upsert(self, table: Table[Any, Any], rows: list[Any]) -> None:
        now = self._clock()

        def upsert(db: Connection) -> None:
            db.executemany(
                f'INSERT INTO "{table.name}" VALUES (?, ?, ?, ?, ?) ON CONFLICT (key, position) DO UPDATE '
                "SET value = excluded.value, stamp = excluded.stamp, expires = excluded.expires "
                "WHERE (excluded.stamp, excluded.value, excluded.expires) > (stamp, value, expires)",
                rows,
            )
            if table.derived or (table.expiring and rows[0][-1] < _NEVER):
                _sweep(db, table, now, len(rows))

        await self._file.transact(upsert)

    async def _slice(
        self, table: Table[K, P], keys: Collection[K], limit: int, after: P | None, until: P | None, descending: bool
    ) -> dict[K, list[Cell[P]]]:
        ends: dict[str, object] = slice_conditions(descending, after, until)
        clauses = " ".join(f"AND position {operator} ?" for operator in ends)
        return await self._select(table, keys, clauses, [*ends.values()], limit, descending)

    async def _select(
        self, table: Table[K, P], keys: Collection[K], clauses: str, values: list[Any], limit: int, descending: bool
    ) -> dict[K, list[Cell[P]]]:
        sql = (
            f'SELECT position, value, stamp FROM "{table.name}" WHERE key = ? AND +expires > ? {clauses} '
            f"ORDER BY position {'DESC' if descending else 'ASC'} LIMIT ?"
        )
        found: dict[K, list[Cell[P]]] = {}
        for chunk in chunks(keys, _KEYS_PER_TURN):
            await asyncio.sleep(0)  # reads run on the event loop, so give others a turn
            now = self._clock()
            for key in chunk:
                if rows := self._file.query(sql, [key, now, *values, limit]):
                    found[key] = [Cell(*row) for row in rows]
        return found


def _expiry(now: int, ttl_seconds: int) -> int:
    return now + ttl_seconds * SECOND if ttl_seconds else _NEVER


def _sweep(db: Connection, table: Table[Any, Any], now: int, added: int) -> None:
    """Each write frees up to twice what it adds, so expired rows never pile up."""
    expired = f'SELECT key, position FROM "{table.name}" WHERE expires <= ? AND expires < {_NEVER} LIMIT ?'
    db.execute(f'DELETE FROM "{table.name}" WHERE (key, position) IN ({expired})', (now, 2 * added))

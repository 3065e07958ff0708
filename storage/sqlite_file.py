"""One SQLite file in WAL mode: writes take turns on a thread, and reads never wait for them."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from feedloom.schemas.errors import SetupError, Unavailable

T = TypeVar("T")
Connection: TypeAlias = sqlite3.Connection

_BUSY_SECONDS = 30
_SCRATCH_CACHE_KIB = 16 * 1024


class SqliteFile:
    def __init__(self, reader: Connection, writer: Connection, thread: ThreadPoolExecutor) -> None:
        self._reader, self._writer, self._thread = reader, writer, thread

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        """Blocks, so in a process that serves, the query must be one bounded index lookup."""
        try:
            return self._reader.execute(sql, values).fetchall()
        except sqlite3.OperationalError as error:
            raise Unavailable(f"SQLite could not read: {error}") from error

    async def transact(self, work: Callable[[Connection], T], *, synced: bool = False) -> T:
        """Any commit survives a killed process. A `synced` one survives a power cut, as do all before it."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, work, synced)

    def _transact(self, work: Callable[[Connection], T], synced: bool) -> T:
        try:
            self._writer.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                return work(self._writer)
        except sqlite3.OperationalError as error:
            raise Unavailable(f"SQLite could not write: {error}") from error


@asynccontextmanager
async def open_sqlite(path: Path) -> AsyncIterator[SqliteFile]:
    with _connect(path) as reader, _connect(path) as writer, ThreadPoolExecutor(1, "sqlite") as thread:
        yield SqliteFile(reader, writer, thread)


@contextmanager
def _connect(path: Path) -> Iterator[Connection]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA secure_delete = ON")  # a deleted post's text must not linger in free pages
    except (sqlite3.DatabaseError, OSError) as error:
        raise SetupError(f"cannot open {path}: {error}") from None
    with closing(connection):
        yield connection


@contextmanager
def scratch_database() -> Iterator[Connection]:
    """A private database that spills to a temporary file and vanishes when closed."""
    with closing(sqlite3.connect("", check_same_thread=False)) as connection:
        try:
            connection.execute(f"PRAGMA cache_size = -{_SCRATCH_CACHE_KIB}")
            yield connection
        except sqlite3.OperationalError as error:
            raise SetupError(f"no room to sort in the temporary folder (set TMPDIR): {error}") from None

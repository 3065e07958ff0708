"""One SQLite file in WAL mode: writes take turns on a thread, and reads never wait for them."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from feedloom.schemas.errors import Damaged
from feedloom_client.errors import SetupError, Unavailable

T = TypeVar("T")
Connection: TypeAlias = sqlite3.Connection

_BUSY_SECONDS = 30
_CHECKPOINT_WAIT_MS = 200
_CHECKPOINT_PAUSE_SECONDS = 2
_SCRATCH_CACHE_KIB = 16 * 1024


class SqliteFile:
    def __init__(self, path: Path, reader: Connection, writer: Connection, thread: ThreadPoolExecutor) -> None:
        self._path, self._reader, self._writer, self._thread = path, reader, writer, thread
        self._empty_wal_at: float | None = None

    @property
    def size(self) -> int:
        return int(self.query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        """Blocks, so in a process that serves, the query must be one bounded index lookup."""
        try:
            return self._reader.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explained(error, "read") from error

    async def transact(self, work: Callable[[Connection], T], *, synced: bool = False) -> T:
        """Any commit survives a killed process. A `synced` one survives a power cut, as do all before it."""
        return await self._on_writer(partial(self._transact, work, synced))

    async def forget_old_pages(self) -> None:
        """Empties the write-ahead log, which holds earlier copies of the pages that text was erased from."""
        await self._on_writer(self._empty_wal)

    async def rewrite(self) -> None:
        """Builds the whole file anew, with nothing in it but the live rows."""
        await self._on_writer(lambda: self._writer.execute("VACUUM"))
        await self.forget_old_pages()

    async def _on_writer(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except sqlite3.DatabaseError as error:
            raise self._explained(error, "write") from error

    def _transact(self, work: Callable[[Connection], T], synced: bool) -> T:
        if self._empty_wal_at is not None and self._empty_wal_at <= time.monotonic():
            self._empty_wal()
        self._writer.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
        with self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            return work(self._writer)

    def _empty_wal(self) -> None:
        """A long reader, such as a backup, must not hold up writes. A later transaction then tries again."""
        self._writer.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MS}")
        try:
            was_busy, *_ = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            self._writer.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
        self._empty_wal_at = time.monotonic() + _CHECKPOINT_PAUSE_SECONDS if was_busy else None

    def _explained(self, error: sqlite3.DatabaseError, verb: str) -> Exception:
        if type(error) is sqlite3.DatabaseError or "no such table" in str(error):
            return Damaged(f"{self._path} is damaged ({error}). Restore a backup")
        is_passing = isinstance(error, sqlite3.OperationalError)
        return Unavailable(f"SQLite could not {verb}: {error}") if is_passing else error


@asynccontextmanager
async def open_sqlite(path: Path) -> AsyncIterator[SqliteFile]:
    with _connect(path) as reader, _connect(path) as writer, ThreadPoolExecutor(1, "sqlite") as thread:
        yield SqliteFile(path, reader, writer, thread)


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

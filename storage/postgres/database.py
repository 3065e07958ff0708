"""Connections to PostgreSQL, and its failures in Feedloom's words.

Each call is one statement and one transaction, so a client that freezes holds no lock on a row.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, urlsplit

import asyncpg
from asyncpg.connect_utils import SessionAttribute

from feedloom.schemas.errors import NoSuchTable, Refused
from feedloom_client.errors import FeedloomError, SetupError, Unavailable

Row: TypeAlias = Any
_Connection: TypeAlias = Any

OLDEST_VERSION = 14
_ENCODINGS = ("UTF8", "LATIN1", "SQL_ASCII")  # in the others, some stored text cannot be read as UTF-8
_FILE_OPTIONS = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_CONNECT_SECONDS = 4
_STATEMENT_SECONDS = 10
_SILENT_SESSION_SECONDS = 10
# The statements are written for their indexes, and a plan made while a table was small must not outlive that.
_SETTINGS = f"""
    SET default_transaction_isolation = 'read committed'; SET statement_timeout = '{_STATEMENT_SECONDS}s';
    SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off; SET plan_cache_mode = force_generic_plan;
    SET max_parallel_workers_per_gather = 0;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
# The beginnings of SQLSTATE codes.
_REFUSALS = ("28", "3D", "42501")
_MISSING = ("3F", "42P01")
_BUGS = ("21", "22", "23", "42")


class Database:
    def __init__(self, take: Callable[[], AbstractAsyncContextManager[_Connection]], connector: "Connector") -> None:
        self._take, self._connector = take, connector

    async def fetch(self, sql: str, *values: object) -> list[Row]:
        rows: list[Row] = await self._run(lambda connection: connection.fetch(sql, *values))
        return rows

    async def run_script(self, *statements: str) -> None:
        """All or none of them."""
        await self._run(lambda connection: connection.execute(";\n".join(statements)))

    @asynccontextmanager
    async def session(self) -> AsyncIterator["Database"]:
        """One connection that is never replaced. The server ends it after 10 s of silence, and frees its locks."""
        connection, turn = await self._connector.connect(), asyncio.Lock()

        @asynccontextmanager
        async def take() -> AsyncIterator[_Connection]:
            async with turn:
                yield connection

        try:
            session = Database(take, self._connector)
            await session.run_script(f"SET idle_session_timeout = '{_SILENT_SESSION_SECONDS}s'")
            yield session
        finally:
            connection.terminate()

    async def _run(self, call: Callable[[_Connection], Any]) -> Any:
        try:
            async with asyncio.timeout(_STATEMENT_SECONDS), self._take() as connection:
                try:
                    return await call(connection)
                except (asyncio.CancelledError, asyncpg.ReadOnlySQLTransactionError):
                    with suppress(asyncpg.InterfaceError):  # it may have ended already
                        connection.terminate()  # a polite cancellation would wait for a server that may be frozen
                    raise
        except _FAILURES as error:
            if _code(error).startswith(_BUGS) and not _code(error).startswith(_REFUSALS + _MISSING):
                raise
            raise _explained(error) from error


class Connector:
    """Finds the primary among the URL's hosts."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            raise _bad_url() from None
        for option, name in parse_qsl(parts.query):
            if option in _FILE_OPTIONS and not Path(name).is_file():
                raise SetupError(f"FEEDLOOM_POSTGRES: {option} must name a file, and there is no {name}")
        login, at, hosts = parts.netloc.rpartition("@")
        # One at a time, since asyncpg would spend all its time on a first host that is silent.
        self._urls = [url.replace(parts.netloc, login + at + host, 1) for host in hosts.split(",")]
        self._last_good = self._urls[0]

    async def connect(self, *_: object, **__: object) -> _Connection:
        failures = []
        for url in sorted(self._urls, key=self._last_good.__ne__):
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    connection = await self._open(url)
            except ValueError:
                raise _bad_url() from None
            except (asyncpg.UndefinedObjectError, asyncpg.InvalidParameterValueError) as error:
                raise SetupError(f"FEEDLOOM_POSTGRES: {error}. Take that option out of the URL") from None
            except _FAILURES as error:
                failures.append(_explained(error))
            else:
                self._last_good = url
                return connection
        raise min(failures, key=lambda failure: not isinstance(failure, Refused))

    async def _open(self, url: str) -> _Connection:
        connection = await asyncpg.connect(
            url, target_session_attrs=SessionAttribute.primary, server_settings={"application_name": "feedloom"}
        )
        try:
            if (version := connection.get_server_version().major) < OLDEST_VERSION:
                raise SetupError(f"PostgreSQL is version {version}, and Feedloom needs {OLDEST_VERSION} or later")
            if (encoding := connection.get_settings().server_encoding) not in _ENCODINGS:
                raise SetupError(f"the database's encoding is {encoding}, and Feedloom needs UTF8")
            await connection.execute(_SETTINGS)
        except BaseException:
            connection.terminate()
            raise
        return connection


def _bad_url() -> SetupError:
    """The parser's own words may quote part of a password."""
    return SetupError("FEEDLOOM_POSTGRES: not a valid URL. Check its port and options, and percent-encode its password")


def _code(error: Exception) -> str:
    return str(getattr(error, "sqlstate", ""))


def _explained(error: Exception) -> FeedloomError:
    code = _code(error)
    if code.startswith(_REFUSALS) or isinstance(error, ssl.SSLCertVerificationError):
        return Refused(f"PostgreSQL refused the connection or the statement: {error}")
    if code.startswith(_MISSING):
        return NoSuchTable(f"PostgreSQL: {error}")
    if isinstance(error, asyncpg.TargetServerAttributeNotMatched):
        return Unavailable("PostgreSQL is a standby, and Feedloom needs the primary")
    return Unavailable(f"PostgreSQL did not answer: {str(error) or 'it timed out'}")


@asynccontextmanager
async def connect_postgres(url: str, most_connections: int) -> AsyncIterator[Database]:
    async def keep_settings(_: _Connection) -> None:
        """asyncpg's own reset costs a round trip after each statement."""

    connector = Connector(url)
    pool = await asyncpg.create_pool(
        min_size=0, max_size=most_connections, max_queries=2**62, connect=connector.connect, reset=keep_settings
    )
    try:
        yield Database(pool.acquire, connector)
    finally:
        pool.terminate()

"""The Cassandra driver behind an awaitable face, with its failures turned into Feedloom's."""

import asyncio
import logging
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any

import cassandra
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.connection import ConnectionBusy, ConnectionException, DefaultEndPoint
from cassandra.policies import DCAwareRoundRobinPolicy, ExponentialReconnectionPolicy, TokenAwarePolicy
from cassandra.protocol import IsBootstrappingErrorMessage, OverloadedErrorMessage, ServerError
from cassandra.query import BatchStatement, BatchType, BoundStatement, tuple_factory

from feedloom.runtime.tls import tls_context, wants_another_certificate
from feedloom.schemas.errors import NoSuchTable, Refused, Unreadable
from feedloom.schemas.settings import Settings
from feedloom.storage.cassandra.row_limiter import RowLimiter
from feedloom_client.errors import SetupError, Unavailable

Row = tuple[Any, ...]

_REQUEST_SECONDS = 12  # over the server's own time limits, whose errors say more
_SCHEMA_SECONDS = 60
_TIMED_OUT = object()
# `now()` never goes back, so it would stay ahead after the server's clock was put right.
_TIME = "SELECT toUnixTimestamp(currentTimestamp()) FROM system.local"
_NO_SUCH_TABLE = re.compile(
    r"(?i)(keyspace|table) \S+ does(n't| not) exist|unconfigured table|unknown (keyspace|table)"
)
_OVERLOADS = (cassandra.Timeout, cassandra.OperationTimedOut, OverloadedErrorMessage, ConnectionBusy)
_OUTAGES = (
    *_OVERLOADS,
    *(NoHostAvailable, ConnectionException, cassandra.RequestExecutionException, cassandra.UnresolvableContactPoints),
    *(IsBootstrappingErrorMessage, ServerError),
)

# The server warns about each batch over ten partitions. Ours are unlogged, small and bound for one replica.
logging.getLogger("cassandra.protocol").addFilter(lambda record: "Unlogged batch covering" not in record.getMessage())


class _RoutedStatement(BoundStatement):  # type: ignore[misc]
    """The driver finds no routing key in an `IN`, and its own property cannot be set."""

    routing_key: bytes | None = None


class CassandraSession:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._metadata = session.cluster.metadata
        self._prepared: dict[str, Any] = {}
        self._preparing = asyncio.Lock()
        self._limiter = RowLimiter()

    @property
    def data_centres(self) -> list[str]:
        """The data centre of each known node."""
        return [host.datacenter for host in self._metadata.all_hosts()]

    @property
    def has_many_nodes(self) -> bool:
        return len(self._metadata.all_hosts()) > 1

    @property
    def nodes_down(self) -> list[str]:
        return [str(host.endpoint) for host in self._metadata.all_hosts() if host.is_up is False]

    def replicas(self, keyspace: str, routing_key: bytes) -> Hashable:
        return frozenset(self._metadata.get_replicas(keyspace, routing_key))

    async def setting(self, name: str) -> str | None:
        """None where the server does not tell, as a managed service may not."""
        with suppress(cassandra.RequestValidationException, Refused, NoSuchTable):
            for (value,) in await self.execute("SELECT value FROM system_views.settings WHERE name = ?", (name,)):
                return str(value)
        return None

    async def server_micros(self) -> int:
        [(milliseconds,)] = await self.execute(_TIME, rows=0)
        return int(milliseconds) * 1000

    def node_clocks(self) -> dict[str, Callable[[], Awaitable[float]]]:
        """For each node that is up, a call that reads its Unix time."""

        async def unix_time(host: Any) -> float:
            with _translated_errors():
                [(milliseconds,)] = await asyncio.to_thread(self._session.execute, _TIME, host=host)
            return float(milliseconds / 1000)

        return {str(host.endpoint): partial(unix_time, host) for host in self._session.get_pool_state()}

    async def ask_each_node(self, cql: str, values: Row = ()) -> list[Row]:
        """For a table in `system_views`, which each node has for itself. Empty where the servers do not tell."""
        rows: list[Row] = []
        with suppress(cassandra.RequestValidationException, Refused, NoSuchTable), _translated_errors():
            statement = await self._prepare(cql)
            for host in self._session.get_pool_state():
                rows += await asyncio.to_thread(self._session.execute, statement, values, host=host)
        return rows

    async def define(self, cql: str) -> None:
        with _translated_errors():
            await asyncio.to_thread(self._session.execute, cql, timeout=_SCHEMA_SECONDS)

    async def execute(self, cql: str, values: Row = (), *, rows: int = 1, route: bytes | None = None) -> list[Row]:
        """Returns every row at once, so the query must bound itself. With no `rows` it skips the queue."""
        statement = _RoutedStatement(await self._prepare(cql)).bind(values)
        statement.routing_key = route
        return await self._send(statement, rows)

    async def execute_batch(
        self, statements: Sequence[tuple[str, Row]], rows: int, route: tuple[str, bytes] | None = None
    ) -> list[Row]:
        """`route` is a keyspace and a key."""
        batch = BatchStatement(BatchType.UNLOGGED)
        if route:
            batch.keyspace, batch.routing_key = route
        for cql, values in statements:
            batch.add(self._prepared.get(cql) or await self._prepare(cql), values)
        return await self._send(batch, rows)

    async def _prepare(self, cql: str) -> Any:
        if cql not in self._prepared:
            async with self._preparing:
                if cql not in self._prepared:
                    with _translated_errors():
                        self._prepared[cql] = await asyncio.to_thread(self._session.prepare, cql)
        return self._prepared[cql]

    async def _send(self, statement: Any, rows: int) -> list[Row]:
        with _translated_errors():
            if not rows:
                return await self._answer(statement)
            await self._limiter.acquire(rows)
            overloaded = False
            try:
                return await self._answer(statement)
            except _OVERLOADS:
                overloaded = True
                raise
            finally:
                self._limiter.release(rows, overloaded=overloaded)

    async def _answer(self, statement: Any) -> list[Row]:
        loop = asyncio.get_running_loop()
        answered: asyncio.Future[Any] = loop.create_future()

        def settle(outcome: object) -> None:
            if not answered.done():
                answered.set_result(outcome)

        def from_driver_thread(outcome: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(settle, outcome)

        # The driver's own timer would wake its thread once more, and leave each answer to the garbage collector.
        self._session.execute_async(statement, timeout=None).add_callbacks(from_driver_thread, from_driver_thread)
        timer = loop.call_later(_REQUEST_SECONDS, settle, _TIMED_OUT)
        try:
            outcome = await answered
        finally:
            timer.cancel()
        if outcome is _TIMED_OUT:
            raise cassandra.OperationTimedOut(f"no answer in {_REQUEST_SECONDS} s")
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome or []


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except cassandra.ReadFailure as error:
        raise Unreadable(f"Cassandra gave up on a read: {error}") from error
    except cassandra.Unauthorized as error:
        raise Refused(f"FEEDLOOM_CASSANDRA_USERNAME lacks a right: {error}") from error
    except cassandra.InvalidRequest as error:
        if not (missing := _NO_SUCH_TABLE.search(str(error))):
            raise
        raise NoSuchTable(
            f"Cassandra says: {missing.group()}. If it was dropped, restore a backup or run `feedloom migrate`"
        ) from error
    except _OUTAGES as error:
        raise Unavailable(f"Cassandra did not answer: {error}") from error


def _security(settings: Settings) -> dict[str, Any]:
    name, user = settings.cassandra_tls_name, settings.cassandra_username
    return {
        "ssl_context": tls_context(settings, "cassandra"),
        "ssl_options": {"server_hostname": name} if name else None,
        "auth_provider": PlainTextAuthProvider(user, settings.cassandra_password) if user else None,
    }


def _connect(cluster: Any, centre: str) -> Any:
    try:
        return cluster.connect()
    except NoHostAvailable as error:
        causes = str(error)
        if "CERTIFICATE_VERIFY_FAILED" in causes:
            raise Refused(
                "Cassandra's certificate is not trusted. "
                f"Check FEEDLOOM_CASSANDRA_CA_FILE and FEEDLOOM_CASSANDRA_TLS_NAME: {causes}"
            ) from None
        if wants_another_certificate(causes):
            raise Refused(
                f"Cassandra wants a client certificate that it trusts, in FEEDLOOM_CASSANDRA_CERT_FILE: {causes}"
            ) from None
        if "password are incorrect" in causes or "requires authentication" in causes:
            raise Refused("Cassandra wants another FEEDLOOM_CASSANDRA_USERNAME or password") from None
        known = {host.datacenter for host in cluster.metadata.all_hosts()} - {None}
        if centre and known and centre not in known:
            raise SetupError(f"FEEDLOOM_CASSANDRA_DATACENTER={centre}: Cassandra has {', '.join(known)}") from None
        raise


@asynccontextmanager
async def connect_cassandra(
    addresses: Sequence[tuple[str, int]], settings: Settings | None = None
) -> AsyncIterator[CassandraSession]:
    settings = settings or Settings()
    profile = ExecutionProfile(
        load_balancing_policy=TokenAwarePolicy(DCAwareRoundRobinPolicy(settings.cassandra_datacenter)),
        consistency_level=cassandra.ConsistencyLevel.LOCAL_QUORUM,
        serial_consistency_level=cassandra.ConsistencyLevel.LOCAL_SERIAL,
        request_timeout=_REQUEST_SECONDS,
        row_factory=tuple_factory,
    )
    cluster = Cluster(
        [DefaultEndPoint(host, port) for host, port in addresses],
        port=addresses[0][1],
        protocol_version=4,
        compression=False,
        execution_profiles={EXEC_PROFILE_DEFAULT: profile},
        sockopts=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],  # else a lone request over 4 KB waits 40 ms
        reconnection_policy=ExponentialReconnectionPolicy(0.25, 2, max_attempts=None),
        idle_heartbeat_interval=2,
        idle_heartbeat_timeout=2,
        **_security(settings),
    )
    try:
        with _translated_errors():
            session = await asyncio.to_thread(_connect, cluster, settings.cassandra_datacenter)
        session.default_fetch_size = None  # a callback would get the first page alone
        yield CassandraSession(session)
    finally:
        await asyncio.to_thread(cluster.shutdown)

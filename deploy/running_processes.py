"""Finds the processes that still run on a site whose format is about to change.

Those of format 2 do not list themselves in the store, so they are known by what they do.
"""

import asyncio
import os
from collections.abc import Collection, Iterator
from contextlib import suppress

import psutil
from filelock import FileLock, Timeout

from feedloom.schemas.settings import Settings, parse_addresses
from feedloom.schemas.tables import META
from feedloom_client.errors import SetupError

_MOST_NAMED = 20
_WATCHED_SECONDS = 2
_READS = "SELECT count FROM system_views.local_read_latency WHERE keyspace_name = ? AND table_name = ?"
_CLIENTS = "SELECT address, port, driver_name, request_count FROM system_views.clients"


async def refuse_running_processes(settings: Settings) -> None:
    found = await asyncio.to_thread(_on_file, settings) if settings.embedded else await _on_cluster(settings)
    if found:
        raise SetupError(
            "the format cannot change while the earlier release is running. Stop these, and run `feedloom migrate` "
            f"again: {'; '.join(sorted(found)[:_MOST_NAMED])}"
        )


def _on_file(settings: Settings) -> set[str]:
    path, found = str(settings.embedded_file.resolve()), set()
    for process in _other_processes():
        with suppress(psutil.Error):
            if any(file.path == path for file in process.open_files()):
                found.add(_describe(process))
    try:
        with FileLock(settings.consumer_lock, blocking=False):
            return found
    except Timeout:
        return found or {f"the process that holds {settings.consumer_lock}, perhaps in another container"}


async def _on_cluster(settings: Settings) -> set[str]:
    """Every process reads `meta` four times a second. If Cassandra does not tell of that, only workers can be seen."""
    from feedloom.storage.cassandra.session import connect_cassandra
    from feedloom.streams.kafka.admin import KafkaAdmin

    async with connect_cassandra(parse_addresses(settings.cassandra, "FEEDLOOM_CASSANDRA"), settings) as session:

        async def reads() -> int | None:
            rows = await session.ask_each_node(_READS, (settings.keyspace_name, META.name))
            return sum(count for (count,) in rows) if rows else None

        async def requests() -> dict[tuple[str, int], int]:
            rows = await session.ask_each_node(_CLIENTS)
            return {(address, port): count for address, port, driver, count in rows if "Python" in (driver or "")}

        if (count := await reads()) is None:
            return {f"a worker on {host}" for host in await asyncio.to_thread(KafkaAdmin(settings).worker_hosts)}
        before = await requests()
        for _ in range(_WATCHED_SECONDS):
            await asyncio.sleep(1)
            if count == (count := await reads()):
                return set()
        busy = {client for client, count in (await requests()).items() if count > before.get(client, count)}
        named = await asyncio.to_thread(_name_clients, busy, settings.keyspace_name)
        return named or {f"whatever reads {settings.keyspace_name}.{META.name}"}


def _name_clients(clients: Collection[tuple[str, int]], keyspace: str) -> set[str]:
    """Cassandra does not tell which keyspace a client reads. For one on this machine, its environment does."""
    names = {client: f"perhaps a client of Cassandra on {client[0]}" for client in clients}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            for client in names.keys() & {tuple(each.laddr) for each in process.net_connections("tcp")}:
                names[client] = _describe(process) if _runs_on(process, keyspace) else ""
    return set(filter(None, names.values()))


def _runs_on(process: psutil.Process, keyspace: str) -> bool:
    environment = process.environ()
    its = Settings(
        namespace=environment.get("FEEDLOOM_NAMESPACE") or Settings().namespace,
        keyspace=environment.get("FEEDLOOM_KEYSPACE", ""),
    )
    return process.pid != os.getpid() and "FEEDLOOM_CASSANDRA" in environment and its.keyspace_name == keyspace


def _other_processes() -> Iterator[psutil.Process]:
    return (process for process in psutil.process_iter() if process.pid != os.getpid())


def _describe(process: psutil.Process) -> str:
    """Only the command's name, since its flags may hold a secret."""
    words = process.cmdline()
    command = next((f"feedloom {word}" for word in words if word in ("serve", "worker")), process.name())
    return f"process {process.pid} ({command})"

"""`serve`, `worker` and `migrate`."""

import asyncio
import socket
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from feedloom import site as sites
from feedloom.api.server import listen, serve_until, url_of
from feedloom.api.services import Services
from feedloom.cli.forking import Family
from feedloom.cli.running import notes, out, run_job, run_service, settings_from_env
from feedloom.schemas.errors import SetupError
from feedloom.schemas.migrations import FORMAT_VERSION
from feedloom.schemas.settings import Settings
from feedloom.storage.progress import Progress
from feedloom.streams.backlog import measure_backlog

Port = Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")]


def serve(
    host: Annotated[str, typer.Option(help="A loopback address, unless a key or a secret is set.")] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes that share the port. One uses one core.")] = 1,
) -> None:
    """Serve the HTTP API. In the embedded mode it also applies the events."""
    settings = settings_from_env()
    with listen(host, port, has_credentials=settings.has_credentials) as listener:
        where = "on the cluster" if settings.clustered else f"embedded in {settings.data_dir}"
        announce = partial(out.print, f"Serving {url_of(listener)}, {where}")
        if workers == 1:
            run_service(lambda stop: _serve(settings, listener, stop, announce))
        else:
            Family(partial(_serve, settings), listener).run(workers, announce)


async def _serve(
    settings: Settings, listener: socket.socket, stop: asyncio.Event, on_ready: Callable[[], object]
) -> None:
    async with sites.open_site(settings) as site, site.consuming_if_embedded():
        await serve_until(stop, Services(settings, site.log, site.data), listener, on_ready)


def worker() -> None:
    """Apply the events in Kafka. Run as many as the topics have partitions."""
    settings = settings_from_env()
    if not settings.clustered:
        raise SetupError(
            "a worker needs FEEDLOOM_KAFKA and FEEDLOOM_CASSANDRA. Embedded, `feedloom serve` does its work"
        )
    run_service(lambda stop: _work(settings, stop))


async def _work(settings: Settings, stop: asyncio.Event) -> None:
    async with sites.open_site(settings) as site:
        await site.work_until(stop)


def migrate() -> None:
    """Create or upgrade the topics and tables. Safe to repeat."""
    run_job(_migrate(settings_from_env()))


async def _migrate(settings: Settings) -> None:
    async with sites.connect(settings) as (store, log):
        for migration in await sites.migrate(settings, store, log):
            out.print(f"Ran migration {migration.number}: {migration.title}")
        if expired := (await measure_backlog(Progress(store, settings.namespace), log)).expired_unread:
            notes.print(
                f"The topics no longer reach back far enough for {settings.keyspace_name}: up to {expired:,} events "
                "expired before it applied them. Fill it with `feedloom export` and `feedloom import events`"
            )
    out.print(f"The topics are in place, and {settings.keyspace_name} has format {FORMAT_VERSION}")

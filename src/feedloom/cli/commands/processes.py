"""`serve`, `worker` and `migrate`."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Annotated

import typer

from feedloom import site as sites
from feedloom.api.gauges import measure_gauges
from feedloom.api.server.serving import listen, serve_app_until, serve_until, url_of
from feedloom.api.services import Services
from feedloom.cli.forking import Family
from feedloom.cli.running import notes, out, run_job, run_service, settings_from_env
from feedloom.cli.waiting import site_once_up
from feedloom.consumers.stall_watch import StallWatch
from feedloom.deploy import migrate as migrating
from feedloom.runtime.concurrency import background, together
from feedloom.schemas.cql import keyspace_definitions, table_definition
from feedloom.schemas.settings import DEFAULT_REPLICAS, Settings
from feedloom.schemas.sql import all_definitions
from feedloom.schemas.tables import ALL_TABLES, FORMAT_VERSION
from feedloom.storage.progress.offsets import Progress
from feedloom.streams.backlog import measure_backlog
from feedloom.streams.kafka.topic_plan import plan_topics
from feedloom_client.errors import SetupError, Unavailable

_PLACES = {"cluster": "on the cluster", "postgres": "on PostgreSQL"}

Host = Annotated[str, typer.Option(help="A loopback address, unless a key or a secret is set.")]
Port = Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes that share the port. One uses one core.")] = 1,
) -> None:
    """Serve the HTTP API. In the embedded mode it also applies the events."""
    settings = settings_from_env()
    with listen(host, port, has_credentials=settings.has_credentials) as listener:
        where = _PLACES.get(settings.mode, f"embedded in {settings.data_dir}")
        where += "" if settings.has_credentials else ". No key is set, so any caller may do anything"
        announce = partial(out.print, f"Serving {url_of(listener)}, {where}")
        if workers == 1:
            run_service(lambda stop: _serve(settings, listener, stop, announce))
        else:
            Family(partial(_serve, settings), listener).run(workers, announce)


async def _serve(
    settings: Settings, listener: socket.socket, stop: asyncio.Event, on_ready: Callable[[], object]
) -> None:
    async with site_once_up(partial(sites.open_site, settings, needs_log=False), listener, stop) as site:
        if site:
            async with (
                site.consuming_if_embedded(is_server=True),
                background(site.keep_refusing_restores()),
                site.reporting("serve"),
            ):
                await serve_until(stop, Services(settings, site.log, site.data), listener, on_ready)


def worker(
    host: Host = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=0, max=65_535, help="For health checks and metrics.")] = None,
) -> None:
    """Apply the events in the log. Run as many as the topics have partitions."""
    settings = settings_from_env()
    if settings.embedded:
        raise SetupError(
            "a worker needs FEEDLOOM_POSTGRES, or FEEDLOOM_KAFKA and FEEDLOOM_CASSANDRA. "
            "Embedded, `feedloom serve` does its work"
        )
    with nullcontext() if port is None else listen(host, port, has_credentials=settings.has_credentials) as listener:
        if listener:
            out.print(f"Health and metrics at {url_of(listener)}")
        run_service(lambda stop: _work(settings, listener, stop))


async def _work(settings: Settings, listener: socket.socket | None, stop: asyncio.Event) -> None:
    async with site_once_up(partial(sites.open_site, settings), listener, stop) as site:
        if site:
            async with site.reporting("worker"):
                await (_work_watched(site, listener, stop) if listener else site.work_until(stop))


async def _work_watched(site: sites.Site, listener: socket.socket, stop: asyncio.Event) -> None:
    from feedloom.api.probes import worker_app

    watch = StallWatch(site.log, site.data, site.settings.stall_seconds)

    async def check_ready() -> None:
        await together(site.data.versions.current(), site.log.extents())
        site.data.clock_check.require()
        if not (watch.consumer and watch.consumer.has_joined):
            raise Unavailable("the partitions are being shared out")

    async def render_metrics() -> bytes:
        stalled = {"stalled_partitions": ("Partitions that this worker fails to move", len(watch.stalled))}
        return site.data.metrics.render(await measure_gauges(site.log, site.data) | stalled)

    app = worker_app(site.settings, watch.check, check_ready, render_metrics)
    async with background(watch.keep_watching()), background(serve_app_until(stop, app, listener)):
        await site.work_until(stop, partial(setattr, watch, "consumer"))


def migrate(
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the topics and the CQL, or the SQL, for someone else to create.")
    ] = False,
    accept_new_topics: Annotated[
        bool, typer.Option("--accept-new-topics", help="Go on with topics that were deleted and made again.")
    ] = False,
) -> None:
    """Create or upgrade the topics and tables. Safe to repeat."""
    if only_print:
        out.print(_definitions(settings_from_env()))
    else:
        run_job(_migrate(settings_from_env(), accept_new_topics))


def _definitions(settings: Settings) -> str:
    """It asks no server."""
    if settings.postgres:
        heading = f"-- As Feedloom's role, which must own the schema {settings.keyspace_name}"
        return "\n".join([heading, *(f"{statement};" for statement in all_definitions(settings.keyspace_name))])
    keyspace, replicas = settings.keyspace_name, settings.replication or DEFAULT_REPLICAS
    centre = settings.cassandra_datacenter or "datacenter1"
    statements = [
        *keyspace_definitions(keyspace, {centre: replicas}, alone=False).values(),
        *(table_definition(keyspace, table) for table in ALL_TABLES),
    ]
    commands = [plan.command(settings.kafka or "localhost:9092") for plan in plan_topics(settings)]
    return "\n".join(["# In a shell", *commands, "", "-- In cqlsh", *(f"{each};" for each in statements)])


async def _migrate(settings: Settings, accept_new_topics: bool) -> None:
    async with sites.connect(settings) as (store, log):
        done = await migrating.migrate(settings, store, log, accept_new_topics=accept_new_topics)
        if 0 < done.from_version < FORMAT_VERSION:
            out.print(f"Migrated from format {done.from_version}")
        for topic in done.accepted_topics:
            out.print(
                f"Workers will apply {settings.topic_name(topic)} from its start. "
                "Publish again whatever the old topic held that they had not applied"
            )
        if settings.mode == "cluster":
            from feedloom.deploy.doctor.replication_checks import check_replication

            async for finding in check_replication(settings):
                notes.print(f"Not changed: {finding.text}. {finding.mend}")
        if expired := (await measure_backlog(Progress(store, settings.namespace), log)).expired_unread:
            notes.print(
                f"The topics no longer reach back far enough for {settings.keyspace_name}: up to {expired:,} events "
                "expired before it applied them. Fill it with `feedloom export` and `feedloom import events`"
            )
    made = "tables" if settings.postgres else "topics"
    out.print(f"The {made} are in place, and {settings.keyspace_name} has format {FORMAT_VERSION}")

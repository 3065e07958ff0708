"""`feedloom doctor`."""

import asyncio
import os
from collections.abc import AsyncIterator

import typer
from msgspec.structs import replace

from feedloom.cli.running import inert, out, run_job, settings_from_env
from feedloom.deploy.doctor.finding import Finding, ok, problem, warning
from feedloom.deploy.doctor.settings_checks import check_names, check_secrecy
from feedloom.schemas.errors import FeedloomError, Refused, Unavailable
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import system_clock
from feedloom.site import embedded_file, open_site
from feedloom.streams.backlog import measure_backlog, refuse_restored_store
from feedloom.timeline.custom_ranker import import_scorer

_LONG_WAIT_SECONDS = 60


def doctor() -> None:
    """Check the settings, connections, schema, partitions, durability and clocks, and say how to mend each finding."""
    if not run_job(_examine()):
        raise typer.Exit(1)


async def _examine() -> bool:
    if not await _report("Settings", _check_settings()):
        return False
    settings, sound = settings_from_env(), []
    if settings.clustered:
        from feedloom.deploy.doctor.cassandra_checks import check_cassandra

        sound.append(await _report("Kafka", _check_kafka(settings)))
        sound.append(await _report("Cassandra", check_cassandra(settings)))
    if all(sound):
        sound.append(await _report("Site", _check_site(settings)))
    if settings.redis:
        from feedloom.deploy.doctor.redis_checks import check_redis

        sound.append(await _report("Redis", check_redis(settings.redis)))
    return all(sound)


async def _report(part: str, checks: AsyncIterator[Finding]) -> bool:
    """Whether there was no problem."""
    findings = []
    try:
        async for finding in checks:
            findings.append(finding)
    except FeedloomError as error:
        unreached = isinstance(error, Unavailable) and not isinstance(error, Refused)
        mend = "Start it, or correct its address and its TLS and password settings" if unreached else ""
        findings.append(problem(str(error), mend))  # the other errors say how to mend them
    for level, text, mend in findings:
        out.print(inert(f"{level:<8} {part}: {text}"))
        if mend:
            out.print(f"{'':<8} To mend: {mend}")
    return all(finding.level != "problem" for finding in findings)


async def _check_settings() -> AsyncIterator[Finding]:
    from feedloom.api.access.gate import Gate

    for finding in check_names(os.environ):
        yield finding
    settings = settings_from_env()
    Gate(settings, system_clock)
    if settings.ranker:
        import_scorer(settings.ranker)
    for finding in check_secrecy(settings):
        yield finding
    yield ok(f"valid, for the {'cluster' if settings.clustered else 'embedded'} mode")


async def _check_kafka(settings: Settings) -> AsyncIterator[Finding]:
    from feedloom.deploy.doctor.kafka_checks import check_kafka

    for finding in await asyncio.to_thread(lambda: list(check_kafka(settings))):
        yield finding


async def _check_site(settings: Settings) -> AsyncIterator[Finding]:
    if not (settings.clustered or embedded_file(settings).exists()):
        yield warning(f"there is none in {embedded_file(settings)}", "Run `feedloom serve`, or set FEEDLOOM_DATA_DIR")
        return
    async with open_site(replace(settings, redis=""), create=False) as site:
        await refuse_restored_store(site.data.progress, site.log)
        backlog = await measure_backlog(site.data.progress, site.log)
        waited = backlog.waited_seconds(site.data.clock())
    if backlog.expired_unread:
        yield problem(
            f"up to {backlog.expired_unread:,} events expired before they were applied",
            "Import them again, run `feedloom replay --since TIME --clear-expired`, and raise FEEDLOOM_RETENTION_DAYS",
        )
    if backlog.dead_letters:
        yield warning(f"dead letters: {backlog.dead_letters:,}", "See `feedloom dead-letters list`")
    if waited > _LONG_WAIT_SECONDS:
        yield warning(
            f"the lag is {backlog.events:,} events and {waited:,.0f} s", "Start more workers, or see their logs"
        )
    else:
        yield ok(f"the lag is {backlog.events:,} events")

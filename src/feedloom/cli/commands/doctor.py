"""`feedloom doctor`."""

import asyncio
import os
import re
from collections.abc import AsyncIterator

import typer
from msgspec.structs import replace

from feedloom.cli.running import inert, out, run_job, settings_from_env
from feedloom.deploy.doctor.finding import Finding, ok, problem, warning
from feedloom.deploy.doctor.postgres_checks import check_postgres
from feedloom.deploy.doctor.settings_checks import check_names, check_secrecy
from feedloom.deploy.doctor.site_checks import check_site
from feedloom.schemas.errors import BadSettings, Refused
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import system_clock
from feedloom.site import open_site
from feedloom.timeline.ranked.custom_ranker import import_scorer
from feedloom_client.errors import FeedloomError, Unavailable

_WORD = re.compile(r"(?i)\bFEED_?LO+M\w+")


def doctor() -> None:
    """Check the settings, connections, schema, partitions, durability and clocks, and say how to mend each finding."""
    if not run_job(_examine()):
        raise typer.Exit(1)


async def _examine() -> bool:
    if not await _report("Settings", _check_settings()):
        return False
    settings = settings_from_env()
    if settings.mode == "cluster":
        sound = [await _examine_cluster(settings)]
    else:
        has_store = settings.embedded or await _report("PostgreSQL", check_postgres(settings))
        sound = [has_store and await _report("Site", _check_site(settings))]
    if settings.jwt_public_key:
        sound.append(await _report("Login", _check_login(settings)))
    if settings.redis:
        from feedloom.deploy.doctor.redis_checks import check_redis, check_redis_cluster

        check = check_redis_cluster if settings.has_redis_cluster else check_redis
        sound.append(await _report("Redis", check(settings.redis, settings.keyspace_name)))
    return all(sound)


async def _examine_cluster(settings: Settings) -> bool:
    from feedloom.deploy.doctor.cassandra_checks import check_cassandra
    from feedloom.deploy.doctor.kafka_checks import check_broker_clocks
    from feedloom.deploy.doctor.replication_checks import check_replication

    kafka = await _report("Kafka", _check_kafka(settings))
    clocks = kafka and await _report("Kafka", check_broker_clocks(settings))
    if not (await _report("Cassandra", check_cassandra(settings)) and kafka):
        return False
    site = await _report("Site", _check_site(settings))
    return await _report("Replication", check_replication(settings)) and site and clocks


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
    for finding in check_names(os.environ):
        yield finding
    problems = await _bad_settings(dict(os.environ))
    for text in problems:
        yield problem(text, "")
    if not problems:
        settings = settings_from_env()
        for finding in check_secrecy(settings):
            yield finding
        yield ok(f"valid, for the {settings.mode} mode")


async def _bad_settings(environment: dict[str, str]) -> list[str]:
    """Whatever reads a setting stops at its first problem, so this goes on without the variables that were named."""
    from feedloom.api.access.gate import Gate

    problems: list[str] = []
    while True:
        try:
            settings = Settings.from_env(environment)
            Gate(settings, system_clock)
            if settings.ranker:
                import_scorer(settings.ranker)
            return problems
        except FeedloomError as error:
            found = error.problems if isinstance(error, BadSettings) else [str(error)]
        named = [next((name for name in _WORD.findall(text) if name in environment), None) for text in found]
        # A setting that is left without its partner is no new problem.
        problems += [text for text in found if not any(_is_named(name, problems) for name in _WORD.findall(text))]
        if not any(named):
            return problems
        environment = {name: value for name, value in environment.items() if name not in named}


def _is_named(variable: str, problems: list[str]) -> bool:
    return any(variable == next(iter(_WORD.findall(text)), None) for text in problems)


async def _check_login(settings: Settings) -> AsyncIterator[Finding]:
    from feedloom.api.access.public_keys import check_public_keys

    yield ok(f"public keys: {await check_public_keys(settings)}")


async def _check_kafka(settings: Settings) -> AsyncIterator[Finding]:
    from feedloom.deploy.doctor.kafka_checks import check_kafka

    for finding in await asyncio.to_thread(lambda: list(check_kafka(settings))):
        yield finding


async def _check_site(settings: Settings) -> AsyncIterator[Finding]:
    if settings.embedded and not settings.embedded_file.exists():
        yield warning(f"there is none in {settings.embedded_file}", "Run `feedloom serve`, or set FEEDLOOM_DATA_DIR")
        return
    async with open_site(replace(settings, redis=""), create=False, needs_log=False) as site:
        async for finding in check_site(site.log, site.data):
            yield finding

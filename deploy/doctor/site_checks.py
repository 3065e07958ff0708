"""Checks of the site: its backlog, and the processes that run on it."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator

from feedloom.deploy.doctor.finding import Finding, judge_clock, ok, problem, warning
from feedloom.schemas.times import SECOND
from feedloom.storage.progress.process_list import Process, ProcessList
from feedloom.storage.repositories import Repositories
from feedloom.streams.backlog import measure_backlog, oldest_webhook_micros
from feedloom.streams.log import Log
from feedloom.streams.replaced_topics import HOW_TO_ACCEPT, describe_replaced

_LONG_WAIT_SECONDS = 60


async def check_site(log: Log, data: Repositories) -> AsyncIterator[Finding]:
    backlog = await measure_backlog(data.progress, log)
    waited = backlog.waited_seconds(data.clock())
    if backlog.replaced_topics:
        yield problem(describe_replaced(backlog.replaced_topics), HOW_TO_ACCEPT)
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
    elif not backlog.replaced_topics:
        yield ok(f"the lag is {backlog.events:,} events")
    oldest = await oldest_webhook_micros(data.progress, log) if backlog.webhooks else None
    if oldest and (seconds := (data.clock() - oldest) // SECOND) > _LONG_WAIT_SECONDS:
        yield warning(
            f"up to {backlog.webhooks:,} webhooks are waiting, the oldest for {seconds:,} s",
            "See the endpoint, and the workers' logs, which say how it fails. Every worker needs FEEDLOOM_WEBHOOK_URL",
        )
    if set_back := data.clock_history.set_back:
        ahead = (set_back.from_micros - data.clock()) // SECOND
        yield warning(
            f"the clock was set back, and some writes are dated up to {ahead:,} s ahead",
            "Run NTP. Later writes through the API still win over them",
        )
    for finding in check_processes(await ProcessList(data.store).read()):
        yield finding


def check_processes(processes: list[Process]) -> Iterator[Finding]:
    for process in processes:
        clock = judge_clock(f"the clock of {process.name}", process.clock_skew_micros / SECOND, "the store's")
        if clock.level != "ok":
            yield clock
    by_redis = defaultdict(list)
    for process in processes:
        by_redis[process.redis].append(process.name)
    if len(by_redis) > 1:
        examples = "; ".join(map(min, by_redis.values()))
        yield warning(
            f"these processes use different Redis servers, or none, so little is cached: {examples}",
            "Give every process the same FEEDLOOM_REDIS, and point it at the primary",
        )
    if len(versions := sorted({process.version for process in processes})) > 1:
        yield warning(f"several releases are running: {', '.join(versions)}", "Finish the upgrade")

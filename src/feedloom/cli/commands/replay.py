"""`feedloom replay`."""

import time
from functools import partial
from typing import Annotated

import typer

from feedloom.cli import file_flags as flags
from feedloom.cli.loading import progress_bars
from feedloom.cli.running import notes, out, run_job, settings_from_env
from feedloom.consumers.replay.plan import Bookmark, ReplayRange, plan_replay
from feedloom.consumers.replay.run import Replay, Replayed
from feedloom.schemas.settings import Settings
from feedloom.schemas.topics import FACT_TOPICS, Topic
from feedloom.site import Site, open_site
from feedloom.transfer.tabular.cells import TimeReader
from feedloom_client.errors import InvalidInput, SetupError, Unavailable


def replay(
    since: Annotated[str | None, typer.Option(help="Start with the records that the log took at this time.")] = None,
    until: Annotated[str | None, typer.Option(help="Stop before those that it took at this time.")] = None,
    timezone: flags.Timezone = None,
    topic: Annotated[list[str] | None, typer.Option(help="users, relations, posts or reactions. Repeatable.")] = None,
    rate: Annotated[float | None, typer.Option(min=1, help="The most events a second.")] = None,
    restored: Annotated[bool, typer.Option("--restored", help="Catch up a store restored from a backup.")] = False,
    restart: Annotated[bool, typer.Option("--restart", help="Do not resume an interrupted replay.")] = False,
    clear_expired: Annotated[
        bool, typer.Option("--clear-expired", help="Afterwards reset `expired_unread`: an import has made it good.")
    ] = False,
) -> None:
    """Apply the log again, beside live traffic. It restores what the store has lost, and changes nothing else."""
    settings, times = settings_from_env(), TimeReader(flags.parse_zone(timezone))
    wanted = ReplayRange(
        flags.parse_micros(since, "--since", times),
        flags.parse_micros(until, "--until", times),
        [_topic(name, settings) for name in topic] if topic else FACT_TOPICS,
        restored,
    )
    if clear_expired and (topic or until or not since):
        raise InvalidInput("--clear-expired needs --since, the time before the export, and neither --until nor --topic")
    try:
        run_job(_run(settings, wanted, rate, restart, clear_expired))
    except KeyboardInterrupt:
        notes.print("Interrupted. Run the same command to go on")
        raise


async def _run(settings: Settings, wanted: ReplayRange, rate: float | None, restart: bool, clear_expired: bool) -> None:
    async with open_site(settings, create=False, may_be_restored=wanted.restored) as site:
        started = time.monotonic()
        done = await _replay(site, wanted, rate, restart)
        seconds = time.monotonic() - started
        out.print(f"Replayed {done.records:,} events in {seconds:.1f} s ({done.records / seconds:,.0f} a second)")
        if done.refused:
            out.print(f"Dead letters passed over: {done.refused:,}")
        if done.expired:
            topics = ", ".join(f"{count:,} of {topic}" for topic, count in done.expired.items())
            raise SetupError(
                f"the log no longer reaches back far enough: up to {topics} have expired, and were not replayed. "
                "Pass a later --since, or bring older data from `feedloom export`"
            )
        if done.held_up:
            raise Unavailable(
                f"up to {done.held_up:,} events are behind an open transaction. Run the same command once it has ended"
            )
        if clear_expired:
            await site.data.progress.clear_losses()


async def _replay(site: Site, wanted: ReplayRange, rate: float | None, restart: bool) -> Replayed:
    bookmark = Bookmark(site.data, site.settings.namespace, wanted)
    place = site.data.progress if wanted.restored else await bookmark.open(restart=restart)
    plan = await plan_replay(wanted, place, site.log, site.data)
    if plan.resumed:
        notes.print("Going on with an interrupted replay of this range. To begin again, pass --restart")
    replaying = Replay(site.settings, site.log, site.data, plan, rate)
    with progress_bars() as bars:
        bar = bars.add_task("Replaying", total=sum(end - start for start, end in plan.extents.values()))
        await (replaying.catch_up_restored if wanted.restored else replaying.repair)(partial(bars.advance, bar))
    if not wanted.restored and not replaying.done.held_up:
        await bookmark.close()
    return replaying.done


def _topic(name: str, settings: Settings) -> Topic:
    for topic in FACT_TOPICS:
        if name in (topic, settings.topic_name(topic)):
            return topic
    raise InvalidInput(f"--topic: expected one of {', '.join(FACT_TOPICS)}, not {name!a}")

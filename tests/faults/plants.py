"""Runs Feedloom with a bug planted in it, to show that a check can fail.

python -m tests.faults.plants PLANT serve

With the plant `none`, it only follows the clock that the suite sets.
"""

import asyncio
import os
import sys
from contextlib import suppress

from feedloom.actions.committer import Committer
from feedloom.cli.main import run
from feedloom.consumers.pipeline import _Lane
from feedloom.facts.fan_out import FanOut
from feedloom.storage.cache.redis_cache import RedisCache
from feedloom.storage.clocks.clock_check import ClockCheck
from feedloom.timeline.home.merge import HomeEntries
from feedloom_client import Unavailable
from tests.faults import wrong_clock

_owned = set()


def _later(work):
    """The caller is told at once that it is done."""

    async def after_a_while(*arguments):
        await asyncio.sleep(3)
        await work(*arguments)

    async def pretend(*arguments):
        _owned.add(asyncio.create_task(after_a_while(*arguments)))

    return pretend


def answer_early():
    Committer.commit = _later(Committer.commit)


def commit_early():
    apply = _later(_Lane._apply)

    async def acknowledge_first(lane, batch, tasks):
        for job in batch:
            lane.tracker.finish(job.ticket)
        await apply(lane, batch, tasks)

    _Lane._apply = acknowledge_first


def trust_old_cache():
    RedisCache._tag = lambda _: b"constant"


def forget_celebrities():
    FanOut._add_pulled_authors = lambda *_: asyncio.sleep(0)


def acknowledge_failures():
    commit = Committer.commit

    async def commit_or_not(*arguments):
        with suppress(Unavailable):
            await commit(*arguments)

    Committer.commit = commit_or_not


def skip_slow_reads():
    newest = HomeEntries.newest

    async def newest_if_quick(*arguments):
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                return await newest(*arguments)
        return []

    HomeEntries.newest = newest_if_quick


def trust_own_clock():
    ClockCheck.is_right = True


def hang_on_posts():
    FanOut.begin = lambda *_: asyncio.Event().wait()


PLANTS = {
    "answer-early": (answer_early, ["kill-api", "kill-api"]),
    "commit-early": (commit_early, ["kill-worker", "kill-worker"]),
    "trust-old-cache": (trust_old_cache, ["restore-redis", "restore-redis"]),
    "forget-celebrities": (forget_celebrities, ["threshold-worker"] * 4),
    "acknowledge-failures": (acknowledge_failures, ["partition-api", "drop-api", "deafen-api"] * 2),
    "skip-slow-reads": (skip_slow_reads, ["slow-api"] * 4),
    "trust-own-clock": (trust_own_clock, ["jump-api"] * 2),
    "hang-on-posts": (hang_on_posts, []),
}
"""Each with the faults that bring it out."""

if __name__ == "__main__":
    if wrong_clock.VARIABLE in os.environ:
        wrong_clock.follow_clock_file()
    if (name := sys.argv.pop(1)) != "none":
        PLANTS[name][0]()
    run()

"""Feeds the embedded log to the pipeline, from where `progress` says that it left off."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from feedloom.consumers.pipeline import Pipeline
from feedloom.runtime.retrying import until_available
from feedloom.schemas.topics import CONSUMED_TOPICS, Topic
from feedloom.storage.progress.offsets import Progress
from feedloom.streams.embedded.log import EmbeddedLog
from feedloom.streams.trimming import keep_trimming
from feedloom_client.errors import Unavailable

_RECORDS_PER_READ = 500
_POLL_SECONDS = 0.1
_REWRITE_SECONDS = 1
_MOST_REWRITTEN_BYTES = 128 * 2**20  # writes wait for a rewrite, so a larger file is left to `migrate`


async def consume_embedded(pipeline: Pipeline, log: EmbeddedLog, progress: Progress) -> None:
    """Runs until it is cancelled."""
    applied = await until_available(progress.read)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(pipeline.run())
        tasks.create_task(_trim(log, progress))
        tasks.create_task(_rewrite_after_erasures(log, progress))
        for topic in CONSUMED_TOPICS:
            tasks.create_task(_feed(pipeline, log, topic, applied.get((topic, 0), 0)))


async def _feed(pipeline: Pipeline, log: EmbeddedLog, topic: Topic, offset: int) -> None:
    while True:
        log.grown[topic].clear()
        records, offset = (await until_available(partial(log.read, {(topic, 0): offset}, _RECORDS_PER_READ)))[topic, 0]
        for record in records:
            await pipeline.submit(record)
        if not records:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await log.grown[topic].wait()


async def _trim(log: EmbeddedLog, progress: Progress) -> None:
    await until_available(log.finish_erasures)
    await keep_trimming(log.trim, progress)


async def _rewrite_after_erasures(log: EmbeddedLog, progress: Progress) -> None:
    """Takes at most a hundredth of the time."""
    while True:
        began = time.monotonic()
        with suppress(Unavailable):
            await log.rewrite_after_erasures(await progress.read(), _MOST_REWRITTEN_BYTES)
        await asyncio.sleep(max(_REWRITE_SECONDS, 100 * (time.monotonic() - began)))

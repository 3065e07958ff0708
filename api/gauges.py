"""The gauges that are taken afresh for each scrape."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

from feedloom.storage.repositories import Repositories
from feedloom.streams.backlog import measure_backlog
from feedloom.streams.log import Log
from feedloom_client.errors import FeedloomError

T = TypeVar("T")

_PATIENCE_SECONDS = 3


async def measure_gauges(log: Log, data: Repositories) -> dict[str, tuple[str, float]]:
    """By name, the meaning and the value. What an outage hides is left out."""
    versions, extents, backlog = await asyncio.gather(
        _if_answered(data.versions.current()),
        _if_answered(log.extents()),
        _if_answered(measure_backlog(data.progress, log)),
    )
    gauges: dict[str, tuple[str, float]] = {
        "store_up": ("Whether the store answers", versions is not None),
        "log_up": ("Whether the log answers", extents is not None),
    }
    if data.cache.state != "none":
        gauges["cache_up"] = ("Whether Redis is in use", data.cache.state == "up")
    if backlog:
        gauges |= {
            "lag_events": ("Events that are not yet wholly applied", backlog.events),
            "lag_seconds": ("The age of the oldest event that waits", backlog.waited_seconds(data.clock())),
            "dead_letters": ("Refused records that were not retried", backlog.dead_letters),
            "webhooks_waiting": ("Webhooks from the oldest that is not yet sent", backlog.webhooks),
            "replaced_topics": ("Topics that were made again, and not accepted", len(backlog.replaced_topics)),
            "expired_unread_events": ("Offsets that expired before they were applied", backlog.expired_unread),
        }
    return gauges


async def _if_answered(asking: Awaitable[T]) -> T | None:
    with suppress(FeedloomError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await asking
    return None

"""Waiting out an outage."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from feedloom_client.errors import Unavailable

logger = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 3.0


async def until_available(attempt: Callable[[], Awaitable[T]]) -> T:
    """Tries for ever, so `attempt` must be safe to repeat."""
    pause = _FIRST_PAUSE_SECONDS
    last_cause = None
    cancellations = _cancellations()
    while True:
        try:
            return await asyncio.ensure_future(attempt())  # apart, so that its task groups add no cancellation here
        except Unavailable as error:
            if _cancellations() > cancellations:  # `gather` and the drivers lose one that comes with a failure
                raise asyncio.CancelledError from error
            if str(error) != last_cause:
                last_cause = str(error)
                logger.warning("Waiting to retry: %s", error)
        await asyncio.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _cancellations() -> int:
    return task.cancelling() if (task := asyncio.current_task()) else 0

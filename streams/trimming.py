"""Retention for the logs that have no broker to see to it."""

import asyncio
from collections.abc import Awaitable, Callable

from feedloom.runtime.retrying import until_available
from feedloom.schemas.topics import Offsets
from feedloom.storage.progress.offsets import Progress

_TRIM_SECONDS = 60


async def keep_trimming(trim: Callable[[Offsets], Awaitable[int]], progress: Progress) -> None:
    async def trim_some() -> int:
        return await trim(await progress.read())

    while True:
        if not await until_available(trim_some):
            await asyncio.sleep(_TRIM_SECONDS)

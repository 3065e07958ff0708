"""Lets `serve` and `worker` start before their servers."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from feedloom.api.server.serving import serve_app_until
from feedloom.runtime.concurrency import together, unless_stopped
from feedloom.runtime.retrying import until_available
from feedloom.schemas.errors import Refused
from feedloom.site import Site
from feedloom_client.errors import SetupError, Unavailable

Opener = Callable[[], AbstractAsyncContextManager[Site]]


@asynccontextmanager
async def site_once_up(
    opener: Opener, listener: socket.socket | None, stop: asyncio.Event
) -> AsyncIterator[Site | None]:
    """None if the process is stopped first. Meanwhile the listener answers that it is not ready."""
    async with AsyncExitStack() as opened:
        site = None
        while not (site or stop.is_set()):
            try:
                site = await opened.enter_async_context(opener())
            except Refused:
                raise
            except Unavailable:
                await _wait(opener, listener, stop)
        yield site


async def _wait(opener: Opener, listener: socket.socket | None, stop: asyncio.Event) -> None:
    from feedloom.api.probes import waiting_app

    over = asyncio.Event()

    async def try_opening() -> None:
        try:
            async with opener():
                pass
        except Refused as refusal:
            raise SetupError(str(refusal)) from None

    async def keep_trying() -> None:
        await unless_stopped(stop, until_available(try_opening))
        over.set()

    await together(keep_trying(), *([serve_app_until(over, waiting_app, listener.dup())] if listener else []))

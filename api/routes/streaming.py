"""An answer that is sent a part at a time, for as long as its client stays."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from litestar.types import Receive, Send


async def send_parts(
    parts: AsyncGenerator[bytes, None], headers: Sequence[tuple[bytes, bytes]], receive: Receive, send: Send
) -> None:
    """The head waits for the first part, so that a failure before it is an ordinary error."""

    async def send_all(part: bytes | None) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        while part is not None:
            await send({"type": "http.response.body", "body": part, "more_body": True})
            part = await anext(parts, None)
        await send({"type": "http.response.body", "body": b"", "more_body": False})

    async with aclosing(parts):
        first = await anext(parts, None)
        async with asyncio.TaskGroup() as tasks:
            sending = tasks.create_task(send_all(first))
            while (await receive())["type"] != "http.disconnect":  # which also follows the last part
                pass
            sending.cancel()

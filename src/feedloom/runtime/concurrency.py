"""Running many calls at once, within a bound."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def weighed_chunks(items: Iterable[T], size: int, weigh: Callable[[T], int], most_weight: int) -> Iterator[list[T]]:
    """A chunk also ends once it is that heavy."""
    chunk, weight = [], 0
    for item in items:
        chunk.append(item)
        weight += weigh(item)
        if len(chunk) == size or weight >= most_weight:
            yield chunk
            chunk, weight = [], 0
    if chunk:
        yield chunk


async def async_chunks(items: AsyncGenerator[T, None], size: int) -> AsyncGenerator[list[T], None]:
    chunk = []
    async with aclosing(items):
        async for item in items:
            chunk.append(item)
            if len(chunk) == size:
                yield chunk
                chunk = []
    if chunk:
        yield chunk


async def first(count: int, items: AsyncGenerator[T, None]) -> list[T]:
    async with aclosing(async_chunks(items, count)) as parts:
        return await anext(parts, [])


async def in_daemon_thread(call: Callable[[], R]) -> R:
    """For a call that may never return, such as reading a pipe: the process can still exit."""
    outcome: Future[R] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def chunks_from_thread(items: Iterable[T], size: int) -> AsyncGenerator[list[T], None]:
    """For items that block as they are made."""
    unread = chunks(items, size)
    while chunk := await in_daemon_thread(lambda: next(unread, None)):
        yield chunk


async def together(*calls: Awaitable[R]) -> list[R]:
    """Like `asyncio.gather`, but the first failure cancels the rest, so that nothing runs on unowned."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def both(one: Awaitable[T], other: Awaitable[R]) -> tuple[T, R]:
    """`together`, for two calls whose results differ in type."""
    results: list[Any] = await together(one, other)
    return results[0], results[1]


async def unless_stopped(stop: asyncio.Event, work: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(work), asyncio.create_task(stop.wait())]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    if not tasks[0].cancelled():
        tasks[0].result()


async def whenever(is_due: Callable[[], bool], work: Callable[[], Coroutine[Any, Any, None]], seconds: float) -> None:
    """Runs `work` for as long as it is due, and starts it afresh when it is due again."""
    while True:
        if is_due():
            async with background(work()):
                while is_due():
                    await asyncio.sleep(seconds)
        await asyncio.sleep(seconds)


async def bounded_map(call: Callable[[T], Awaitable[R]], items: Iterable[T], at_once: int) -> list[R]:
    """The results come in the order of finishing."""
    remaining = iter(items)
    first = list(islice(remaining, at_once))
    if len(first) == 1 < at_once:
        return [await call(first[0])]
    results = []

    async def work(item: T) -> None:
        results.append(await call(item))
        for later in remaining:
            results.append(await call(later))

    await together(*map(work, first))
    return results


@asynccontextmanager
async def background(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Runs `work` beside the block. A failure of either ends both, and is raised as it is, not in a group."""
    try:
        async with asyncio.TaskGroup() as tasks:
            task = tasks.create_task(work)
            yield
            task.cancel()
    except BaseExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__

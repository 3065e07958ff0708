"""Lets concurrent calls of one kind share one run."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

Kind = TypeVar("Kind", bound=Hashable)
T = TypeVar("T")
R = TypeVar("R")

_MOST_WAIT_SECONDS = 0.025  # so that a run which hangs holds up no other


class _Batch(Generic[T, R]):
    def __init__(self) -> None:
        self.items: list[T] = []
        self.results: list[asyncio.Future[R]] = []


class Batcher(Generic[Kind, T, R]):
    """A call waits for a run that begins after it: at once if none is under way, or else when that one ends."""

    def __init__(self, run: Callable[[Kind, list[T]], Awaitable[R]]) -> None:
        self._run = run
        self._gathering: dict[Kind, _Batch[T, R]] = {}
        self._latest: dict[Kind, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, kind: Kind, items: Iterable[T] = ()) -> asyncio.Future[R]:
        """The result is that of the whole run, which goes on if this caller is cancelled."""
        if (batch := self._gathering.get(kind)) is None:
            batch = self._gathering[kind] = _Batch()
            self._latest[kind] = task = asyncio.create_task(self._run_after(self._latest.get(kind), kind, batch))
            self._tasks.add(task)
            task.add_done_callback(lambda _: self._end(task, kind, batch))
        batch.items += items
        batch.results.append(result := asyncio.get_running_loop().create_future())
        return result

    async def _run_after(self, earlier: asyncio.Task[Any] | None, kind: Kind, batch: _Batch[T, R]) -> None:
        if earlier and not earlier.done():
            await asyncio.wait([earlier], timeout=_MOST_WAIT_SECONDS)
        del self._gathering[kind], earlier
        try:
            outcome = await self._run(kind, batch.items)
        except Exception as error:
            for result in batch.results:
                if not result.done():
                    result.set_exception(error)
        else:
            for result in batch.results:
                if not result.done():
                    result.set_result(outcome)

    def _end(self, task: asyncio.Task[None], kind: Kind, batch: _Batch[T, R]) -> None:
        self._tasks.remove(task)
        if self._latest.get(kind) is task:
            del self._latest[kind]
        if task.cancelled():  # as at the end of the event loop
            if self._gathering.get(kind) is batch:
                del self._gathering[kind]
            for result in batch.results:
                result.cancel()

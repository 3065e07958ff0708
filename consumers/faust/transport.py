"""Faust, corrected where it has no setting. This overrides private methods, so its version is pinned."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakSet

import faust
from aiokafka.errors import ConsumerStoppedError, KafkaError
from aiokafka.protocol.fetch import FetchRequest
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

OUTAGES = (KafkaError, ConsumerStoppedError, ConnectionError, TimeoutError)
"""What Faust crashes with when a broker fails at the wrong moment."""

_FETCH_WAIT_MS = 100  # Faust's 1.5 s is also how long a partition waits when a fetch under way has left it out
_FETCH_BYTES = 2**20
_SPACING_SECONDS, _MOST_SPACING_SECONDS = 0.025, 0.1
_BACKLOG_BYTES = 2**16
_LARGE_RECORD_BYTES = 2**11
_BUFFERED_BYTES = 8 * 2**20  # of large records; Faust bounds its buffers by count alone
_ROOM_POLL_SECONDS = 0.01


def _with_spaced_fetches(send: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """A fetch and its batch cost much the same for one event as for twenty, so under load events wait for company."""
    due: dict[int, float] = {}

    async def spaced(broker: int, request: object, **options: Any) -> Any:
        if not isinstance(request, FetchRequest):
            return await send(broker, request, **options)
        await asyncio.sleep(max(0, due.get(broker, 0) - time.monotonic()))
        began, answer = time.monotonic(), await send(broker, request, **options)
        sizes = [len(fields[-1]) for _, partitions in answer.topics for fields in partitions if fields[-1]]
        # The more partitions had something, the busier the site is. A backlog needs no waiting.
        spacing = min(len(sizes) * _SPACING_SECONDS, _MOST_SPACING_SECONDS) if sum(sizes) < _BACKLOG_BYTES else 0
        due[broker] = began + spacing
        return answer

    return spaced


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"  # else aborted and open transactions are delivered
        consumer._fetch_max_wait_ms = _FETCH_WAIT_MS
        consumer._fetch_max_bytes = _FETCH_BYTES
        consumer._client.send = _with_spaced_fetches(consumer._client.send)
        return consumer

    async def on_thread_stop(self) -> None:
        """Closing waits for a rebalance under way, whose callbacks a stopping app may never answer."""
        if coordinator := self._consumer and self._consumer._coordinator:
            coordinator._coordination_task.cancel()
            await asyncio.wait([coordinator._coordination_task])
        await super().on_thread_stop()

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust logs an error for a partition that was merely idle for five minutes. `lag` shows a real stall."""


class _Consumer(driver.Consumer):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._large: WeakSet[Message] = WeakSet()

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        """Faust's own loop starts four tasks for every record, which costs more than applying it."""
        endings: tuple[type[BaseException], ...] = (*self.consumer_stopped_errors, asyncio.CancelledError)
        try:
            while not (self.should_stop or fetcher.should_stop):
                if self._buffered_bytes() > _BUFFERED_BYTES:
                    await asyncio.sleep(_ROOM_POLL_SECONDS)
                    continue
                # A short wait, because a partition whose buffer has room again is left out of the poll under way.
                if messages := [message async for _, message in self.getmany(_FETCH_WAIT_MS / 1000)]:
                    await self.wait_first(self._hand_to_agents(messages), self.suspend_flow.wait())
                await asyncio.sleep(0)
        except endings:
            if not self.app.should_stop:
                raise

    async def _hand_to_agents(self, messages: list[Message]) -> None:
        for message in messages:
            if len(message.value or b"") + len(message.key or b"") > _LARGE_RECORD_BYTES:
                self._large.add(message)
            await self.callback(message)

    def _buffered_bytes(self) -> int:
        """An agent empties each message that it takes, and a rebalance drops those that it has not."""
        current = (message for message in self._large if message.generation_id == self.app.consumer_generation_id)
        return sum(len(message.value or b"") + len(message.key or b"") for message in current)

    def _new_offset(self, tp: TP) -> int | None:
        """The offset tracker acknowledges only the end of a finished prefix. Faust's own search stalls at any gap."""
        acknowledged = self._acked.pop(tp, None)
        self._acked_index.pop(tp, None)
        return max(acknowledged) + 1 if acknowledged else None


class _Transport(driver.Transport):
    Consumer = _Consumer


class App(faust.App):
    def _new_transport(self) -> driver.Transport:
        return _Transport(self.conf.broker_consumer, self)

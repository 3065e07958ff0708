"""Faust, corrected where it has no setting. This overrides private methods, so its version is pinned."""

import asyncio
from typing import Any

import faust
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

_FETCH_WAIT_MS = 100  # Faust's 1.5 s is also how long a partition waits when a fetch under way has left it out
_FETCH_BYTES = 2**20


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"  # else aborted and open transactions are delivered
        consumer._fetch_max_wait_ms = _FETCH_WAIT_MS
        consumer._fetch_max_bytes = _FETCH_BYTES
        return consumer

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust logs an error for a partition that was merely idle for five minutes. `lag` shows a real stall."""


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        """Faust's own loop starts four tasks for every record, which costs more than applying it."""
        try:
            while not (self.should_stop or fetcher.should_stop):
                # A short wait, because a partition whose buffer has room again is left out of the poll under way.
                if messages := [message async for _, message in self.getmany(_FETCH_WAIT_MS / 1000)]:
                    await self.wait_first(self._hand_to_agents(messages), self.suspend_flow.wait())
                await asyncio.sleep(0)
        except self.consumer_stopped_errors:
            if not self.app.should_stop:
                raise

    async def _hand_to_agents(self, messages: list[Message]) -> None:
        for message in messages:
            await self.callback(message)

    def _new_offset(self, tp: TP) -> int | None:
        """The ledger acknowledges only the end of a finished prefix. Faust's own search stalls at any gap."""
        acknowledged = self._acked.pop(tp, None)
        self._acked_index.pop(tp, None)
        return max(acknowledged) + 1 if acknowledged else None


class _Transport(driver.Transport):
    Consumer = _Consumer


class App(faust.App):
    def _new_transport(self) -> driver.Transport:
        return _Transport(self.conf.broker_consumer, self)

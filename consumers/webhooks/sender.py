"""Sends the webhooks that wait in the log, many at once. One worker does it, and two would only repeat some."""

import asyncio
import logging
import random
import time
from functools import partial

from feedloom.consumers.dead_letters import dead_letter, publish_letters
from feedloom.consumers.offset_tracker import OffsetTracker, Ticket
from feedloom.consumers.webhooks.endpoint import AT_ONCE, Endpoint, connect_endpoint
from feedloom.consumers.webhooks.erased import is_erased
from feedloom.runtime.retrying import until_available
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import SECOND, system_clock
from feedloom.schemas.topics import Topic
from feedloom.storage.progress.offsets import Progress, stretch_name
from feedloom.storage.repositories import Repositories
from feedloom.streams.log import Log, Record
from feedloom.streams.webhooks import PARTITION, Webhook, decode_webhook
from feedloom_client.errors import InvalidInput

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 60.0
ATTEMPTS_WHILE_UP = 8
_IN_HAND, _RECORDS_PER_READ = 500, 500
_POLL_SECONDS = 0.2
_WARNING_SECONDS = 60
_FRESH_MICROS = 60 * SECOND  # a first attempt this soon is spared the look for a deletion


class WebhookSender:
    def __init__(self, settings: Settings, log: Log, data: Repositories, progress: Progress) -> None:
        self._settings, self._log, self._data, self._progress = settings, log, data, progress
        self._tracker = OffsetTracker(progress, 20 * _IN_HAND)
        self._room, self._turns = asyncio.Semaphore(_IN_HAND), asyncio.Semaphore(AT_ONCE)
        self._sent = 0
        self._warned = -float("inf")

    async def run(self) -> None:
        """Until it is cancelled."""
        offset = (await until_available(self._progress.read)).get(PARTITION, 0)
        async with connect_endpoint(self._settings) as endpoint, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._tracker.run())
            while True:
                records, offset = await until_available(partial(self._read, offset))
                for record in records:
                    await self._room.acquire()
                    await self._tracker.wait_for_room()
                    tasks.create_task(
                        self._deliver(endpoint, record, self._tracker.open(PARTITION, record.offset, None))
                    )
                if not records:
                    await asyncio.sleep(_POLL_SECONDS)

    async def _read(self, offset: int) -> tuple[list[Record], int]:
        start, end = (await self._log.extents())[PARTITION]
        if start > offset:
            logger.error("%d webhooks expired before they were sent", start - offset)
            await self._progress.record_losses({stretch_name(PARTITION, offset): start - offset})
            await self._progress.advance({PARTITION: (offset := start)})
        return (
            (await self._log.read({PARTITION: offset}, _RECORDS_PER_READ))[PARTITION] if offset < end else ([], offset)
        )

    async def _deliver(self, endpoint: Endpoint, record: Record, ticket: Ticket) -> None:
        if not record.is_blank and (reason := await self._try_to_send(endpoint, record)):
            letter = dead_letter(record, self._settings.topic_name(Topic.WEBHOOKS), reason)
            await until_available(partial(publish_letters, self._log, [letter]))
        self._tracker.finish(ticket)
        self._room.release()

    async def _try_to_send(self, endpoint: Endpoint, record: Record) -> str | None:
        try:
            return await self._keep_trying(endpoint, decode_webhook(record.value or b""), record.appended_micros)
        except InvalidInput as error:
            return str(error)

    async def _keep_trying(self, endpoint: Endpoint, webhook: Webhook, queued_micros: int) -> str | None:
        """Returns why it gave up. It waits long for an endpoint that is down, and briefly for one that takes others."""
        attempts, failures_while_up, pause = 0, 0, FIRST_PAUSE_SECONDS
        sent_before = self._sent
        while True:
            has_waited = attempts or system_clock() - queued_micros > _FRESH_MICROS
            if has_waited and await self._is_erased(webhook):
                return None
            async with self._turns:
                failure, attempts = await endpoint.send(webhook), attempts + 1
            if failure is None:
                self._sent += 1
                return None
            failures_while_up += failure.is_refusal or (self._sent > sent_before and not failure.is_overload)
            sent_before = self._sent
            is_late = system_clock() - queued_micros >= self._settings.webhook_retry_seconds * SECOND
            if is_late or failures_while_up == ATTEMPTS_WHILE_UP:
                return None if await self._is_erased(webhook) else f"webhook: {failure.cause}, at attempt {attempts}"
            if time.monotonic() - self._warned > _WARNING_SECONDS:
                self._warned = time.monotonic()
                logger.warning("A webhook will be sent again: %s", failure.cause)
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def _is_erased(self, webhook: Webhook) -> bool:
        return await until_available(partial(is_erased, self._data, webhook))

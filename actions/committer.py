"""Users' own writes: published first, then applied with the workers' code so that the writer sees them at once.

The log alone is enough to accept a write, so what is only read as a courtesy is skipped while the store is down.
"""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from feedloom.facts.kinds import Facts
from feedloom.facts.later_acts import dated_after_earlier_acts
from feedloom.runtime.concurrency import chunks
from feedloom.schemas.events import Event
from feedloom.schemas.times import from_micros
from feedloom.storage.facts.registers import FINAL
from feedloom.storage.facts.users import StoredUser
from feedloom.storage.repositories import Repositories
from feedloom.streams.admission import admit_lines, checked_message
from feedloom.streams.log import Log
from feedloom_client.errors import NotFound, Unavailable

logger = logging.getLogger(__name__)

_EVENTS_PER_PUBLISH = 5_000


class Committer:
    def __init__(self, log: Log, data: Repositories, facts: Facts) -> None:
        self._log, self._data, self._facts = log, data, facts

    async def commit(self, event: Event, write: Callable[[Any], Awaitable[None]] | None = None) -> None:
        """`write` takes the place of that of the event's kind."""
        self._data.clock_check.require()
        await self._data.clock_history.note_jump()
        event = await dated_after_earlier_acts(event, self._facts, self._data)
        await self._log.publish([checked_message(event)])
        try:
            await (write or self._facts.kind_of(event).write)(event)
        except Unavailable as error:
            logger.warning("A write is in the log, and will show once a worker applies it: %s", error)

    async def commit_change(self, event: Event) -> None:
        """Dates the event after the value that it replaces, which a faster clock may have dated."""
        with suppress(Unavailable):
            event = replace(event, at=self.time_after(await self._facts.kind_of(event).stamp(event)))
        await self.commit(event)

    async def publish_lines(self, body: bytes) -> int:
        """The first bad line refuses them all."""
        self._data.clock_check.require()
        await self._data.clock_history.note_jump()
        now, set_back = self._data.clock(), self._data.clock_history.set_back
        messages = [
            checked_message(await dated_after_earlier_acts(event, self._facts, self._data))
            for event in admit_lines(body, set_back.later_time(now) if set_back else now)
        ]
        for chunk in chunks(messages, _EVENTS_PER_PUBLISH):
            await self._log.publish(chunk)
        return len(messages)

    async def refuse_deleted(self, **users_by_field: str) -> dict[str, StoredUser]:
        """Returns the users, unless the store is down."""
        users: dict[str, StoredUser] = {}
        with suppress(Unavailable):  # a worker erases whatever slips through
            users = await self._data.users.load(set(users_by_field.values()))
            for field, user in users_by_field.items():
                if users[user].deleted:
                    raise NotFound(f"{field}: this user is deleted")
        return users

    def time_after(self, stored_micros: int | None = None) -> datetime:
        """Now, unless the stored value came from a faster clock."""
        now = self._data.clock()
        return from_micros(now if stored_micros is None or stored_micros == FINAL else max(now, stored_micros + 1))

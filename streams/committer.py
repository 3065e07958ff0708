"""Users' own writes: published first, then applied with the workers' code so that the writer sees them at once.

The log alone is enough to accept a write, so what is only read as a courtesy is skipped while the store is down.
"""

import logging
from collections.abc import Awaitable
from contextlib import suppress
from datetime import datetime

from feedloom.schemas.errors import NotFound, Unavailable
from feedloom.schemas.events import Event, LikeEvent, PostCreated, PostDeleted, PostEvent, RelationEvent, UserEvent
from feedloom.schemas.times import from_micros
from feedloom.storage.concurrency import chunks
from feedloom.storage.reactions import Like
from feedloom.storage.registers import FINAL
from feedloom.storage.relations import Relation
from feedloom.storage.repositories import Repositories
from feedloom.streams.admission import admit_lines
from feedloom.streams.log import Log, message_for

logger = logging.getLogger(__name__)

_EVENTS_PER_PUBLISH = 5_000


class Committer:
    def __init__(self, log: Log, data: Repositories) -> None:
        self._log, self._data = log, data

    async def commit(self, event: Event) -> None:
        await self._log.publish([message_for(event)])
        try:
            await self._write_facts(event)
        except Unavailable as error:
            logger.warning("A write is in the log, and will show once a worker applies it: %s", error)

    async def publish_lines(self, body: bytes) -> int:
        messages = admit_lines(body, self._data.clock())
        for chunk in chunks(messages, _EVENTS_PER_PUBLISH):
            await self._log.publish(chunk)
        return len(messages)

    async def refuse_deleted(self, **users_by_field: str) -> None:
        with suppress(Unavailable):  # a worker erases whatever slips through
            users = await self._data.users.load(set(users_by_field.values()))
            for field, user in users_by_field.items():
                if users[user].deleted:
                    raise NotFound(f"{field}: this user is deleted")

    def time_after(self, stored_micros: int | None = None) -> datetime:
        """Now, unless the stored value came from a faster clock."""
        now = self._data.clock()
        return from_micros(now if stored_micros is None or stored_micros == FINAL else max(now, stored_micros + 1))

    async def time_after_reading(self, stored_micros: Awaitable[int | None]) -> datetime:
        try:
            return self.time_after(await stored_micros)
        except Unavailable:
            return self.time_after()

    async def _write_facts(self, event: Event) -> None:
        """Counting, fan-out and erasure are left to the workers."""
        data = self._data
        if isinstance(event, PostEvent):
            await data.posts.apply([event])
            if isinstance(event, PostDeleted) or (
                isinstance(event, PostCreated) and (event.reply_to or event.repost_of)
            ):
                await data.reactions.apply_links(await data.posts.links([event.post_id]))
        elif isinstance(event, RelationEvent):
            await data.relations.apply([Relation.of(event)])
        elif isinstance(event, LikeEvent):
            await data.reactions.apply_likes([Like.of(event)])
        elif isinstance(event, UserEvent):
            await data.users.apply([event])

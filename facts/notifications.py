"""The application's own notifications, and how far each user has seen theirs. All others follow from other facts."""

from collections.abc import AsyncIterator, Container, Mapping, Sequence

import msgspec

from feedloom.facts.interface import ErasureStage, FactKind, Place
from feedloom.facts.outcome import Outcome
from feedloom.runtime.concurrency import first
from feedloom.schemas.events import AnyNotificationEvent, Event, NotificationSent, NotificationsSeen
from feedloom.schemas.ids import key_digest
from feedloom.schemas.tables import SEEN, SENT_NOTIFICATIONS
from feedloom.schemas.times import from_micros, to_micros
from feedloom.storage.facts.registers import FINAL
from feedloom.storage.notifications.custom import stored_custom


class NotificationFacts(FactKind[AnyNotificationEvent]):
    events = AnyNotificationEvent

    async def write(self, event: AnyNotificationEvent) -> None:
        await self._write([event])

    async def apply(self, events: Sequence[AnyNotificationEvent]) -> Outcome:
        await self._write(events)
        if deleted := await self._data.users.deleted_among({event.user for event in events}):
            sent = [event for event in events if isinstance(event, NotificationSent) and event.user in deleted]
            await self._data.custom_notifications.erase([(event.user, key_digest(event.key)) for event in sent])
            await self._data.notifications.mark_seen([(user, FINAL) for user in deleted])
        return Outcome()

    async def stamp(self, event: AnyNotificationEvent) -> int | None:
        return None  # neither is settled by which came later

    def erasure_stages(self) -> Mapping[str, ErasureStage]:
        return {"notifications": self._erase_some}

    async def export(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        async for user, cell in self._data.store.scan(SEEN):
            if cell.stamp != FINAL and user not in deleted_users:
                yield _seen(user, cell.stamp)
        async for user, cell in self._data.store.scan(SENT_NOTIFICATIONS):
            if (sent := stored_custom(user, cell)) and user not in deleted_users:
                post, extra = str(sent.post) if sent.post else None, msgspec.json.decode(sent.extra)
                at = from_micros(sent.micros)
                yield NotificationSent(v=1, at=at, user=user, key=sent.key, actor=sent.actor, post=post, extra=extra)

    async def export_user(self, user: str) -> AsyncIterator[Event]:
        if (until := await self._data.notifications.seen_until(user)) is not None and until != FINAL:
            yield _seen(user, until)

    async def _write(self, events: Sequence[AnyNotificationEvent]) -> None:
        await self._data.custom_notifications.add([event for event in events if isinstance(event, NotificationSent)])
        untils = [(event.user, to_micros(event.until)) for event in events if isinstance(event, NotificationsSeen)]
        await self._data.notifications.mark_seen(untils)

    async def _erase_some(self, user: str, after: Place, most: int) -> list[Place]:
        digests = await first(most, self._data.custom_notifications.walk_digests(user, most, after.text))
        await self._data.custom_notifications.erase([(user, digest) for digest in digests])
        await self._data.notifications.mark_seen([(user, FINAL)])
        return [Place(text=digest) for digest in digests]


def _seen(user: str, until_micros: int) -> Event:
    return NotificationsSeen(v=1, at=from_micros(until_micros), user=user, until=from_micros(until_micros))

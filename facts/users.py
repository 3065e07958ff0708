"""A user's profile, suspension and deletion. A deletion hides the user at once, and starts their erasure."""

from collections.abc import AsyncIterator, Container, Mapping, Sequence

from feedloom.facts.field_events import Fields, edit_events, moderation_events
from feedloom.facts.interface import ErasureStage, FactKind
from feedloom.facts.outcome import Outcome
from feedloom.runtime.concurrency import bounded_map
from feedloom.schemas.events import (
    PROFILE_FIELDS,
    AnyUserEvent,
    ErasureStep,
    Event,
    UserDeleted,
    UserSuspended,
    UserUnsuspended,
    UserUpdated,
)
from feedloom.schemas.tables import USERS
from feedloom.schemas.times import NO_TIME
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.registers import FINAL
from feedloom.storage.store import scan_partitions
from feedloom.streams.log import message_for

_READS_AT_ONCE = 16


class UserFacts(FactKind[AnyUserEvent]):
    events = AnyUserEvent

    async def write(self, event: AnyUserEvent) -> None:
        await self._data.users.apply([event])

    async def apply(self, events: Sequence[AnyUserEvent]) -> Outcome:
        await self._data.users.apply(events)
        first_steps = {e.user: ErasureStep(v=1, at=e.at, user=e.user) for e in events if isinstance(e, UserDeleted)}
        # Deleting a user again resumes an erasure whose next step was lost with the log.
        unfinished = await bounded_map(self._data.finished_steps.first_unfinished, first_steps.values(), _READS_AT_ONCE)
        if messages := [message_for(step) for step in unfinished if step]:
            await self._log.publish(messages)
        return Outcome()

    async def stamp(self, event: AnyUserEvent) -> int | None:
        return await self._data.users.stamp(event.user)

    def erasure_stages(self) -> Mapping[str, ErasureStage]:
        return {}  # the deletion itself overwrites the profile

    async def export(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        async for user, cells in scan_partitions(self._data.store, USERS):
            if any(cell.stamp == FINAL for cell in cells):
                yield UserDeleted(v=1, at=NO_TIME, user=user)
                continue
            fields = {cell.position: cell for cell in cells}
            for event in (*moderation_events(fields, UserSuspended, UserUnsuspended, user=user), *_edits(user, fields)):
                yield event

    async def export_user(self, user: str) -> AsyncIterator[Event]:
        cells = (await self._data.store.get(USERS, [user])).get(user, [])
        for event in _edits(user, {cell.position: cell for cell in cells if cell.stamp != FINAL}):
            yield event


def _edits(user: str, fields: Fields) -> list[Event]:
    with Decoding(USERS, user):
        return list(edit_events(fields, PROFILE_FIELDS, UserUpdated, user=user))

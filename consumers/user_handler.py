"""The `users` topic. A deletion hides the user at once, and starts their erasure."""

from collections.abc import Sequence

from feedloom.consumers.handler import Outcome
from feedloom.schemas.events import ErasureStep, UserDeleted, UserEvent
from feedloom.storage.concurrency import bounded_map
from feedloom.storage.repositories import Repositories
from feedloom.streams.log import Log, message_for

_READS_AT_ONCE = 16


class UserHandler:
    batch_size = 500

    def __init__(self, data: Repositories, log: Log) -> None:
        self._data, self._log = data, log

    async def handle(self, events: Sequence[UserEvent]) -> Outcome:
        await self._data.users.apply(events)
        first_steps = {e.user: ErasureStep(v=1, at=e.at, user=e.user) for e in events if isinstance(e, UserDeleted)}
        # Deleting a user again resumes an erasure whose next step was lost with the log.
        unfinished = await bounded_map(self._data.erasure_marks.first_unfinished, first_steps.values(), _READS_AT_ONCE)
        if messages := [message_for(step) for step in unfinished if step]:
            await self._log.publish(messages)
        return Outcome()

"""Tells open streams when to send the count of unread notifications again."""

from collections.abc import Callable
from dataclasses import dataclass

from feedloom.runtime.concurrency import chunks
from feedloom.storage.repositories import Repositories
from feedloom.timeline.notifications.page import NotificationReads

_USERS_PER_READ = 1_000


@dataclass(slots=True, eq=False)
class UnreadWatch:
    """One stream's."""

    user: str
    wake: Callable[[], object]
    is_due: bool = True
    changed_at: int | None = None
    unread: int | None = None


class UnreadCounts:
    def __init__(self, data: Repositories, reads: NotificationReads) -> None:
        self._changes, self._reads = data.notifications.changed_at, reads
        self.watches: set[UnreadWatch] = set()

    async def look(self) -> None:
        """Wakes the streams whose users have a new cause, or have marked some as seen."""
        for watches in chunks(list(self.watches), _USERS_PER_READ):
            changed_at = await self._changes.load({watch.user for watch in watches})
            for watch in watches:
                if not watch.is_due and changed_at[watch.user] not in (0, watch.changed_at):
                    watch.is_due = True
                    watch.wake()

    async def news_for(self, watch: UnreadWatch) -> int | None:
        """The count, unless nothing has changed since it was last sent."""
        changed_at = (await self._changes.load([watch.user]))[watch.user]  # first, so that a later change differs
        unread = await self._reads.unread(watch.user)
        is_news = unread != watch.unread or changed_at not in (0, watch.changed_at)
        watch.is_due, watch.changed_at, watch.unread = False, changed_at, unread
        return unread if is_news else None

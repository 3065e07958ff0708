"""Each user's groups of notifications, latest first, and how far they have seen them.

A group of a whole day has one row, stamped with its latest cause, so that 100,000 likes are one row to step over.
Those rows are in the order of their days, and are sorted when they are read. Any other row's position has its time.
"""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from typing import NamedTuple

from feedloom.runtime.concurrency import first, together
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.tables import NOTIFICATIONS, NOTIFIED_AT, SEEN
from feedloom.schemas.times import DAY, NO_TIME, SECOND, Clock, to_micros
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.facts.reactions.cells import latest_first
from feedloom.storage.notifications.cause import GROUPED_BY_DAY, Cause
from feedloom.storage.store import Store, Write, stamp_of, walk

NEVER_SEEN = to_micros(NO_TIME)
_DAILY, _SINGLE = "d/", "s/"
_UNTIL, _LAST = "until", "last"
_NOTED_SECONDS = 3_600


class GroupRow(NamedTuple):
    """They sort latest first."""

    negated_micros: int
    """No cause of the group is later. The latest that is shown may be earlier, but is of the same day."""
    group: str


class Head(NamedTuple):
    seen_micros: int
    rows: list[GroupRow]
    whole: bool


def row_of(cause: Cause) -> Write[str, str]:
    is_daily = cause.kind in GROUPED_BY_DAY
    time = _DAILY + latest_first(cause.micros // DAY) if is_daily else _SINGLE + latest_first(cause.micros)
    return Write([cause.user], f"{time}/{cause.group}", b"", cause.micros)


class UserLists:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds, clock: Clock, days: int) -> None:
        self._store, self._tiers, self._bounds, self._clock, self._days = store, tiers, bounds, clock, days
        self.heads = Records[str, Head](tiers, "notifications", str, json_codec(Head), self._load_heads)
        self.changed_at = Records[str, int](tiers, "notified", str, json_codec(int), self._load_changes)
        """It only has to differ after a change, which tells an open stream to count again."""

    @property
    def oldest_micros(self) -> int:
        """Of a cause that is still shown."""
        return self._clock() - self._days * DAY

    @property
    def row_seconds(self) -> int:
        return (self._days + 1) * DAY // SECOND

    async def add(self, causes: Collection[Cause]) -> None:
        latest = {(cause.user, cause.group): cause for cause in sorted(causes, key=lambda each: each.micros)}
        await self._store.write(NOTIFICATIONS, map(row_of, latest.values()), self.row_seconds)
        await self._note_changed({cause.user for cause in causes})

    async def mark_seen(self, untils: Collection[tuple[str, int]]) -> None:
        """The stamp is the time itself, so the greatest stands."""
        await self._store.write(SEEN, [Write([user], _UNTIL, b"", micros) for user, micros in untils])
        await self._note_changed({user for user, _ in untils})

    async def seen_until(self, user: str) -> int | None:
        return await stamp_of(self._store, SEEN, user, _UNTIL)

    async def walk(self, user: str, start: GroupRow | None) -> AsyncGenerator[GroupRow, None]:
        """The rows after `start`, and those before it whose groups may have turned out to lie after it."""
        async with aclosing(self._daily(user, start)) as daily, aclosing(self._singles(user, start)) as singles:
            one, other = await together(anext(daily, None), anext(singles, None))
            while row := min(filter(None, (one, other)), default=None):
                yield row
                if row is one:
                    one = await anext(daily, None)
                else:
                    other = await anext(singles, None)

    async def _singles(self, user: str, start: GroupRow | None) -> AsyncGenerator[GroupRow, None]:
        after = f"{_SINGLE}{latest_first(-start.negated_micros)}/{start.group}" if start else _SINGLE
        until = f"{_SINGLE}{latest_first(self.oldest_micros)}0"
        page = self._bounds.cached_notifications + 1
        async for cell in walk(self._store, NOTIFICATIONS, user, page, after, until):
            yield GroupRow(-cell.stamp, cell.position.split("/", 2)[2])

    async def _daily(self, user: str, start: GroupRow | None) -> AsyncGenerator[GroupRow, None]:
        after = _DAILY + (latest_first(-start.negated_micros // DAY) if start else "")
        until = f"{_DAILY}{latest_first(self.oldest_micros // DAY)}0"
        of_one_day: list[GroupRow] = []
        async for cell in walk(self._store, NOTIFICATIONS, user, 2 * self._bounds.cached_notifications, after, until):
            if of_one_day and cell.stamp // DAY != -of_one_day[0].negated_micros // DAY:
                for row in sorted(of_one_day):
                    yield row
                of_one_day = []
            of_one_day.append(GroupRow(-cell.stamp, cell.position.split("/", 2)[2]))
        for row in sorted(of_one_day):
            yield row

    async def _note_changed(self, users: Collection[str]) -> None:
        if users:
            await self._store.write(NOTIFIED_AT, [Write(sorted(users), _LAST, b"", self._clock())], _NOTED_SECONDS)
            await self._tiers.invalidate((self.heads, users), (self.changed_at, users))

    async def _load_heads(self, users: Collection[str]) -> dict[str, Head]:
        size, heads = self._bounds.cached_notifications, {}
        for user in users:
            rows, seen = await first(size + 1, self.walk(user, None)), await self.seen_until(user)
            heads[user] = Head(NEVER_SEEN if seen is None else seen, rows[:size], len(rows) <= size)
        return heads

    async def _load_changes(self, users: Collection[str]) -> dict[str, int]:
        found = await self._store.get(NOTIFIED_AT, users)
        return {user: found[user][0].stamp if user in found else 0 for user in users}

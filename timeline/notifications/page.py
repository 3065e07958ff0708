"""Serves a user's notifications, and counts those that are unread. Both judge by the same code, so they agree."""

import heapq
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import aclosing
from typing import Any, Self

from msgspec import Raw

from feedloom.runtime.concurrency import async_chunks
from feedloom.schemas.ids import key_digest
from feedloom.schemas.times import from_micros
from feedloom.storage.notifications.user_lists import GroupRow, Head
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import NotificationCursor, decode_cursor
from feedloom.timeline.notifications.judging import Group, Judge
from feedloom.timeline.paging import Candidates, fill_page
from feedloom.timeline.post_context import PostLoader, Viewer
from feedloom.timeline.post_paging import first_round
from feedloom.timeline.presenting import present_author, unmuted_as_json
from feedloom_client.views import Notification, NotificationPage

MOST_COUNTED, SHOWN_ACTORS = 100, 3
_OF_POSTS = ("reply", "quote", "mention")


class NotificationReads:
    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def page(self, user: str, kinds: Collection[str], limit: int, cursor: str | None) -> NotificationPage:
        start = decode_cursor(cursor, NotificationCursor)
        if (own := await _UserNotifications.open(self._data, user)) is None:
            return NotificationPage([], None, 0)
        groups = own.in_order(kinds, GroupRow(-start.micros, start.group) if start else None, first_round(limit))
        page = await fill_page(groups, limit, self._data.bounds.hidden_entries)
        return NotificationPage(await own.present(page.items), page.next_cursor, await own.unread())

    async def unread(self, user: str) -> int:
        own = await _UserNotifications.open(self._data, user)
        return await own.unread() if own else 0


class _UserNotifications:
    """For one request."""

    def __init__(self, data: Repositories, user: str, viewer: Viewer, head: Head) -> None:
        self._data, self._user, self._viewer, self._head, self._judge = data, user, viewer, head, Judge(data, viewer)
        self._groups: dict[str, Group | None] = {}

    @classmethod
    async def open(cls, data: Repositories, user: str) -> Self | None:
        """None for a deleted user."""
        heads: dict[str, Head] = {}
        viewer = await Viewer.load(data, user, data.notifications.heads.want([user], heads), with_relationships=True)
        return cls(data, user, viewer, heads[user]) if viewer.id else None

    async def unread(self) -> int:
        seen, unread, judged = self._head.seen_micros, set[str](), 0
        rows = self._rows(None, lambda row: -row.negated_micros > seen)
        async with aclosing(async_chunks(rows, min(MOST_COUNTED, self._data.bounds.entries_per_round))) as parts:
            async for some in parts:
                groups = await self._judged([row.group for row in some])
                unread |= {group.name for group in groups if group.shown[0].micros > seen}
                if (
                    len(unread) >= MOST_COUNTED
                    or (judged := judged + len(some)) >= self._data.bounds.judged_notifications
                ):
                    break
        return min(len(unread), MOST_COUNTED)

    async def in_order(self, kinds: Collection[str], start: GroupRow | None, at_once: int) -> Candidates[Group]:
        """A row's time is only a bound, so a group waits until no later row can come before it."""
        names = {"post" if kind in _OF_POSTS else kind for kind in kinds}
        waiting: list[GroupRow] = []
        met: set[str] = set()
        async with aclosing(async_chunks(self._rows(start), at_once)) as parts:
            async for some in parts:
                wanted = [row.group for row in some if not names or row.group.partition("/")[0] in names]
                groups = {g.name: g for g in await self._judged(wanted) if not kinds or g.kind in kinds}
                for row in some:
                    if (group := groups.get(row.group)) and row.group not in met:
                        met.add(row.group)
                        if (place := GroupRow(-group.shown[0].micros, row.group)) > (start or ()):
                            heapq.heappush(waiting, place)
                    while waiting and waiting[0] <= row:
                        yield self._candidate(heapq.heappop(waiting))
                    if not group and row > (start or ()):
                        yield NotificationCursor(-row.negated_micros, row.group), None
        for place in sorted(waiting):
            yield self._candidate(place)

    async def present(self, groups: list[Group]) -> list[Notification]:
        await self._judge.find(groups, MOST_COUNTED)
        context = await PostLoader(self._data, self._viewer).load({group.post: None for group in groups if group.post})
        items = []
        for group in groups:
            at, post, users = group.shown[0].micros, context.posts.get(group.post or 0), self._judge.users
            ready: dict[str, Any] = {"post": Raw(unmuted_as_json(context, post))} if post else {}  # JSON already
            ready |= {"extra": group.custom.extra} if group.custom else {}
            items.append(
                Notification(
                    id=key_digest(group.name),
                    kind=group.kind,
                    reaction=group.reaction,
                    at=from_micros(at),
                    seen=at <= self._head.seen_micros,
                    count=min(len(group.shown), MOST_COUNTED),
                    actors=[present_author(c.actor, users[c.actor]) for c in group.shown[:SHOWN_ACTORS] if c.actor],
                    **ready,
                )
            )
        return items

    def _candidate(self, place: GroupRow) -> tuple[NotificationCursor, Group | None]:
        return NotificationCursor(-place.negated_micros, place.group), self._groups[place.group]

    async def _judged(self, names: list[str]) -> list[Group]:
        if new := [name for name in names if name not in self._groups]:
            self._groups |= dict.fromkeys(new) | {group.name: group for group in await self._judge.open(new)}
        return [group for name in names if (group := self._groups[name])]

    async def _rows(
        self, start: GroupRow | None, is_wanted: Callable[[GroupRow], object] = bool
    ) -> AsyncGenerator[GroupRow, None]:
        """They end at the first that is not wanted."""
        _, cached, whole = self._head
        for row in () if start else cached:
            if not is_wanted(row):
                return
            yield row
        if start or not whole:
            async with aclosing(self._data.notifications.walk(self._user, start or cached[-1])) as rows:
                async for row in rows:
                    if not is_wanted(row):
                        return
                    if start or row > cached[-1]:
                        yield row

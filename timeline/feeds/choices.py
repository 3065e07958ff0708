"""Serves the tags, groups and lists that a user has chosen."""

from collections.abc import AsyncGenerator

from feedloom.runtime.concurrency import async_chunks
from feedloom.schemas.ids import GROUP_PREFIX, TAG_PREFIX
from feedloom.schemas.words import fold_tag
from feedloom.storage.facts.lists import past
from feedloom.storage.facts.subscriptions import Subscription
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import ListCursor, TargetCursor, decode_cursor
from feedloom.timeline.paging import SPARE_ROWS, Candidates, fill_page
from feedloom_client.views import Listed, Page


class Choices:
    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def tags(self, user: str, limit: int, cursor: str | None) -> Page[Listed]:
        candidates = (
            (TargetCursor(each.source.removeprefix(TAG_PREFIX)), None if each.removed else Listed(fold_tag(each.name)))
            async for each in self._subscriptions(TAG_PREFIX, user, limit, cursor)
        )
        return await self._page(user, candidates, limit)

    async def groups(self, user: str, limit: int, cursor: str | None, *, for_token: bool = False) -> Page[Listed]:
        memberships = self._subscriptions(GROUP_PREFIX, user, limit, cursor)

        async def candidates() -> Candidates[Listed]:
            async for chunk in async_chunks(memberships, limit + SPARE_ROWS):
                shown = {each.name for each in chunk if not each.removed}
                if for_token:
                    shown = {
                        i
                        for i, each in (await self._data.groups.records.load(shown)).items()
                        if each.access != "hidden"
                    }
                for each in chunk:
                    yield TargetCursor(each.name), Listed(each.name) if each.name in shown else None

        return await self._page(user, candidates(), limit)

    async def lists(self, user: str, limit: int, cursor: str | None) -> Page[Listed]:
        start = decode_cursor(cursor, ListCursor) or ListCursor("")
        candidates = (
            (ListCursor(past(member)), None if member.removed else Listed(member.list_id))
            async for member in self._data.lists.walk_firsts(user, start.after)
        )
        return await self._page(user, candidates, limit)

    def _subscriptions(
        self, prefix: str, user: str, limit: int, cursor: str | None
    ) -> AsyncGenerator[Subscription, None]:
        start = decode_cursor(cursor, TargetCursor) or TargetCursor("")
        return self._data.relations.subscriptions.walk(user, limit + SPARE_ROWS, prefix, start.after)

    async def _page(self, user: str, candidates: Candidates[Listed], limit: int) -> Page[Listed]:
        if (await self._data.users.get(user)).deleted:
            return Page([], None)
        return await fill_page(candidates, limit, self._data.bounds.hidden_entries)

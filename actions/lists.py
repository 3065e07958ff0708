"""Adding a user to a list, and removing them."""

from feedloom.actions.committer import Committer
from feedloom.schemas.events import AnyListEvent, ListAdded, ListRemoved
from feedloom.schemas.settings import Settings
from feedloom.storage.facts.lists import list_name
from feedloom.storage.repositories import Repositories
from feedloom_client.errors import InvalidValue


class ListActions:
    def __init__(self, committer: Committer, data: Repositories, settings: Settings) -> None:
        self._committer, self._data, self._settings = committer, data, settings

    async def add(self, user: str, list_id: str, target: str, *, by_token: bool) -> None:
        await self._committer.refuse_deleted(user=user, target=target)
        if by_token:
            await self._check_limits(user, list_id, target)
        await self._commit(ListAdded, user, list_id, target)

    async def remove(self, user: str, list_id: str, target: str) -> None:
        await self._committer.refuse_deleted(user=user)
        await self._commit(ListRemoved, user, list_id, target)

    async def _check_limits(self, user: str, list_id: str, target: str) -> None:
        lists, settings, name = self._data.lists, self._settings, list_name(user, list_id)
        members = (await lists.members.load([name]))[name]
        if target not in members and len(members) >= settings.list_members:
            raise InvalidValue(f"target: a list may have at most {settings.list_members} members")
        if not members and sum([not first.removed async for first in lists.walk_firsts(user)]) >= settings.user_lists:
            raise InvalidValue(f"list: a user may have at most {settings.user_lists}")

    async def _commit(self, event: type[AnyListEvent], user: str, list_id: str, target: str) -> None:
        at = self._committer.time_after()
        await self._committer.commit_change(event(v=1, at=at, user=user, list=list_id, target=target))

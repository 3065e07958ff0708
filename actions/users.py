"""Changing a profile, and suspending or deleting a user."""

from collections.abc import Mapping
from typing import Any

from feedloom.actions.committer import Committer
from feedloom.schemas.events import UserDeleted, UserSuspended, UserUnsuspended, UserUpdated
from feedloom.storage.repositories import Repositories
from feedloom_client.errors import Forbidden


class UserActions:
    def __init__(self, committer: Committer, data: Repositories) -> None:
        self._committer, self._data = committer, data

    async def update(self, user: str, changes: Mapping[str, Any]) -> None:
        await self._committer.refuse_deleted(user=user)
        if changes:
            await self._committer.commit_change(UserUpdated(v=1, at=self._committer.time_after(), user=user, **changes))

    async def set_suspended(self, user: str, *, suspended: bool) -> None:
        await self._committer.refuse_deleted(user=user)
        event = UserSuspended if suspended else UserUnsuspended
        await self._committer.commit_change(event(v=1, at=self._committer.time_after(), user=user))

    async def delete(self, user: str) -> None:
        await self._committer.commit(UserDeleted(v=1, at=self._committer.time_after(), user=user))

    async def refuse_suspended(self, user: str) -> None:
        if (await self._data.users.get(user)).suspended:
            raise Forbidden("user: this user is suspended, so their token can only read, delete and undo")

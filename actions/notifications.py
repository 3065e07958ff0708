"""Marking notifications as seen, and sending one of the application's own."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from feedloom.actions.committer import Committer
from feedloom.schemas.events import NotificationSent, NotificationsSeen, check_dates
from feedloom.schemas.ids import is_serial
from feedloom.storage.repositories import Repositories
from feedloom_client.errors import InvalidValue, NotFound
from feedloom_client.names import parse_post_name


class NotificationActions:
    def __init__(self, committer: Committer, data: Repositories) -> None:
        self._committer, self._data = committer, data

    async def mark_seen(self, user: str, until: datetime) -> None:
        check_dates(
            event := NotificationsSeen(v=1, at=self._committer.time_after(), user=user, until=until), self._data.clock()
        )
        await self._committer.refuse_deleted(user=user)
        await self._committer.commit(event)

    async def send(self, user: str, fields: Mapping[str, Any]) -> None:
        post = None if fields["post"] is None else await self._post_id(fields["post"])
        event = NotificationSent(v=1, at=self._committer.time_after(), user=user, **{**fields, "post": post})
        await self._committer.refuse_deleted(user=user)
        await self._committer.commit(event)

    async def _post_id(self, name: str | int) -> int:
        [post_id] = await self._data.post_keys.resolve([parse_post_name(name, "post")])
        if post_id is None:
            raise NotFound("post: no post has this key")
        if is_serial(post_id):
            raise InvalidValue(f"post: {post_id} is no Feedloom id. Give your own id as key:{post_id}")
        return post_id

"""Changing a group, joining and leaving one, and following a tag."""

from collections.abc import Mapping
from typing import Any

from feedloom.actions.committer import Committer
from feedloom.schemas.events import GroupUpdated, MemberAdded, MemberRemoved, TagFollowed, TagUnfollowed
from feedloom.schemas.ids import GROUP_PREFIX, TAG_PREFIX, group_source, tag_source
from feedloom.schemas.settings import Settings
from feedloom.storage.repositories import Repositories
from feedloom.timeline.feeds.groups import GroupReads
from feedloom_client.errors import Forbidden, InvalidValue


class SubscriptionActions:
    def __init__(self, committer: Committer, data: Repositories, settings: Settings) -> None:
        self._committer, self._data, self._settings = committer, data, settings

    async def update_group(self, group: str, changes: Mapping[str, Any]) -> None:
        if changes:
            await self._committer.commit_change(
                GroupUpdated(v=1, at=self._committer.time_after(), group=group, **changes)
            )

    async def join(self, user: str, group: str, *, by_token: bool) -> None:
        await self._committer.refuse_deleted(user=user)
        if by_token:
            access = (await GroupReads(self._data).stored(group, for_token=True)).access
            groups = await self._sources(user, GROUP_PREFIX)
            if group_source(group) in groups:
                return  # a new event could undo the application's removal of them meanwhile
            if access != "open":
                raise Forbidden("group: it is closed, so only the application can add members")
            if len(groups) >= self._settings.user_groups:
                raise InvalidValue(f"group: a user may be in at most {self._settings.user_groups}")
        await self._committer.commit_change(MemberAdded(v=1, at=self._committer.time_after(), user=user, group=group))

    async def leave(self, user: str, group: str) -> None:
        await self._committer.refuse_deleted(user=user)
        await self._committer.commit_change(MemberRemoved(v=1, at=self._committer.time_after(), user=user, group=group))

    async def follow_tag(self, user: str, tag: str, *, by_token: bool) -> None:
        await self._committer.refuse_deleted(user=user)
        if by_token and len(await self._sources(user, TAG_PREFIX) | {tag_source(tag)}) > self._settings.user_tags:
            raise InvalidValue(f"tag: a user may follow at most {self._settings.user_tags}")
        await self._committer.commit_change(TagFollowed(v=1, at=self._committer.time_after(), user=user, tag=tag))

    async def unfollow_tag(self, user: str, tag: str) -> None:
        await self._committer.refuse_deleted(user=user)
        await self._committer.commit_change(TagUnfollowed(v=1, at=self._committer.time_after(), user=user, tag=tag))

    async def _sources(self, user: str, prefix: str) -> set[str]:
        subscriptions = (await self._data.relations.records.load([user]))[user].subscriptions
        return {source for source in subscriptions if source.startswith(prefix)}

"""Serves a group's profile, and says who may read it."""

from msgspec import UNSET

from feedloom.schemas.ids import group_source
from feedloom.storage.facts.groups import StoredGroup
from feedloom.storage.repositories import Repositories
from feedloom.timeline.post_context import Viewer
from feedloom_client.errors import Forbidden, NotFound
from feedloom_client.views import Group, GroupCounts


class GroupReads:
    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def stored(self, group: str, *, for_token: bool) -> StoredGroup:
        if (stored := await self._data.groups.get(group)).access == "hidden" and for_token:
            raise NotFound("group: there is no such group")
        return stored

    async def profile(self, group: str, viewer: str | None, *, for_token: bool = False) -> Group:
        stored, source = await self.stored(group, for_token=for_token), group_source(group)
        return Group(
            id=group,
            name=stored.name,
            extra=stored.extra,  # type: ignore[arg-type]  # still JSON, which the answer takes as it is
            access=stored.access,
            counts=GroupCounts((await self._data.follower_counts.load([source]))[source]),
            member=UNSET if viewer is None else await self.has_member(group, await Viewer.load(self._data, viewer)),
        )

    async def refuse_outsider(self, group: str, user: str) -> None:
        """For a user's token."""
        is_open = (await self.stored(group, for_token=True)).access == "open"
        if not (is_open or await self.has_member(group, await Viewer.load(self._data, user))):
            raise Forbidden("group: it is closed, so only its members see who is in it")

    async def has_member(self, group: str, viewer: Viewer) -> bool:
        if viewer.relationships:
            return group_source(group) in viewer.relationships.subscriptions
        return viewer.id is not None and bool(
            await self._data.relations.subscriptions.among(viewer.id, [group_source(group)])
        )

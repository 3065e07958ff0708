"""Serves profiles."""

from collections.abc import Sequence

from msgspec import UNSET

from feedloom.storage.facts.users import StoredUser
from feedloom.storage.repositories import Repositories
from feedloom_client.errors import NotFound
from feedloom_client.views import Profile, ProfileCounts, Relation


class Profiles:
    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def one(self, user: str, viewer: str | None, *, for_server: bool) -> Profile:
        if not (found := await self.many([user], viewer, for_server=for_server)):
            raise NotFound("user: this user is deleted")
        return found[0]

    async def many(self, users: Sequence[str], viewer: str | None, *, for_server: bool) -> list[Profile]:
        """In the order asked, without the deleted ones."""
        data, distinct = self._data, set(users)
        stored: dict[str, StoredUser] = {}
        followers: dict[str, int] = {}
        following: dict[str, int] = {}
        await data.tiers.fetch(
            data.users.records.want(distinct if viewer is None else distinct | {viewer}, stored),
            data.follower_counts.want(distinct, followers),
            data.relations.following_counts.want(distinct, following),
        )
        relations = await data.relations.between(viewer, distinct) if viewer and not stored[viewer].deleted else {}

        def profile_of(user: str) -> Profile:
            own, is_theirs = stored[user], viewer == user or (for_server and viewer is None)
            return Profile(
                id=user,
                name=own.name,
                avatar_url=own.avatar_url,
                interests=list(own.interests) if is_theirs or for_server else UNSET,
                extra=own.extra,  # type: ignore[arg-type]  # still JSON, which the answer takes as it is
                locked=own.locked,
                private=own.private,
                muted_words=list(own.muted_words) if is_theirs else UNSET,
                suspended=own.suspended if is_theirs else UNSET,
                counts=ProfileCounts(followers[user], following[user]),
                relation=UNSET if viewer is None else relations.get(user, Relation()),
            )

        return [profile_of(user) for user in users if not stored[user].deleted]

"""Following, blocking and muting, undoing each, and answering a request to follow."""

from collections.abc import Mapping

from msgspec.structs import asdict

from feedloom.actions.committer import Committer
from feedloom.facts.relations import ADDED_AND_REMOVED
from feedloom.schemas.events import AnyRelationEvent, FollowAdded, FollowRequested
from feedloom.schemas.times import SECOND, from_micros
from feedloom.storage.facts.relations import Follow, Relation, RelationKind
from feedloom.storage.repositories import Repositories
from feedloom_client.errors import Forbidden, InvalidValue, NotFound

_MILLISECOND = SECOND // 1_000
_WRITE_MICROS = 2 * SECOND


class RelationActions:
    def __init__(self, committer: Committer, data: Repositories) -> None:
        self._committer, self._data = committer, data

    async def follow(self, user: str, target: str, options: Mapping[str, bool], most_follows: int | None) -> bool:
        """False if it could only be requested. `most_follows` is for users who act by themselves, not the application.

        Unlike other writes it needs the store, since a follow of a private account would show its posts.
        """
        await self._committer.refuse_deleted(user=user, target=target)
        followee, stored = await self._data.users.get(target), await self._stored_follow(user, target)
        if most_follows is not None:
            await self._check_own_follow(user, target, stored, most_follows, followee.locked and not followee.private)
        if not stored or stored.removed or not (stored.holds or followee.private):
            await self._commit(FollowRequested if followee.private else FollowAdded, user, target, **options)
            return not followee.private
        # Dated just after what it changes, so that it cannot undo what the target does meanwhile.
        at = from_micros(stored.stamp + _MILLISECOND) if followee.private else self._committer.time_after(stored.stamp)
        again = FollowAdded if stored.holds else FollowRequested
        if not followee.private or Follow(**options) != stored.follow:
            await self._committer.commit(again(v=1, at=at, user=user, target=target, backfill=True, **options))
        return stored.holds

    async def approve(self, user: str, follower: str, *, needs_request: bool) -> None:
        await self._committer.refuse_deleted(user=user, follower=follower)
        stored = await self._stored_follow(follower, user)
        if stored and stored.requested:
            # Dated a little back, so that a withdrawal which is on its way wins.
            at = from_micros(max(stored.stamp + 2 * _MILLISECOND, self._data.clock() - _WRITE_MICROS))
            options = asdict(stored.follow)
            await self._committer.commit(FollowAdded(v=1, at=at, user=follower, target=user, approved=True, **options))
        elif not (stored and stored.holds):
            if needs_request:
                raise NotFound("follower: this user has not asked to follow")
            await self._commit(FollowAdded, follower, user, approved=True)

    async def remove_follower(self, user: str, follower: str) -> None:
        await self._committer.refuse_deleted(user=user)
        await self._commit(ADDED_AND_REMOVED[RelationKind.FOLLOW][1], follower, user)

    async def add(self, kind: RelationKind, user: str, target: str) -> None:
        await self._committer.refuse_deleted(user=user, target=target)
        await self._commit(ADDED_AND_REMOVED[kind][0], user, target)

    async def remove(self, kind: RelationKind, user: str, target: str) -> None:
        await self._committer.refuse_deleted(user=user)
        await self._commit(ADDED_AND_REMOVED[kind][1], user, target)

    async def _stored_follow(self, user: str, target: str) -> Relation | None:
        return (await self._data.relations.follows_of(target, [user])).get(user)

    async def _check_own_follow(
        self, user: str, target: str, stored: Relation | None, most_follows: int, is_locked: bool
    ) -> None:
        if target in (await self._data.relations.relationships_with(user, [target])).blocked:
            raise Forbidden("target: one of the two users blocks the other")
        if is_locked and not (stored and stored.holds):
            raise Forbidden("target: this user is locked, so only the application can add followers")
        if stored is None or stored.removed:
            own = (await self._data.relations.records.load([user]))[user]
            if len(own.follows) + own.requests >= most_follows:
                raise InvalidValue(f"target: a user may follow at most {most_follows} others")

    async def _commit(self, event: type[AnyRelationEvent], user: str, target: str, **options: bool) -> None:
        at = self._committer.time_after()
        await self._committer.commit_change(event(v=1, at=at, user=user, target=target, **options))

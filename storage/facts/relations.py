"""Follows, mutes and blocks. Each user's partition has their own, and the mutes and blocks aimed at them."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Iterable
from enum import StrEnum
from typing import Any, NamedTuple, Self, assert_never

import msgspec
from msgspec import Struct

from feedloom.runtime.concurrency import both, together
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.events import (
    AnyRelationEvent,
    BlockAdded,
    BlockRemoved,
    FollowAdded,
    FollowRemoved,
    FollowRequested,
    MuteAdded,
    MuteRemoved,
)
from feedloom.schemas.tables import RELATIONS
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.registers import FINAL, PRESENT, REMOVED, encode_register, is_removed, payload
from feedloom.storage.facts.subscriptions import Subscription, Subscriptions
from feedloom.storage.store import Cell, Store, Write, stamp_of, walk
from feedloom_client import views


class RelationKind(StrEnum):
    """The value is the prefix of the position."""

    BLOCK = "b"
    FOLLOW = "f"
    MUTE = "m"


_BLOCKED_BY = "r"
_MUTED_BY = "z"  # only erasure reads these, so they sort last
_REVERSE = {RelationKind.BLOCK: _BLOCKED_BY, RelationKind.MUTE: _MUTED_BY}
_FORWARD = {prefix: kind for kind, prefix in _REVERSE.items()}


class Follow(Struct, omit_defaults=True, frozen=True):
    close_friend: bool = False
    reposts: bool = True


_FOLLOW = msgspec.json.Decoder(Follow)
_REQUESTED = PRESENT + b"~"  # as bytes, a request lies above a follow's JSON and below a removal, which settles ties


class Relation(NamedTuple):
    kind: RelationKind
    user: str
    target: str
    register: bytes = REMOVED
    stamp: int = FINAL
    """By default, the relation's erasure."""

    @classmethod
    def of(cls, event: AnyRelationEvent) -> Self:
        match event:
            case FollowAdded():
                kind, register = RelationKind.FOLLOW, encode_register(Follow(event.close_friend, event.reposts))
            case FollowRequested():
                options = msgspec.json.encode(Follow(event.close_friend, event.reposts))
                kind, register = RelationKind.FOLLOW, _REQUESTED + options
            case FollowRemoved():
                kind, register = RelationKind.FOLLOW, REMOVED
            case BlockAdded():
                kind, register = RelationKind.BLOCK, PRESENT
            case BlockRemoved():
                kind, register = RelationKind.BLOCK, REMOVED
            case MuteAdded():
                kind, register = RelationKind.MUTE, PRESENT
            case MuteRemoved():
                kind, register = RelationKind.MUTE, REMOVED
            case _:
                assert_never(event)
        return cls(kind, event.user, event.target, register, event.stamp)

    @property
    def removed(self) -> bool:
        return is_removed(self.register)

    @property
    def requested(self) -> bool:
        return self.register.startswith(_REQUESTED)

    @property
    def holds(self) -> bool:
        """A request is no follow."""
        return holds(self.register)

    @property
    def follow(self) -> Follow:
        """The options of a follow or a request."""
        return _follow_in(self.register, self.user)


def holds(register: bytes) -> bool:
    return not register.startswith((REMOVED, _REQUESTED))


def _follow_in(register: bytes, user: str) -> Follow:
    with Decoding(RELATIONS, user):
        return _FOLLOW.decode(payload(register).removeprefix(_REQUESTED[1:]))


def stored_relation(user: str, cell: Cell[str]) -> Relation | None:
    """None for the copy of one that is aimed at the user."""
    prefix, _, target = cell.position.partition("/")
    return None if prefix in _FORWARD else Relation(RelationKind(prefix), user, target, cell.value, cell.stamp)


class Relationships(Struct, omit_defaults=True):
    """How one user stands with others now."""

    follows: set[str] = set()
    close_friends: set[str] = set()
    reposts_off: set[str] = set()
    muted: set[str] = set()
    blocked: set[str] = set()
    """Whichever of the two blocks the other."""
    subscriptions: set[str] = set()
    """The sources that are groups and tags."""
    requests: int = 0
    """Those that the user has made, and that still wait."""
    lacks_blockers: bool = False
    """Too many have blocked the user to load them all."""
    claims: Any = None
    """The user's claims on their sources, as their last page of home sorted them."""

    def add(self, user: str, cell: Cell[str]) -> None:
        if cell.value.startswith(_REQUESTED):
            self.requests += 1
        elif not is_removed(cell.value):
            prefix, _, other = cell.position.partition("/")
            if prefix == RelationKind.FOLLOW:
                self.follows.add(other)
                follow = _follow_in(cell.value, user)
                if follow.close_friend:
                    self.close_friends.add(other)
                if not follow.reposts:
                    self.reposts_off.add(other)
            else:
                (self.muted if prefix == RelationKind.MUTE else self.blocked).add(other)

    @property
    def sources(self) -> set[str]:
        return self.follows | self.subscriptions if self.subscriptions else self.follows

    @property
    def shown_sources(self) -> set[str]:
        return self.sources - self.muted - self.blocked if self.muted or self.blocked else self.sources


_CODEC = json_codec(Relationships, empty_bytes=3_200, copies=2)  # the claims name the followees again


class Relations:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds) -> None:
        self._store, self._tiers, self._bounds = store, tiers, bounds
        self.subscriptions = Subscriptions(store, bounds)
        self.records = Records[str, Relationships](tiers, "ties", str, _CODEC, self._load_relationships)
        self.following_counts = Records[str, int](tiers, "following", str, json_codec(int), self._count_follows)

    async def apply(self, relations: Iterable[Relation]) -> None:
        # Imported follows of one target mostly share their cell, and so become one bulk write.
        users_by_cell: dict[tuple[str, bytes, int], list[str]] = defaultdict(list)
        for kind, user, target, register, stamp in relations:
            users_by_cell[f"{kind}/{target}", register, stamp].append(user)
            if reverse := _REVERSE.get(kind):
                users_by_cell[f"{reverse}/{user}", register, stamp].append(target)
        await self._store.write(RELATIONS, (Write(users, *cell) for cell, users in users_by_cell.items()))
        changed = (users for (position, _, _), users in users_by_cell.items() if not position.startswith(_MUTED_BY))
        users = set[str]().union(*changed)
        await self._tiers.invalidate((self.records, users), (self.following_counts, users))

    async def apply_subscriptions(self, subscriptions: Collection[Subscription]) -> None:
        await self.subscriptions.write(subscriptions)
        await self.records.invalidate({each.user for each in subscriptions})

    async def relationships(self, user: str) -> Relationships:
        relationships, subscriptions = await both(self._with_users(user), self.subscriptions.sources(user))
        relationships.subscriptions = subscriptions
        return relationships

    async def sources(self, user: str) -> set[str]:
        return set[str]().union(*await together(self.followees(user), self.subscriptions.sources(user)))

    async def _with_users(self, user: str) -> Relationships:
        relationships, blockers = Relationships(), 0
        async for cell in walk(self._store, RELATIONS, user, self._bounds.cells_per_page, until=_MUTED_BY):
            blockers += cell.position.startswith(_BLOCKED_BY)  # they sort after the user's own relations
            if blockers > self._bounds.blockers:
                relationships.lacks_blockers = True
                break
            relationships.add(user, cell)
        return relationships

    async def relationships_with(self, user: str, others: Collection[str]) -> Relationships:
        relationships = Relationships()
        if positions := [f"{prefix}/{other}" for prefix in (*RelationKind, _BLOCKED_BY) for other in others]:
            for cell in (await self._store.get(RELATIONS, [user], positions)).get(user, []):
                relationships.add(user, cell)
        return relationships

    async def between(self, viewer: str, others: Collection[str]) -> dict[str, views.Relation]:
        """In two reads, however many others there are."""
        positions = [f"{prefix}/{other}" for prefix in (*RelationKind, _BLOCKED_BY) for other in others]
        found = await self._store.get(RELATIONS, [viewer], positions) if others else {}
        theirs = await self.follows_of(viewer, others)
        own = {cell.position: cell.value for cell in found.get(viewer, [])}

        def relation_to(other: str) -> views.Relation:
            block, follow, mute, blocked_by = (own.get(f"{p}/{other}", REMOVED) for p in (*RelationKind, _BLOCKED_BY))
            their_follow = theirs[other].register if other in theirs else REMOVED
            return views.Relation(
                following=holds(follow),
                followed_by=holds(their_follow),
                requested=follow.startswith(_REQUESTED),
                requested_by=their_follow.startswith(_REQUESTED),
                blocking=holds(block),
                blocked_by=holds(blocked_by),
                muting=holds(mute),
            )

        return {other: relation_to(other) for other in others}

    async def follows_of(self, target: str, users: Collection[str]) -> dict[str, Relation]:
        """By user, in whichever state each is stored."""
        found = await self._store.get(RELATIONS, users, [f"{RelationKind.FOLLOW}/{target}"])
        return {user: Relation(RelationKind.FOLLOW, user, target, *cell[1:]) for user, (cell,) in found.items()}

    async def followees(self, user: str) -> set[str]:
        follows = self.walk(RelationKind.FOLLOW, user, self._bounds.cells_per_page)
        return {relation.target async for relation in follows if relation.holds}

    async def walk(self, kind: RelationKind, user: str, page: int, after: str = "") -> AsyncGenerator[Relation, None]:
        """The user's own of one kind, by target, removed ones included."""
        async for cell in walk(self._store, RELATIONS, user, page, f"{kind}/{after}", f"{kind}0"):
            yield Relation(kind, user, cell.position.partition("/")[2], cell.value, cell.stamp)

    async def walk_erasures(self, user: str, page: int, after: str) -> AsyncGenerator[tuple[str, Relation], None]:
        """Each position in the user's partition, with the change that erases its relation on both sides."""
        async for position, _, _ in walk(self._store, RELATIONS, user, page, after):
            prefix, _, other = position.partition("/")
            forward = _FORWARD.get(prefix)
            yield position, Relation(forward, other, user) if forward else Relation(RelationKind(prefix), user, other)

    async def stamp(self, kind: RelationKind, user: str, target: str) -> int | None:
        return await stamp_of(self._store, RELATIONS, user, f"{kind}/{target}")

    async def _load_relationships(self, users: Collection[str]) -> dict[str, Relationships]:
        return {user: await self.relationships(user) for user in users}

    async def _count_follows(self, users: Collection[str]) -> dict[str, int]:
        most, follow = self._bounds.counted_follows, RelationKind.FOLLOW
        counts = dict.fromkeys(users, 0)
        for user, cells in (await self._store.slice(RELATIONS, users, most, f"{follow}/", f"{follow}0")).items():
            counts[user] = sum(holds(cell.value) for cell in cells)
            if len(cells) == most:
                rest = self.walk(follow, user, self._bounds.cells_per_page, cells[-1].position.partition("/")[2])
                counts[user] += sum([relation.holds async for relation in rest])
        return counts

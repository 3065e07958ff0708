"""The groups that each user is in, and the tags that they follow."""

from collections.abc import AsyncGenerator, Collection, Iterable
from typing import NamedTuple, Self, assert_never

import msgspec

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.events import AnySubscriptionEvent, MemberAdded, MemberRemoved, TagFollowed, TagUnfollowed
from feedloom.schemas.ids import GROUP_PREFIX
from feedloom.schemas.tables import SUBSCRIPTIONS
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.registers import FINAL, PRESENT, REMOVED, is_removed, payload
from feedloom.storage.store import Store, Write, stamp_of, walk


class Subscription(NamedTuple):
    user: str
    source: str
    register: bytes = REMOVED
    """A tag's has its spelling, even when it is removed, since its source is only a digest."""
    stamp: int = FINAL
    """By default, the subscription's erasure."""

    @classmethod
    def of(cls, event: AnySubscriptionEvent) -> Self:
        match event:
            case MemberAdded():
                register = PRESENT
            case MemberRemoved():
                register = REMOVED
            case TagFollowed():
                register = PRESENT + msgspec.json.encode(event.tag)
            case TagUnfollowed():
                register = REMOVED + msgspec.json.encode(event.tag)
            case _:
                assert_never(event)
        return cls(event.user, event.record_key, register, event.stamp)

    @property
    def removed(self) -> bool:
        return is_removed(self.register)

    @property
    def is_membership(self) -> bool:
        return self.source.startswith(GROUP_PREFIX)

    @property
    def name(self) -> str:
        """The group's id, or the tag as the user spelt it."""
        if self.is_membership:
            return self.source.removeprefix(GROUP_PREFIX)
        with Decoding(SUBSCRIPTIONS, self.user):
            return msgspec.json.decode(payload(self.register), type=str)


class Subscriptions:
    """They are cached with the user's other relations, so `Relations.apply_subscriptions` is the way to write them."""

    def __init__(self, store: Store, bounds: Bounds) -> None:
        self._store, self._bounds = store, bounds

    async def write(self, subscriptions: Iterable[Subscription]) -> None:
        await self._store.write(SUBSCRIPTIONS, (Write([each.user], *each[1:]) for each in subscriptions))

    async def sources(self, user: str) -> set[str]:
        return {each.source async for each in self.walk(user, self._bounds.cells_per_page) if not each.removed}

    async def among(self, user: str, sources: Collection[str]) -> set[str]:
        found = await self._store.get(SUBSCRIPTIONS, [user], sources) if sources else {}
        return {cell.position for cell in found.get(user, []) if not is_removed(cell.value)}

    async def walk(self, user: str, page: int, prefix: str = "", after: str = "") -> AsyncGenerator[Subscription, None]:
        """By source, removed ones included. A prefix keeps to the groups or the tags."""
        until = f"{prefix[:-1]}0" if prefix else None
        async for cell in walk(self._store, SUBSCRIPTIONS, user, page, prefix + after, until):
            yield Subscription(user, *cell)

    async def stamp(self, user: str, source: str) -> int | None:
        return await stamp_of(self._store, SUBSCRIPTIONS, user, source)

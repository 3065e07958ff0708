"""Joining a group or following a tag is kept under its user, and counted under its source like a follow."""

from collections.abc import AsyncIterator, Container, Mapping, Sequence

from feedloom.facts.interface import ErasureStage, FactKind, Place
from feedloom.facts.outcome import Outcome
from feedloom.runtime.concurrency import first, together
from feedloom.schemas.events import AnySubscriptionEvent, Event, MemberAdded, MemberRemoved, TagFollowed, TagUnfollowed
from feedloom.schemas.tables import SUBSCRIPTIONS
from feedloom.schemas.times import from_micros
from feedloom.storage.counts.members import Change
from feedloom.storage.facts.registers import FINAL
from feedloom.storage.facts.subscriptions import Subscription


class SubscriptionFacts(FactKind[AnySubscriptionEvent]):
    """Its counts are those of followers, which `RelationFacts` names for a replay."""

    events = AnySubscriptionEvent

    async def write(self, event: AnySubscriptionEvent) -> None:
        await self._data.relations.apply_subscriptions([Subscription.of(event)])

    async def apply(self, events: Sequence[AnySubscriptionEvent]) -> Outcome:
        subscriptions = [Subscription.of(event) for event in events]
        await self._write_and_count(subscriptions)
        if deleted := await self._data.users.deleted_among({each.user for each in subscriptions}):
            await self._erase([each for each in subscriptions if each.user in deleted])
        return Outcome()

    async def stamp(self, event: AnySubscriptionEvent) -> int | None:
        return await self._data.relations.subscriptions.stamp(event.user, event.record_key)

    def erasure_stages(self) -> Mapping[str, ErasureStage]:
        return {"subscriptions": self._erase_some}

    async def export(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        async for user, cell in self._data.store.scan(SUBSCRIPTIONS):
            if cell.stamp != FINAL and user not in deleted_users:
                yield _event_of(Subscription(user, *cell))

    async def export_user(self, user: str) -> AsyncIterator[Event]:
        async for subscription in self._data.relations.subscriptions.walk(user, self._data.bounds.cells_per_page):
            if not subscription.removed:
                yield _event_of(subscription)

    async def _write_and_count(self, subscriptions: Sequence[Subscription]) -> None:
        changes = [Change(each.source, each.user, each.stamp, each.removed) for each in subscriptions]
        await together(self._data.relations.apply_subscriptions(subscriptions), self._data.followers.apply(changes))

    async def _erase(self, subscriptions: Sequence[Subscription]) -> None:
        await self._write_and_count([Subscription(each.user, each.source) for each in subscriptions])

    async def _erase_some(self, user: str, after: Place, most: int) -> list[Place]:
        await self._erase(
            rows := await first(most, self._data.relations.subscriptions.walk(user, most, after=after.text))
        )
        return [Place(text=each.source) for each in rows]


def _event_of(subscription: Subscription) -> Event:
    user, name, at = subscription.user, subscription.name, from_micros(subscription.stamp)
    if subscription.is_membership:
        return (MemberRemoved if subscription.removed else MemberAdded)(v=1, at=at, user=user, group=name)
    return (TagUnfollowed if subscription.removed else TagFollowed)(v=1, at=at, user=user, tag=name)

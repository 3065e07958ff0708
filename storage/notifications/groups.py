"""The causes in each group, latest first. A row counts only while its act holds and has no earlier time."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from feedloom.runtime.concurrency import both
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.tables import CAUSES, OWN_REACTIONS, OWN_REPOSTS, RELATIONS
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.facts.reactions.cells import latest_first
from feedloom.storage.facts.registers import is_removed
from feedloom.storage.facts.relations import Relation, RelationKind
from feedloom.storage.notifications.cause import GROUPED_BY_DAY, OF_FOLLOWS, Cause
from feedloom.storage.notifications.times import CauseTimes, is_first
from feedloom.storage.store import Store, Write

_REPOSTS_OF_ONE_ACTOR = 20


class Standing(NamedTuple):
    """A cause that holds. Whether its recipient is shown it is still to be judged."""

    actor: str
    micros: int
    reposts: tuple[int, ...] = ()
    """For a repost, the actor's newest that are not deleted."""


class Causes(NamedTuple):
    standing: list[Standing]
    rest: str | None = None
    """The position after which there may be more."""


class CauseGroups:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds, times: CauseTimes) -> None:
        self._store, self._at_once, self._times = store, bounds.cached_notifications, times
        self.newest = Records[str, Causes](tiers, "causes", str, json_codec(Causes), self.load)
        """Whoever changes an act must invalidate its groups."""

    async def add(self, causes: Collection[Cause], ttl_seconds: int) -> None:
        rows = [Write([c.group], position_of(c), b"", c.micros) for c in causes if c.kind in GROUPED_BY_DAY]
        await self._store.write(CAUSES, rows, ttl_seconds)

    async def load(self, groups: Collection[str], after: str | None = None) -> dict[str, Causes]:
        common = {group: Cause.of_group(group) for group in groups}
        daily = [group for group in groups if common[group].kind in GROUPED_BY_DAY]
        rows = await self._store.slice(CAUSES, daily, self._at_once, after)
        listed = {group: [cause] for group, cause in common.items()}
        for group in daily:
            cells = rows.get(group, [])
            listed[group] = [common[group]._replace(actor=c.position.partition("/")[2], micros=c.stamp) for c in cells]
        standing = await self.standing([cause for causes in listed.values() for cause in causes])
        rests = {group: cells[-1].position for group, cells in rows.items() if len(cells) == self._at_once}
        return {g: Causes([standing[c] for c in causes if c in standing], rests.get(g)) for g, causes in listed.items()}

    async def standing(self, causes: Collection[Cause]) -> dict[Cause, Standing]:
        times, holding = await both(self._times.read({cause.act for cause in causes}), self._holding(causes))
        return {c: Standing(c.actor, c.micros, reposts) for c, reposts in holding.items() if is_first(c, times)}

    async def _holding(self, causes: Collection[Cause]) -> dict[Cause, tuple[int, ...]]:
        reactions, reposts = ({c: f"{c.actor}/{c.post}" for c in causes if c.kind == k} for k in ("reaction", "repost"))
        given, made = await both(
            self._store.get(OWN_REACTIONS, set(reactions.values())),
            self._store.slice(OWN_REPOSTS, set(reposts.values()), _REPOSTS_OF_ONE_ACTOR),
        )
        holding: dict[Cause, tuple[int, ...]] = dict.fromkeys(await self._follows_holding(causes), ())
        for cause, key in reactions.items():
            if any(cell.position == cause.detail and not is_removed(cell.value) for cell in given.get(key, ())):
                holding[cause] = ()
        for cause, key in reposts.items():
            if live := tuple(cell.position for cell in made.get(key, ()) if not is_removed(cell.value)):
                holding[cause] = live
        return holding

    async def _follows_holding(self, causes: Collection[Cause]) -> list[Cause]:
        """Two reads for each recipient: of the follows that are aimed at them, and of their own."""
        by_side: dict[tuple[str, bool], list[Cause]] = defaultdict(list)
        for cause in causes:
            if cause.kind in OF_FOLLOWS:
                by_side[cause.user, cause.kind == "follow_accepted"].append(cause)
        holding = []
        for some in by_side.values():
            follows = await self._follows([cause.act for cause in some])
            holding += [
                cause
                for cause in some
                if (follow := follows.get(cause.act))
                and (follow.requested if cause.kind == "follow_request" else follow.holds)
            ]
        return holding

    async def _follows(self, acts: Collection[str]) -> Mapping[str, Relation]:
        pairs, kind = [act.partition("/") for act in acts], RelationKind.FOLLOW
        found = await self._store.get(RELATIONS, {user for user, _, _ in pairs}, {f"{kind}/{to}" for _, _, to in pairs})
        follows = (Relation(kind, user, c.position.partition("/")[2], *c[1:]) for user in found for c in found[user])
        return {f"{follow.user}/{follow.target}": follow for follow in follows}


def position_of(cause: Cause) -> str:
    return f"{latest_first(cause.micros)}/{cause.actor}"

"""This process's memory of what has lately happened to posts, in the order of the log."""

import asyncio
import heapq
import sys
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Set
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import Literal, NamedTuple, Self

from msgspec import UNSET

from feedloom.runtime.callbacks import ignore
from feedloom.runtime.polling import IDLE_POLL_SECONDS, Demand
from feedloom.schemas import events
from feedloom.schemas.ids import GROUP_PREFIX
from feedloom.schemas.times import SECOND
from feedloom.schemas.topics import Offsets, Topic
from feedloom.storage.facts.shared_outboxes import group_posts_of, shared_entries
from feedloom.storage.progress.offsets import KnownTopic
from feedloom.storage.repositories import Repositories
from feedloom.streams.admission import admit_despite_misspelling, judged_at
from feedloom.streams.log import Log, Record
from feedloom.streams.tail import Position, Tail, offset_in
from feedloom_client.errors import InvalidInput, PollExpired

Change = Literal["created", "edited", "retagged", "restricted", "removed"]
"""`retagged` and `restricted` are edits, of tags and of visibility, that may have taken the post from some readers."""

_OFFSET = attrgetter("offset")
_FRESH_MICROS = SECOND // 2
_FOLLOWS_REACH = 10_000
_EXPIRED = "poll: this server no longer knows what came after that token. Reload home for a new one"


class RecentChange(NamedTuple):
    appended_micros: int
    partition: int
    offset: int
    change: Change
    author: str
    post_id: int
    shared: tuple[str, ...] = ()
    """The groups and tags whose readers may have the post."""
    is_in_group: bool = False

    def concerns(self, reader: str, sources: Set[str]) -> bool:
        if self.author == reader or (self.author in sources and not self.is_in_group):
            return True
        return not sources.isdisjoint(self.shared)

    def listed_under(self, outboxes: Collection[str]) -> Self:
        in_groups = group_posts_of(self.author)
        shared = {sys.intern(each) for each in outboxes if each != in_groups}.union(self.shared)
        return self._replace(shared=tuple(shared), is_in_group=in_groups in outboxes)

    @property
    def group(self) -> str | None:
        """A reply is not listed in its group, so it has none here."""
        return next((each.removeprefix(GROUP_PREFIX) for each in self.shared if each.startswith(GROUP_PREFIX)), None)


class RecentChanges:
    def __init__(self, log: Log, data: Repositories, size: int) -> None:
        self._log, self._data, self._size = log, data, size
        self._relations = Tail(log, Topic.RELATIONS, _FOLLOWS_REACH)
        self.generation = 0
        """Changes when a topic is replaced, or may have lost its end. A position means nothing in another."""
        self._forget_posts()
        self._round: asyncio.Task[None] | None = None
        self.demand = Demand()
        self.on_sources: Callable[[Set[str]], object] = ignore
        """Is told the sources whose posts have changed."""
        self.on_followers: Callable[[Set[str]], object] | None = None
        """Is told whose relations have changed. Without it, they are not read."""

    async def catch_up(self) -> None:
        """Callers share one round."""
        if self._round is None or self._round.done():
            self._round = asyncio.create_task(self._catch_up())
            self._round.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(self._round)

    def stop(self) -> None:
        if self._round:
            self._round.cancel()

    async def position_a_second_ago(self) -> Position:
        """Or a few seconds ago, if the process was idle. By now every cache shows all that lies below it."""
        self.demand.note()
        if not self._gauges or self._data.clock() - self._gauges[-1][0] > (IDLE_POLL_SECONDS + 1) * SECOND:
            await self._read_progress()
        then = self._data.clock() - SECOND
        while len(self._gauges) > 1 and self._gauges[1][0] <= then:
            self._gauges.popleft()
        return self._gauges[0][1]

    async def prepare_for(self, start: Position) -> None:
        """Makes the memory fresh, and refuses a position that this site has never reached."""
        self.demand.note()
        if not 0 <= self._data.clock() - self._caught_up_micros < _FRESH_MICROS:
            await self.catch_up()
        if _is_ahead(start, self.position) and _is_ahead(start, _position(await self._read_progress(), Topic.POSTS)):
            raise PollExpired(_EXPIRED)

    def refuse_other_generation(self, generation: int) -> None:
        if generation != self.generation:
            raise PollExpired(_EXPIRED)

    def has_changes_after(self, start: Position) -> bool:
        return start != self.position and _is_ahead(self.position, start)

    def created_below(self, post_id: int, position: Position) -> bool:
        recent = self._creates.get(post_id)
        return recent is not None and recent.offset < offset_in(position, recent.partition)

    def between(
        self, start: Position, end: Position, reader: str, sources: Set[str], changes: Collection[Change], count: int
    ) -> list[RecentChange]:
        """The oldest ones. `sources` include the reader, and `end` is what `position` is or was."""

        def of_partition(number: int) -> Iterator[RecentChange]:
            kept = self._kept[number]
            first, last = (bisect_left(kept, offset_in(each, number), key=_OFFSET) for each in (start, end))
            # Most are a stranger's plain post, which the first test rules out quickly.
            near = (each for each in kept[first:last] if each.author in sources or each.shared)
            return (each for each in near if each.change in changes and each.concerns(reader, sources))

        behind = [number for number, offset in enumerate(end) if offset_in(start, number) < offset]
        if any(offset_in(start, number) < self._remembered_from(number) for number in behind):
            raise PollExpired(_EXPIRED)
        return list(islice(heapq.merge(*map(of_partition, behind)), count))

    def recent_authors(self, count: int) -> list[str]:
        newest = sorted((each for kept in self._kept.values() for each in kept[-1_000:]), reverse=True)
        return list(dict.fromkeys(each.author for each in newest if each.change == "created"))[:count]

    def _remembered_from(self, number: int) -> int:
        return max(self._posts.whole_from[number], self._forgotten_below.get(number, 0))

    def _forget_posts(self) -> None:
        self._posts = Tail(self._log, Topic.POSTS, self._size)
        self._kept: dict[int, list[RecentChange]] = defaultdict(list)
        self._forgotten_below: dict[int, int] = {}
        self._creates: dict[int, RecentChange] = {}
        self._gauges: deque[tuple[int, Position]] = deque(maxlen=100)
        self.position: Position = ()
        self._caught_up_micros = 0

    async def _read_progress(self) -> Offsets:
        history_id = self._data.versions.history_id  # first, so that the offsets are not of an earlier one
        applied, topics = await self._data.progress.read_with_topics()
        generation = sum(topics.get(topic, KnownTopic()).generation for topic in (Topic.POSTS, Topic.RELATIONS))
        generation += history_id
        if generation != self.generation:
            self.generation, self._relations = generation, Tail(self._log, Topic.RELATIONS, _FOLLOWS_REACH)
            self._forget_posts()
        self._gauges.append((self._data.clock(), _position(applied, Topic.POSTS)))
        return applied

    async def _catch_up(self) -> None:
        asked, applied = self._data.clock(), await self._read_progress()
        tail = self._posts  # a page's request may meanwhile find a new generation, which has its own
        if (posts := _position(applied, Topic.POSTS)) != self.position:
            await self._data.versions.refresh()  # a worker that missed Redis has started a new cache version by now
            sources: set[str] = set()

            async def take(records: list[Record]) -> None:
                changes = await self._changes_in(records)
                if tail is self._posts:
                    sources.update(self._keep(changes, len(posts)))

            try:
                await tail.advance(posts, take)
            finally:
                self.position = tuple(self._posts.offsets.values())
                self.on_sources(sources)
        if tail is not self._posts:
            return
        if self.on_followers:
            await self._relations.advance(_position(applied, Topic.RELATIONS), self._tell_of_relations)
        else:
            self._relations.skip_to(_position(applied, Topic.RELATIONS))
        self._caught_up_micros = asked

    async def _changes_in(self, records: list[Record]) -> list[RecentChange]:
        """Only a create says where its post is listed."""
        changes = [recent for record in records if (recent := _change_of(record))]
        later = {recent.post_id for recent in changes if recent.change != "created"}
        listed = await self._data.outboxes.shared.sources_of(later) if later else {}
        return [
            each.listed_under(listed[each.post_id]) if each.change != "created" and each.post_id in listed else each
            for each in changes
        ]

    def _keep(self, recent_changes: list[RecentChange], partitions: int) -> set[str]:
        """For those of one partition. Returns their sources."""
        if not recent_changes:
            return set()
        # Else a stream could announce an edit with the text from before it.
        self._data.posts.records.forget(recent.post_id for recent in recent_changes if recent.change != "created")
        self._creates |= {recent.post_id: recent for recent in recent_changes if recent.change == "created"}
        kept = self._kept[recent_changes[0].partition]
        kept += recent_changes
        if old := kept[: max(0, len(kept) - self._size // partitions)]:
            del kept[: len(old)]
            self._forgotten_below[old[-1].partition] = old[-1].offset + 1
            for recent in old:
                self._creates.pop(recent.post_id, None)
        return {source for recent in recent_changes for source in (recent.author, *recent.shared)}

    async def _tell_of_relations(self, records: list[Record]) -> None:
        changed = [
            event
            for record in records
            if isinstance(event := _event_in(record), events.RelationEvent | events.SubscriptionEvent)
        ]
        if self.on_followers:
            self.on_followers({event.user for event in changed})


def _position(applied: Offsets, topic: Topic) -> Position:
    count = 1 + max([number for each, number in applied if each is topic], default=-1)
    return tuple(applied.get((topic, number), 0) for number in range(count))


def _is_ahead(one: Position, other: Position) -> bool:
    return one != other and any(offset > offset_in(other, number) for number, offset in enumerate(one))


def _event_in(record: Record) -> events.Event | None:
    with suppress(InvalidInput):  # it is a dead letter
        return admit_despite_misspelling(record.value, judged_at(record))
    return None


def _change_of(record: Record) -> RecentChange | None:
    event = _event_in(record)
    change: Change
    match event:
        case events.PostCreated(backfill=False):
            change = "created"
        case events.PostEdited(visibility=visibility) if visibility not in (UNSET, "public"):
            change = "restricted"
        case events.PostEdited(tags=tags) if tags is not UNSET:
            change = "retagged"
        case events.PostEdited() | events.PostUnhidden():
            change = "edited"
        case events.PostDeleted() | events.PostHidden():
            change = "removed"
        case _:
            return None
    place = (record.appended_micros, record.partition[1], record.offset)
    recent = RecentChange(*place, change, sys.intern(event.author), event.post_id)
    outboxes = [source for _, source in shared_entries(event.post_id, event)]
    return recent.listed_under(outboxes) if outboxes else recent

"""A post is stored and listed in its sources' outboxes, counted under what it answers or reposts, and fanned out."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Container, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, assert_never

import msgspec

from feedloom.facts.fan_out import FanOut, LongFanOut
from feedloom.facts.field_events import edit_events, moderation_events
from feedloom.facts.interface import ErasureStage, FactKind, Place
from feedloom.facts.outcome import Outcome, Remainder
from feedloom.runtime.concurrency import async_chunks, first, together
from feedloom.schemas.events import (
    LINK_FIELDS,
    AnyPostEvent,
    Event,
    PostCreated,
    PostDeleted,
    PostEdited,
    PostHidden,
    PostUnhidden,
)
from feedloom.schemas.tables import OUTBOX, POSTS, REPLIES, STRAY_EDITS, Table
from feedloom.schemas.times import NO_TIME, from_micros
from feedloom.storage.counts.members import Members
from feedloom.storage.damage import Decoding
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_cells import EDITABLE, FIXED, Link, StoredPost, assemble, fields_by_author
from feedloom.storage.facts.registers import FINAL
from feedloom.storage.facts.shared_outboxes import shared_sources
from feedloom.storage.store import Cell, scan_partitions

_EXPORTED_AT_ONCE = 100


class PostFacts(FactKind[AnyPostEvent]):
    events = AnyPostEvent

    async def write(self, event: AnyPostEvent) -> None:
        await self._data.posts.apply([event])
        if isinstance(event, PostDeleted) or (isinstance(event, PostCreated) and (event.reply_to or event.repost_of)):
            await self._data.reactions.apply_links(await self._data.posts.links([event.post_id]))

    async def apply(self, events: Sequence[AnyPostEvent]) -> Outcome:
        # The outbox comes before the leases: an activation that the fan-out misses will then find the post there.
        refused, settled_links = await self._data.posts.apply(events)
        accepted = {index: event for index, event in enumerate(events) if index not in refused}
        _, remainders = await together(self._settle(accepted.values(), settled_links), self._deliver(accepted))
        return Outcome(refused, remainders or [])

    async def stamp(self, event: AnyPostEvent) -> int | None:
        match event:
            case PostCreated() | PostDeleted():
                return None
            case PostEdited():
                post = (await self._data.posts.load_uncached([event.post_id])).get(event.post_id)
                return post.edited_micros if post else None
            case PostHidden() | PostUnhidden():
                return await self._data.posts.moderation_stamp(Entry(event.post_id, event.author))
            case _:
                assert_never(event)

    def erasure_stages(self) -> Mapping[str, ErasureStage]:
        return {"posts": partial(self._erase_some, OUTBOX), "edits": partial(self._erase_some, STRAY_EDITS)}

    async def export(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        """Of a deleted user's posts, there is only what the replies to them show."""
        async for chunk in async_chunks(scan_partitions(self._data.store, POSTS), _EXPORTED_AT_ONCE):
            posts = {post_id: post for post_id, cells in chunk if (post := assemble(post_id, cells))}
            erased = [post.id for post in posts.values() if post.author in deleted_users]
            for post_id in await self._data.store.slice(REPLIES, erased, 1):
                for event in deleted_post(post_id, posts[post_id].author, posts[post_id].reply_to):
                    yield event
            for post_id, cells in chunk:
                for event in _events_of(post_id, posts.get(post_id), cells, deleted_users):
                    yield event
        async for event in self._export_keys_of_deleted_posts(deleted_users):
            yield event

    async def export_user(self, user: str) -> AsyncIterator[Event]:
        written = self._data.posts.walk_written(OUTBOX, user, self._data.bounds.cells_per_page, None)
        async for entries in async_chunks(written, _EXPORTED_AT_ONCE):
            found = await self._data.store.get(POSTS, [entry.post_id for entry in entries])
            for post_id, cells in sorted(found.items(), reverse=True):
                if (post := assemble(post_id, cells)) and post.author == user and not post.deleted:
                    yield _create_of(post, fields_by_author(cells)[user]["body"].stamp)

    def counts(self) -> Sequence[Members]:
        return [self._data.post_counts.replies, self._data.post_counts.reposts]

    @cached_property
    def _fan_out(self) -> FanOut:
        return FanOut(self._data, self._celebrity_threshold)

    async def _deliver(self, events: dict[int, AnyPostEvent]) -> list[Remainder]:
        indexes: dict[str, list[int]] = defaultdict(list)
        for index, event in events.items():
            if isinstance(event, PostCreated) and not event.group:  # a group's post is not for its author's followers
                indexes[event.author].append(index)
            for source in shared_sources(event):
                indexes[source].append(index)
        posts = {source: [*dict.fromkeys(events[i].post_id for i in own)] for source, own in indexes.items()}
        return [
            Remainder(indexes[source], LongFanOut(self._fan_out, source, posts[source]).finish)
            for source in await self._fan_out.begin(posts)
        ]

    async def _settle(self, events: Collection[AnyPostEvent], settled_links: Mapping[int, list[Link]]) -> None:
        if deleted := await self._data.users.deleted_among({event.author for event in events}):
            await self._erase({Entry(event.post_id, event.author) for event in events if event.author in deleted})
        ids = {event.post_id for event in events if isinstance(event, PostCreated | PostDeleted)}
        links = await self._data.posts.links(ids - settled_links.keys())
        await self._count([*links, *(link for post_id in ids for link in settled_links.get(post_id, ()))])

    async def _count(self, links: Collection[Link]) -> None:
        if links:
            await together(self._data.reactions.apply_links(links), self._data.post_counts.apply_links(links))

    async def _erase(self, posts: Collection[Entry]) -> None:
        await self._data.posts.erase(posts)
        await self._count(await self._data.posts.links({post.post_id for post in posts}))

    async def _erase_some(self, table: Table[str, int], user: str, after: Place, most: int) -> list[Place]:
        posts = await first(most, self._data.posts.walk_written(table, user, most, after.number or None))
        await self._erase(posts)
        return [Place(post.post_id) for post in posts]

    async def _export_keys_of_deleted_posts(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        async for keys in async_chunks(self._data.post_keys.all_keys(), _EXPORTED_AT_ONCE):
            posts = await self._data.posts.load_uncached([holder.post_id for _, holder in keys])
            for digest, (post_id, author) in keys:
                post = posts.get(post_id)
                if post and post.deleted and post.author == author and author not in deleted_users:
                    yield deleted_post(post_id, author, post.reply_to, digest)[-1]


def deleted_post(post_id: int, author: str, parent: int | None, key_digest: str | None = None) -> list[Event]:
    """The empty create is for the replies, which need their parent's author, and its place in their thread."""
    post: dict[str, Any] = {"v": 1, "at": NO_TIME, "id": str(post_id), "author": author, "backfill": True}
    reply_to = str(parent) if parent else None
    return [PostDeleted(**post), PostCreated(**post, reply_to=reply_to, key_digest=key_digest, visibility="private")]


def _events_of(
    post_id: int, post: StoredPost | None, cells: list[Cell[str]], deleted_users: Container[str]
) -> Iterator[Event]:
    """With no create yet, what each author sent is kept for when it comes."""
    for author, fields in fields_by_author(cells).items():
        if author in deleted_users or (post and post.author != author):
            continue
        if any(cell.stamp == FINAL for cell in fields.values()):
            yield from deleted_post(post_id, author, post.reply_to if post else None)[: 2 if post else 1]
            continue
        yield from moderation_events(fields, PostHidden, PostUnhidden, id=post_id, author=author)
        if post:
            yield _create_of(post, fields["body"].stamp)
        with Decoding(POSTS, post_id):
            yield from edit_events(fields, EDITABLE, PostEdited, id=post_id, author=author)


def _create_of(post: StoredPost, stamp: int) -> Event:
    """It has the edited values already, so that a post made private is never public on its way in."""
    fields = {name: getattr(post, name) for name in (*EDITABLE, *FIXED, "id", "author", "key", *LINK_FIELDS)}
    fields["extra"] = msgspec.json.decode(post.extra)
    edited_at = None if post.edited_micros is None else from_micros(post.edited_micros)
    return PostCreated(v=1, at=from_micros(stamp), edited_at=edited_at, backfill=True, **fields)

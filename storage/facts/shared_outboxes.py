"""The outboxes of groups and tags.

They can grow far faster than an author's, so each is divided into periods of about 19 hours. `outbox_periods` lists
those that have a post, which lets a quiet source's page skip the empty ones.
"""

from collections.abc import Collection, Iterator

from msgspec import UNSET

from feedloom.runtime.concurrency import together
from feedloom.schemas.events import AnyPostEvent, PostCreated, PostEdited
from feedloom.schemas.ids import group_source, tag_source
from feedloom.schemas.tables import OUTBOX_PERIODS, POST_SOURCES, SHARED_OUTBOX
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.store import Store, Write

PERIOD_BITS = 48
_PERIODS_AT_FIRST, _GROWTH = 2, 16
_MOST_ROWS_OF_A_SOURCE = 20_000
_MOST_SOURCES_OF_A_POST = 128


def group_posts_of(author: str) -> str:
    """Nobody follows this outbox. It lists those of an author's posts that their `private` does not cover."""
    return f"in-groups/{author}"


def shared_sources(post: StoredPost | AnyPostEvent) -> list[str]:
    """Those whose readers may get the post, whatever its visibility is now: a change of that never fans out.

    Each create and each edit adds its own, so in any order the post ends up under at least those that it has.
    """
    if isinstance(post, PostEdited):
        return [] if post.tags is UNSET else sorted(set(map(tag_source, post.tags)))
    if not isinstance(post, StoredPost | PostCreated) or post.repost_of or not (post.tags or post.group):
        return []
    groups = [group_source(post.group)] if post.group and not post.reply_to else []
    return [*groups, *sorted(set(map(tag_source, post.tags)))]


def shared_entries(post_id: int, post: StoredPost | AnyPostEvent) -> Iterator[Entry]:
    yield from (Entry(post_id, source) for source in shared_sources(post))
    if isinstance(post, StoredPost | PostCreated) and post.group:
        yield Entry(post_id, group_posts_of(post.author))


def period_key(source: str, period: int) -> str:
    return f"{source}/{period}"


class SharedOutboxes:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def add(self, entries: Collection[Entry]) -> None:
        rows = [Write([period_key(source, post_id >> PERIOD_BITS)], post_id, b"", 0) for post_id, source in entries]
        sources = [Write([post_id], source, b"", 0) for post_id, source in entries]
        await together(self._store.write(SHARED_OUTBOX, rows), self._store.write(POST_SOURCES, sources))
        # Last, since a read counts on finding a post in each period that is listed.
        periods = dict.fromkeys((source, post_id >> PERIOD_BITS) for post_id, source in entries)
        await self._store.write(OUTBOX_PERIODS, [Write([source], period, b"", 0) for source, period in periods])

    async def sources_of(self, ids: Collection[int]) -> dict[int, list[str]]:
        """Edits can list a post under ever more tags, so there is a limit. Its group sorts before them."""
        found = await self._store.slice(POST_SOURCES, ids, _MOST_SOURCES_OF_A_POST)
        return {post_id: [cell.position for cell in cells] for post_id, cells in found.items()}

    async def slice(self, sources: Collection[str], limit: int, before: int | None, floor: int) -> dict[str, list[int]]:
        """The newest ids of each, from `floor` up to just below `before`. One that has none is left out."""
        above = None if before is None else (before >> PERIOD_BITS) + 1
        # One more, since the first may have nothing below `before`.
        listed = await self._store.slice(OUTBOX_PERIODS, sources, limit + 1, above, floor >> PERIOD_BITS)
        unread = {source: [period_key(source, cell.position) for cell in cells] for source, cells in listed.items()}
        ids: dict[str, list[int]] = {source: [] for source in unread}
        width = _PERIODS_AT_FIRST
        while unread:
            keys = [key for own in unread.values() for key in own[:width]]
            found = await self._store.slice(SHARED_OUTBOX, keys, limit, before, floor)
            for source, own in unread.items():
                ids[source] += [cell.position for key in own[:width] for cell in found.get(key, ())]
            unread = {source: own[width:] for source, own in unread.items() if own[width:] and len(ids[source]) < limit}
            width = min(_GROWTH * width, max(_PERIODS_AT_FIRST, _MOST_ROWS_OF_A_SOURCE // limit))
        return {source: own[:limit] for source, own in ids.items() if own}

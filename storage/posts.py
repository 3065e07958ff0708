"""Posts as registers, under the author that each event names: a stranger's edit or delete is never read."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from feedloom.schemas.events import PostCreated, PostDeleted, PostEdited, PostEvent
from feedloom.schemas.fields import Extra, Visibility
from feedloom.schemas.tables import OUTBOX, POSTS
from feedloom.schemas.times import to_micros
from feedloom.storage.cache import Cache
from feedloom.storage.concurrency import together
from feedloom.storage.registers import FINAL, REMOVED, encode_register, is_removed, payload
from feedloom.storage.store import Cell, Store, Write

_EDITABLE = ("text", "visibility", "tags", "extra")


class StoredPost(Struct, omit_defaults=True):
    id: int
    author: str
    deleted: bool = False
    text: str = ""
    visibility: Visibility = "public"
    tags: list[str] = []
    extra: Extra = {}
    edited_micros: int | None = None


_CACHED_POST = msgspec.json.Decoder(StoredPost)


class Posts:
    def __init__(self, store: Store, cache: Cache) -> None:
        self._store, self._cache = store, cache

    async def apply(self, events: Sequence[PostEvent]) -> dict[int, str]:
        """Returns, by index, why each refused event was refused."""
        refused = await self._refuse_taken_ids(events)
        accepted = [event for index, event in enumerate(events) if index not in refused]
        created = [event for event in accepted if isinstance(event, PostCreated)]
        await together(
            self._store.write(POSTS, (write for event in accepted for write in _writes(event))),
            self._store.write(OUTBOX, (Write([event.author], event.post_id, b"", 0) for event in created)),
        )
        await self._cache.invalidate({_cache_key(event.post_id) for event in accepted})
        return refused

    async def load(self, ids: Collection[int]) -> dict[int, StoredPost]:
        """Deleted posts are included, without their content. Unknown ones are left out."""
        id_by_key = {_cache_key(post_id): post_id for post_id in ids}

        async def load_missing(keys: list[str]) -> dict[str, bytes]:
            posts = await self.load_uncached([id_by_key[key] for key in keys])
            return {_cache_key(post.id): msgspec.json.encode(post) for post in posts.values()}

        found = await self._cache.read_through(id_by_key, load_missing)
        return {id_by_key[key]: _CACHED_POST.decode(raw) for key, raw in found.items()}

    async def load_uncached(self, ids: Collection[int]) -> dict[int, StoredPost]:
        found = await self._store.get(POSTS, ids)
        return {post_id: post for post_id, cells in found.items() if (post := _assemble(post_id, cells))}

    async def _refuse_taken_ids(self, events: Sequence[PostEvent]) -> dict[int, str]:
        creates = {index: event for index, event in enumerate(events) if isinstance(event, PostCreated)}
        stored = await self.load_uncached({event.post_id for event in creates.values()})
        holders = {post.id: post.author for post in stored.values()}
        return {
            index: f"id: post {event.id} belongs to another author"
            for index, event in creates.items()
            if holders.setdefault(event.post_id, event.author) != event.author
        }


def _cache_key(post_id: int) -> str:
    return f"post:{post_id}"


def _writes(event: PostEvent) -> Iterator[Write[int, str]]:
    stamp = event.stamp
    if isinstance(event, PostCreated):
        body = {field: getattr(event, field) for field in _EDITABLE}
        if event.edited_at:
            body["edited_micros"] = to_micros(event.edited_at)
        # `links` holds what outlives a deletion. Its presence proves that this author created the post.
        registers = {"links": encode_register({}), "body": encode_register(body)}
    elif isinstance(event, PostEdited):
        values = {field: getattr(event, field) for field in _EDITABLE}
        registers = {field: encode_register(value) for field, value in values.items() if value is not UNSET}
    elif isinstance(event, PostDeleted):
        registers, stamp = dict.fromkeys(("body", *_EDITABLE), REMOVED), FINAL
    else:
        raise TypeError(f"no registers for {event.type}")
    for field, register in registers.items():
        yield Write([event.post_id], f"{event.author}/{field}", register, stamp)


def _assemble(post_id: int, cells: list[Cell[str]]) -> StoredPost | None:
    by_author: dict[str, dict[str, Cell[str]]] = {}
    for cell in cells:
        author, _, field = cell.position.partition("/")
        by_author.setdefault(author, {})[field] = cell
    creators = [author for author, fields in by_author.items() if "links" in fields and "body" in fields]
    if not creators:
        return None
    author = min(creators)  # when two creates race for an id, every reader picks the same one
    fields = by_author[author]
    if any(is_removed(cell.value) for cell in fields.values() if cell.stamp == FINAL):
        return StoredPost(post_id, author, deleted=True)

    values: dict[str, Any] = msgspec.json.decode(payload(fields["body"].value))
    if edits := {field: fields[field] for field in _EDITABLE if field in fields}:
        values |= {field: msgspec.json.decode(payload(cell.value)) for field, cell in edits.items()}
        values["edited_micros"] = max(cell.stamp for cell in edits.values())
    return StoredPost(post_id, author, **values)

"""Writing and loading posts."""

from collections import Counter
from collections.abc import AsyncGenerator, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from feedloom.runtime.concurrency import together
from feedloom.schemas.events import AnyPostEvent, PostCreated, PostEdited
from feedloom.schemas.tables import OUTBOX, POSTS, STRAY_EDITS, Table
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.entries import Entry
from feedloom.storage.facts.outboxes import Outboxes
from feedloom.storage.facts.post_cells import Link, StoredPost, as_stored, assemble, erasure_of, links_of, writes_of
from feedloom.storage.facts.post_keys import PostKeys, digest_name, key_name
from feedloom.storage.facts.ready_posts import CODEC, ReadyPost
from feedloom.storage.facts.responses import Responses
from feedloom.storage.facts.shared_outboxes import shared_entries
from feedloom.storage.store import Cell, Store, Write, stamp_of, walk


class Applied(NamedTuple):
    refused: dict[int, str]
    """By index, why each refused event was refused."""
    settled_links: dict[int, list[Link]]
    """Of the posts that needed no write, for which the first read also serves as the read after writing."""


class Posts:
    def __init__(self, store: Store, tiers: Tiers, names: PostKeys, outboxes: Outboxes, responses: Responses) -> None:
        self._store, self._tiers, self._keys, self._outboxes = store, tiers, names, outboxes
        self._responses = responses
        self.records = Records[int, ReadyPost](tiers, "post", int, CODEC, self._load_with_nearby)

    async def apply(self, events: Sequence[AnyPostEvent]) -> Applied:
        found = await self._store.get(POSTS, {e.post_id for e in events if isinstance(e, PostCreated | PostEdited)})
        stored = _assembled(found)
        creates = {index: event for index, event in enumerate(events) if isinstance(event, PostCreated)}
        refused = _refuse_taken_ids(creates, stored)
        refused |= await self._reserve_keys({i: e for i, e in creates.items() if i not in refused}, stored)

        accepted = [event for index, event in enumerate(events) if index not in refused]
        created = [event for event in accepted if isinstance(event, PostCreated)]
        known = {(post.id, post.author) for post in stored.values()}
        strays = [e for e in accepted if isinstance(e, PostEdited) and (e.post_id, e.author) not in known]
        writes = [
            write for event in accepted for write in writes_of(event) if write[1:] not in found.get(write.keys[0], ())
        ]
        shared = [entry for event in accepted for entry in shared_entries(event.post_id, event)]
        await self._write(writes, created, strays, shared)
        unchanged = found.keys() - {write.keys[0] for write in writes}
        events_of = Counter(event.post_id for event in accepted)
        # The API leaves a new post in the cache, and its own create need not throw it out again.
        right = {
            e.post_id: ReadyPost.of(stored[e.post_id] if e.post_id in found else as_stored(e))
            for e in created
            if events_of[e.post_id] == 1 and (e.post_id in unchanged or e.post_id not in found)
        }
        self.records.forget(right)
        await together(
            self.records.invalidate(events_of.keys() - right.keys()),
            self._tiers.cache.invalidate_differing(self.records.encoded(right)),
            self._outboxes.note_added([*(Entry(event.post_id, event.author) for event in created), *shared]),
        )
        return Applied(refused, {post_id: links_of(post_id, found[post_id]) for post_id in unchanged})

    async def add(self, event: PostCreated) -> list[Entry]:
        """Only writes the rows, which is enough for an id that nobody else knows yet. Returns its outbox entries."""
        await self._write(writes_of(event), [event], [], shared := list(shared_entries(event.post_id, event)))
        return [Entry(event.post_id, event.author), *shared]

    async def erase(self, posts: Collection[Entry]) -> None:
        await self._store.write(POSTS, (write for post in posts for write in erasure_of(post)))
        await self.records.invalidate({post.post_id for post in posts})

    async def relist(self, posts: Collection[StoredPost]) -> None:
        """Writes again the rows by which these posts are found."""
        shared = [entry for post in posts for entry in shared_entries(post.id, post)]
        await together(
            self._outboxes.shared.add(shared),
            self._store.write(OUTBOX, [Write([post.author], post.id, b"", 0) for post in posts]),
            self._responses.add(posts),
        )
        await self._outboxes.note_added([*(Entry(post.id, post.author) for post in posts), *shared])
        await self._keys.reserve({key_name(post.key): Entry(post.id, post.author) for post in posts if post.key})

    async def load(self, ids: Collection[int]) -> dict[int, ReadyPost]:
        """Deleted posts are included, without their content. Unknown ones are left out."""
        return await self.records.load(ids)

    async def load_uncached(self, ids: Collection[int]) -> dict[int, StoredPost]:
        return _assembled(await self._store.get(POSTS, ids))

    async def has_any(self) -> bool:
        return await anext(self._store.scan(POSTS), None) is not None

    async def links(self, ids: Collection[int]) -> list[Link]:
        """Call it after writing: of a create and a deletion that race, at least one then sees both."""
        found = await self._store.get(POSTS, ids)
        return [link for post_id, cells in found.items() for link in links_of(post_id, cells)]

    async def moderation_stamp(self, post: Entry) -> int | None:
        return await stamp_of(self._store, POSTS, post.post_id, f"{post.author}/standing")

    async def walk_written(
        self, table: Table[str, int], author: str, page: int, before: int | None
    ) -> AsyncGenerator[Entry, None]:
        """Between them, `OUTBOX` and `STRAY_EDITS` list every id under which the author's text is stored."""
        async for cell in walk(self._store, table, author, page, before):
            yield Entry(cell.position, author)

    async def _write(
        self,
        cells: Iterable[Write[int, str]],
        created: Sequence[PostCreated],
        strays: Sequence[PostEdited],
        shared: Sequence[Entry],
    ) -> None:
        calls = [self._store.write(POSTS, cells), self._store.write(OUTBOX, _listed_by_author(created))]
        if shared:
            calls.append(self._outboxes.shared.add(shared))
        if strays:
            calls.append(self._store.write(STRAY_EDITS, _listed_by_author(strays)))
        if responses := [as_stored(event) for event in created if event.reply_to or event.repost_of]:
            calls.append(self._responses.add(responses))
        await together(*calls)

    async def _load_ready(self, ids: Collection[int]) -> dict[int, ReadyPost]:
        return {post_id: ReadyPost.of(post) for post_id, post in (await self.load_uncached(ids)).items()}

    async def _load_with_nearby(self, ids: Collection[int]) -> dict[int, ReadyPost]:
        posts = await self._load_ready(ids)
        linking = [post for post in posts.values() if post.reply_to or post.quote_of or post.repost_of]
        if linking and self._tiers.shared:
            known = dict(posts)
            for _ in range(2):  # what an embedded post needs shows only once that is loaded
                known |= await self._load_ready({i for post in linking for i in _nearby(post, known)} - known.keys())
            for post in linking:
                post.nearby = tuple(Entry(i, known[i].author) for i in _nearby(post, known) if i in known)
        return posts

    async def _reserve_keys(
        self, creates: Mapping[int, PostCreated], stored: Mapping[int, StoredPost]
    ) -> dict[int, str]:
        keys = {post.id: post.key for post in stored.values() if post.key}
        refused, wanted = {}, {}
        for index, event in creates.items():
            if event.key and keys.setdefault(event.post_id, event.key) != event.key:
                refused[index] = f"key: post {event.id} has another key, and a key never changes"
            elif event.key:
                wanted[index] = (key_name(event.key), Entry(event.post_id, event.author))
            elif event.key_digest:
                wanted[index] = (digest_name(event.key_digest), Entry(event.post_id, event.author))
        holders = await self._keys.reserve(dict(reversed(wanted.values())))  # the first in the batch wins
        taken = [index for index, (name, post) in wanted.items() if holders[name] != post]
        return refused | dict.fromkeys(taken, "key: it belongs to another post")


def _assembled(found: Mapping[int, list[Cell[str]]]) -> dict[int, StoredPost]:
    return {post_id: post for post_id, cells in found.items() if (post := assemble(post_id, cells))}


def _nearby(post: ReadyPost, known: Mapping[int, ReadyPost]) -> list[int]:
    embedded = [linked for linked in (post.quote_of, post.repost_of) if linked]
    inner = [linked for each in embedded if each in known for linked in known[each].needed_when_embedded]
    return [*embedded, *inner, *([post.reply_to] if post.reply_to else [])]


def _refuse_taken_ids(creates: Mapping[int, PostCreated], stored: Mapping[int, StoredPost]) -> dict[int, str]:
    holders = {post.id: post.author for post in stored.values()}
    return {
        index: f"id: post {event.id} belongs to another author"
        for index, event in creates.items()
        if holders.setdefault(event.post_id, event.author) != event.author
    }


def _listed_by_author(events: Iterable[AnyPostEvent]) -> list[Write[str, int]]:
    return [Write([event.author], event.post_id, b"", 0) for event in events]

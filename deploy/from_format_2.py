"""Fills what format 3 added from what format 2 stored. Every step is safe to repeat."""

from collections.abc import AsyncGenerator, AsyncIterator

from feedloom.runtime.concurrency import async_chunks
from feedloom.schemas.events import UserDeleted
from feedloom.schemas.tables import OWN_REPOSTS, POSTS, REACTIONS, USERS
from feedloom.schemas.times import NO_TIME
from feedloom.storage.facts.post_cells import StoredPost, assemble
from feedloom.storage.facts.reactions.cells import stored_reaction
from feedloom.storage.facts.registers import FINAL
from feedloom.storage.facts.shared_outboxes import shared_entries
from feedloom.storage.repositories import Repositories
from feedloom.storage.store import Store, scan_partitions
from feedloom.streams.embedded.erased_text import Subject
from feedloom.streams.embedded.log import EmbeddedLog
from feedloom.streams.log import Log

_ROWS_AT_ONCE = 1_000


async def migrate_from_format_2(data: Repositories, log: Log) -> None:
    store = data.store
    await data.post_keys.expire_old_requests()
    likes = (like async for user, cell in store.scan(REACTIONS) if (like := stored_reaction(user, cell)))
    async for some_likes in async_chunks(likes, _ROWS_AT_ONCE):
        await data.reactions.apply(some_likes)
    async for reposts in async_chunks(_reposts(store), _ROWS_AT_ONCE):
        await data.responses.add(reposts)
    posts = (assemble(post_id, cells) async for post_id, cells in scan_partitions(store, POSTS))
    entries = (entry async for post in posts if post for entry in shared_entries(post.id, post))
    async for tagged in async_chunks(entries, _ROWS_AT_ONCE):
        await data.outboxes.shared.add(tagged)
    # A deletion overwrites each field of the profile for good, and there are more fields now.
    async for users in async_chunks(_deleted_users(store), _ROWS_AT_ONCE):
        await data.users.apply([UserDeleted(v=1, at=NO_TIME, user=user) for user in users])
    if isinstance(log, EmbeddedLog):
        await log.erase_from_earlier_format(_erased(store))


async def _reposts(store: Store) -> AsyncGenerator[StoredPost, None]:
    async for key, cell in store.scan(OWN_REPOSTS):
        author, _, original = key.partition("/")
        yield StoredPost(cell.position, author, repost_of=int(original))


async def _deleted_users(store: Store) -> AsyncGenerator[str, None]:
    async for user, cell in store.scan(USERS):
        if cell.position == "deleted":
            yield user


async def _erased(store: Store) -> AsyncIterator[Subject]:
    async for user in _deleted_users(store):
        yield Subject(user)
    async for post_id, cell in store.scan(POSTS):
        author, _, field = cell.position.partition("/")
        if field == "body" and cell.stamp == FINAL:
            yield Subject(author, post_id)

"""Notices a store that was put back from a backup. Until it catches up, it has posts and users that were deleted."""

from contextlib import suppress

from feedloom.runtime.polling import IDLE_POLL_SECONDS, next_multiple_of
from feedloom.schemas.tables import META
from feedloom.schemas.topics import Offsets
from feedloom.storage.progress.offsets import Progress
from feedloom.storage.store import Store, Write, stamp_of
from feedloom.streams.log import Log
from feedloom.streams.replaced_topics import find_replaced_topics
from feedloom_client.errors import SetupError, Unavailable

_SCOPE, _NAME = "format", "store"


class Restored(SetupError):
    def __init__(self) -> None:
        super().__init__(
            "the store is behind the log, as after restoring a backup. Run `feedloom replay --restored` first"
        )


async def note_store_is_current(store: Store) -> None:
    """The store keeps its own identity in a cell, which a backup carries into tables with another."""
    stamp = (await stamp_of(store, META, _SCOPE, _NAME) or 0) + 1
    await store.write(META, [Write([_SCOPE], _NAME, (await store.identity()).encode(), stamp)])


async def note_unless_restored(store: Store, progress: Progress, log: Log) -> None:
    """A backup of format 2 has no identity to tell it by, and must be migrated before it can catch up."""
    try:
        await refuse_store_behind_workers(progress, log)
    except Restored:
        await store.write(META, [Write([_SCOPE], _NAME, b"restored", 0)])
    else:
        await note_store_is_current(store)


async def refuse_copied_store(store: Store) -> None:
    cells = (await store.get(META, [_SCOPE], [_NAME])).get(_SCOPE)
    if cells and cells[0].value.decode() != await store.identity():
        raise Restored


async def refuse_store_behind_workers(progress: Progress, log: Log) -> None:
    """Workers would go on from their committed offsets, and move `progress` over what the store lacks."""
    committed = await log.committed()  # first, since `progress` is always written before a commit
    behind = {topic for topic, _ in _ahead(committed, await progress.read())}
    if behind and behind.difference(await find_replaced_topics(progress, log)):
        raise Restored


async def keep_refusing_restores(store: Store, progress: Progress) -> None:
    """For a process that ran on while the backup was put back."""
    applied, topics = Offsets(), None
    while True:
        with suppress(Unavailable):
            await refuse_copied_store(store)
            (before, topics_before), (applied, topics) = (applied, topics), await progress.read_with_topics()
            if topics == topics_before and _ahead(before, applied):
                raise Restored
        await next_multiple_of(IDLE_POLL_SECONDS)


def _ahead(one: Offsets, other: Offsets) -> Offsets:
    return {partition: offset for partition, offset in one.items() if offset > other.get(partition, 0)}

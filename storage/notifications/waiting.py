"""Causes that came before the post whose author they notify."""

from collections.abc import AsyncGenerator, Collection, Iterable
from typing import NamedTuple

import msgspec

from feedloom.schemas.tables import WAITING_CAUSES
from feedloom.storage.damage import Decoding
from feedloom.storage.notifications.cause import Cause
from feedloom.storage.store import Cell, Store, Write, walk

_PAGE = 1_000


class NewCause(NamedTuple):
    cause: Cause
    author_of: int = 0
    """The post whose author is the recipient, if the cause names none."""
    is_news: bool = False
    """Whether it may send a webhook."""


class WaitingCauses:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def add(self, causes: Iterable[NewCause], ttl_seconds: int) -> None:
        """Look for the posts again afterwards. Of a cause and a post that race, at least one then sees the other."""
        rows = [
            Write([post], msgspec.json.encode(cause).decode(), b"%d" % is_news, 0) for cause, post, is_news in causes
        ]
        await self._store.write(WAITING_CAUSES, rows, ttl_seconds)

    async def of(self, ids: Collection[int]) -> AsyncGenerator[NewCause, None]:
        """Call it after writing those posts."""
        for post_id in await self._store.slice(WAITING_CAUSES, ids, 1):
            async for cell in walk(self._store, WAITING_CAUSES, post_id, _PAGE):
                yield _stored(post_id, cell)


def _stored(post_id: int, cell: Cell[str]) -> NewCause:
    with Decoding(WAITING_CAUSES, post_id):
        return NewCause(msgspec.json.decode(cell.position, type=Cause), post_id, cell.value == b"1")

"""Finds the group of each imported reply. Tables often give it only for a thread's first post."""

from collections.abc import Collection

from feedloom.runtime.concurrency import chunks
from feedloom.storage.repositories import Repositories
from feedloom.storage.sqlite.file import Connection
from feedloom.transfer.importing.spool import ROWS_AT_ONCE

_PASS_DOWN = """
WITH RECURSIVE below(id, name) AS (
    SELECT id, name FROM in_group UNION SELECT replies.id, name FROM replies JOIN below ON parent = below.id
)
INSERT OR IGNORE INTO in_group SELECT id, name FROM below
"""


class ReplyGroups:
    def __init__(self, db: Connection, data: Repositories) -> None:
        self._db, self._data = db, data
        db.execute("CREATE TABLE in_group (id INTEGER PRIMARY KEY, name TEXT)")
        db.execute("CREATE TABLE replies (parent INTEGER, id INTEGER, PRIMARY KEY (parent, id)) WITHOUT ROWID")

    def add(self, post_id: int, group: str | None, parent: int | None) -> None:
        if group:
            self._db.execute("INSERT OR IGNORE INTO in_group VALUES (?, ?)", (post_id, group))
        elif parent:
            self._db.execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", (parent, post_id))

    async def settle(self, *, has_stored_posts: bool) -> None:
        if has_stored_posts:
            for parents in chunks(self._db.execute("SELECT DISTINCT parent FROM replies"), ROWS_AT_ONCE):
                await self._add_stored([parent for (parent,) in parents])
        self._db.execute(_PASS_DOWN)

    def group_of(self, post_id: int) -> str | None:
        found = self._db.execute("SELECT name FROM in_group WHERE id = ?", (post_id,)).fetchone()
        return str(found[0]) if found else None

    async def _add_stored(self, ids: Collection[int]) -> None:
        for post in (await self._data.posts.load_uncached(ids)).values():
            self.add(post.id, post.group, None)

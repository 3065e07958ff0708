"""Who reacted to each post, and what each user reacted to, latest first.

A row's position holds its reaction's time, so whoever replaces a reaction must read that first, to expire its rows. Two
writers that race can leave one behind, so a row stands only while its register has that very time.
"""

from collections.abc import AsyncGenerator, Collection

from feedloom.runtime.concurrency import together
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.tables import REACTIONS, REACTIONS_BY_POST, REACTIONS_BY_USER, Table
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.reactions.cells import Reaction, latest_first, register_position, stored_reaction
from feedloom.storage.facts.registers import REMOVED
from feedloom.storage.store import Store, Write, walk_growing
from feedloom_client.names import BOOKMARK

_TABLES = (REACTIONS_BY_POST, REACTIONS_BY_USER)

Listed = tuple[str, Reaction | None]
"""A row's position, and its reaction if that still stands."""


def rows_of(reaction: Reaction) -> dict[Table[str, str], Write[str, str]]:
    user, post_id, kind, removed, stamp = reaction
    rows = {REACTIONS_BY_USER: Write([f"{user}/{kind}"], f"{latest_first(stamp)}/{post_id}", b"", stamp)}
    if kind != BOOKMARK:
        rows[REACTIONS_BY_POST] = Write([f"{post_id}/{kind}"], f"{latest_first(stamp)}/{user}", b"", stamp)
    return {} if removed else rows


class ReactionLists:
    def __init__(self, store: Store, bounds: Bounds) -> None:
        self._store, self._bounds = store, bounds

    async def add(self, reactions: Collection[Reaction]) -> None:
        await self._write([rows_of(reaction) for reaction in reactions], 0)

    async def expire(self, reactions: Collection[Reaction]) -> None:
        """The store has no other way to remove a row."""
        rows = map(rows_of, reactions)
        await self._write([{t: row._replace(value=REMOVED) for t, row in each.items()} for each in rows], 1)

    async def to_post(self, post_id: int, kind: str, first: int, after: str) -> AsyncGenerator[list[Listed], None]:
        """A read's worth at a time, of which `first` is the size of the first."""
        async for rows in self._rows(REACTIONS_BY_POST, f"{post_id}/{kind}", first, after):
            yield await self._checked({row: Reaction(user, post_id, kind, False, stamp) for row, user, stamp in rows})

    async def by_user(self, user: str, kind: str, first: int, after: str) -> AsyncGenerator[list[Listed], None]:
        async for rows in self._rows(REACTIONS_BY_USER, key := f"{user}/{kind}", first, after):
            with Decoding(REACTIONS_BY_USER, key):
                listed = {row: Reaction(user, int(post), kind, False, stamp) for row, post, stamp in rows}
            yield await self._checked(listed)

    async def _write(self, rows: list[dict[Table[str, str], Write[str, str]]], ttl_seconds: int) -> None:
        by_table = {table: [each[table] for each in rows if table in each] for table in _TABLES}
        await together(*(self._store.write(table, own, ttl_seconds) for table, own in by_table.items() if own))

    async def _rows(
        self, table: Table[str, str], key: str, first: int, after: str
    ) -> AsyncGenerator[list[tuple[str, str, int]], None]:
        async for cells in walk_growing(self._store, table, key, first, self._bounds.entries_per_round, after):
            yield [(cell.position, cell.position.partition("/")[2], cell.stamp) for cell in cells]

    async def _checked(self, listed: dict[str, Reaction]) -> list[Listed]:
        """They have one user or one post, so this reads only their own registers."""
        users = {reaction.user for reaction in listed.values()}
        positions = {register_position(reaction.post_id, reaction.kind) for reaction in listed.values()}
        found = await self._store.get(REACTIONS, users, positions)
        stored = {stored_reaction(user, cell) for user, cells in found.items() for cell in cells}
        return [(row, reaction if reaction in stored else None) for row, reaction in listed.items()]

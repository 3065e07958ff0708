"""The wide-column store that Cassandra, PostgreSQL and SQLite each provide."""

from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol

from feedloom.schemas.tables import K, P, Table


class Cell(NamedTuple, Generic[P]):
    position: P
    value: bytes
    stamp: int


class Write(NamedTuple, Generic[K, P]):
    """The same cell under each of many keys, which is the shape of a fan-out."""

    keys: Sequence[K]
    position: P
    value: bytes
    stamp: int


class Store(Protocol):
    """Any call may raise `Unavailable`. Reads omit keys that have no cell, and give cells in the table's order."""

    async def write(self, table: Table[K, P], writes: Iterable[Write[K, P]], ttl_seconds: int = 0) -> None:
        """The greater stamp wins, and in a tie the greater bytes. A failed call may have written any part."""

    async def get(
        self, table: Table[K, P], keys: Collection[K], positions: Collection[P] | None = None
    ) -> dict[K, list[Cell[P]]]:
        """Without `positions` it reads whole partitions, so they must be small."""

    async def slice(
        self, table: Table[K, P], keys: Collection[K], limit: int, after: P | None = None, until: P | None = None
    ) -> dict[K, list[Cell[P]]]:
        """The first `limit` cells of each key that come after `after`, up to and including `until`."""

    async def slice_reversed(
        self, table: Table[K, P], keys: Collection[K], limit: int, after: P | None = None
    ) -> dict[K, list[Cell[P]]]:
        """Like `slice`, but against the table's order."""

    async def compare_and_set(
        self,
        table: Table[K, P],
        key: K,
        position: P,
        expected: bytes | None,
        cells: Mapping[P, bytes],
        ttl_seconds: int = 0,
    ) -> bool:
        """Writes all `cells`, which include `position`, if that holds `expected`. Else writes none."""

    def scan(self, table: Table[K, P]) -> AsyncIterator[tuple[K, Cell[P]]]:
        """Every cell, in bounded memory. Those of one key come together."""

    async def sample(self, table: Table[K, P], count: int) -> list[K]:
        """So many keys at random, or all if there are no more."""

    async def boot_id(self) -> str | None:
        """Changes whenever derived cells may have been lost. None when the store cannot tell."""

    async def history_id(self) -> int:
        """Changes whenever the store and its log may together have gone back in time, as in a failover."""

    async def server_micros(self) -> int | None:
        """The time on a server of the store. None if the store has no clock but ours."""

    async def identity(self) -> str:
        """Differs for tables that were made again, whatever was loaded into them. Empty if the store cannot tell."""

    async def has_table(self, table: Table[Any, Any]) -> bool: ...

    async def create_tables(self, tables: Iterable[Table[Any, Any]]) -> None:
        """Skips those that exist."""

    async def drop(self) -> None:
        """Destroys every table."""


def slice_conditions(descending: bool, after: object, until: object) -> dict[str, object]:
    """The comparisons that a slice's positions must pass."""
    operators = ("<", ">=") if descending else (">", "<=")
    return {operator: end for operator, end in zip(operators, (after, until), strict=True) if end is not None}


async def stamp_of(store: Store, table: Table[K, P], key: K, position: P) -> int | None:
    cells = (await store.get(table, [key], [position])).get(key)
    return cells[0].stamp if cells else None


async def walk(
    store: Store, table: Table[K, P], key: K, page: int, after: P | None = None, until: P | None = None
) -> AsyncGenerator[Cell[P], None]:
    """The cells of one partition of any size, read `page` at a time."""
    while True:
        cells = (await store.slice(table, [key], page, after, until)).get(key, [])
        for cell in cells:
            yield cell
        if len(cells) < page:
            return
        after = cells[-1].position


async def walk_growing(
    store: Store, table: Table[K, P], key: K, first: int, most: int, after: P | None = None
) -> AsyncGenerator[list[Cell[P]], None]:
    """The cells of one partition. Reads grow, since needing another means that many are passed over."""
    while cells := (await store.slice(table, [key], first, after)).get(key, []):
        yield cells
        if len(cells) < first:
            return
        first, after = min(2 * first, most), cells[-1].position


async def scan_partitions(store: Store, table: Table[K, P]) -> AsyncGenerator[tuple[K, list[Cell[P]]], None]:
    """Each key with all its cells, so the table's partitions must be small."""
    current: tuple[K, list[Cell[P]]] | None = None
    async for key, cell in store.scan(table):
        if current and current[0] != key:
            yield current
            current = None
        current = current or (key, [])
        current[1].append(cell)
    if current:
        yield current

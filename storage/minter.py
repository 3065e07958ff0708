"""Mints post ids on a leased node."""

import asyncio
import random
import secrets

from feedloom.schemas.errors import Unavailable
from feedloom.schemas.ids import LEASED_NODES, SEQUENCE_BITS, snowflake
from feedloom.schemas.tables import NODES
from feedloom.schemas.times import Clock
from feedloom.storage.store import Store

_LEASE_MS = 60_000
_FIELD = "lease"


class Minter:
    """A lease is a span of milliseconds on one node, and no two leases overlap.

    Ids stay inside the span and only rise, so none repeats, whatever any process's clock does.
    """

    def __init__(self, store: Store, clock: Clock, nodes: int = LEASED_NODES) -> None:
        self._store, self._clock, self._nodes = store, clock, nodes
        self._turn = asyncio.Lock()
        self._node, self._until_ms = 0, 0
        self._lease: bytes | None = None
        self._last_tick = 0  # the millisecond and the sequence, as one number

    async def mint(self) -> int:
        async with self._turn:
            tick = max(self._clock() // 1000 << SEQUENCE_BITS, self._last_tick + 1)
            unix_ms, sequence = divmod(tick, 1 << SEQUENCE_BITS)
            if unix_ms + _LEASE_MS // 2 >= self._until_ms:
                try:
                    await self._renew(unix_ms)
                except Unavailable:
                    if unix_ms >= self._until_ms:
                        raise
            self._last_tick = tick
            return snowflake(unix_ms, self._node, sequence)

    async def _renew(self, from_ms: int) -> None:
        if self._lease and await self._take(self._node, self._lease, from_ms):
            return
        for node in random.sample(range(self._nodes), self._nodes):
            cells = (await self._store.get(NODES, [node], [_FIELD])).get(node)
            lease = cells[0].value if cells else None
            if (lease is None or int(lease.split()[0]) <= from_ms) and await self._take(node, lease, from_ms):
                return
        raise Unavailable(f"all {self._nodes} nodes for post ids are leased")

    async def _take(self, node: int, expected: bytes | None, from_ms: int) -> bool:
        until_ms = from_ms + _LEASE_MS
        lease = f"{until_ms} {secrets.token_hex(8)}".encode()
        if taken := await self._store.compare_and_set(NODES, node, _FIELD, expected, {_FIELD: lease}):
            self._node, self._lease, self._until_ms = node, lease, until_ms
        return taken

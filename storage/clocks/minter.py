"""Mints post ids on a leased node."""

import asyncio
import random
import secrets
from collections.abc import Callable

from feedloom.runtime.callbacks import ignore
from feedloom.schemas.ids import LEASED_NODES, SEQUENCE_BITS, snowflake
from feedloom.schemas.tables import NODES
from feedloom.schemas.times import Clock
from feedloom.storage.damage import Decoding
from feedloom.storage.store import Store
from feedloom_client.errors import Unavailable
from feedloom_client.views import NodeLease

_LEASE_MS = 60_000
_MOST_AHEAD_MS = 15_000
_FIELD = "lease"
_NEVER_LENT = 64  # nodes that publishers cannot take from the API


class Minter:
    """A lease is a span of milliseconds on one node, and no two leases overlap.

    Ids stay inside the span and only rise within it, so none repeats, whatever any process's clock does.
    """

    def __init__(
        self, store: Store, clock: Clock, nodes: int = LEASED_NODES, check_clock: Callable[[], object] = ignore
    ) -> None:
        self._store, self._clock, self._nodes, self._check_clock = store, clock, nodes, check_clock
        self._turn = asyncio.Lock()
        self._node, self._until_ms = 0, 0
        self._lease: bytes | None = None
        self._last_tick = 0  # the millisecond and the sequence, as one number

    async def mint(self) -> int:
        async with self._turn:
            self._check_clock()
            now_ms = self._clock() // 1000
            if self._last_tick >> SEQUENCE_BITS > now_ms + _MOST_AHEAD_MS:  # go on from the right time, on another node
                self._lease, self._until_ms, self._last_tick = None, 0, 0
            tick = max(now_ms << SEQUENCE_BITS, self._last_tick + 1)
            unix_ms, sequence = divmod(tick, 1 << SEQUENCE_BITS)
            if unix_ms + _LEASE_MS // 2 >= self._until_ms:
                try:
                    await self._renew(unix_ms)
                except Unavailable:
                    if unix_ms >= self._until_ms:
                        raise
            self._last_tick = tick
            return snowflake(unix_ms, self._node, sequence)

    async def lend(self) -> NodeLease:
        """A lease for an outside publisher."""
        self._check_clock()
        from_ms = self._clock() // 1000
        node, _ = await self._take_any(range(_NEVER_LENT, self._nodes), from_ms)
        return NodeLease(node, from_ms, from_ms + _LEASE_MS)

    async def _renew(self, from_ms: int) -> None:
        if self._lease and (renewed := await self._take(self._node, self._lease, from_ms)):
            self._lease = renewed
        else:
            self._node, self._lease = await self._take_any(range(self._nodes), from_ms)
        self._until_ms = from_ms + _LEASE_MS

    async def _take_any(self, nodes: range, from_ms: int) -> tuple[int, bytes]:
        for node in random.sample(nodes, len(nodes)):
            cells = (await self._store.get(NODES, [node], [_FIELD])).get(node)
            last = cells[0].value if cells else None
            with Decoding(NODES, node):
                is_free = last is None or int(last.split()[0]) <= from_ms
            if is_free and (lease := await self._take(node, last, from_ms)):
                return node, lease
        raise Unavailable(f"all {len(nodes)} nodes for post ids are leased")

    async def _take(self, node: int, expected: bytes | None, from_ms: int) -> bytes | None:
        lease = f"{from_ms + _LEASE_MS} {secrets.token_hex(8)}".encode()
        return lease if await self._store.compare_and_set(NODES, node, _FIELD, expected, {_FIELD: lease}) else None

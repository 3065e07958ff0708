"""Mints post ids outside Feedloom, from blocks that no other process holds."""

import fcntl
import os
import tempfile
import threading
import time
import urllib.request
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from feedloom.schemas.ids import LEASED_NODES, NODE_BITS, SEQUENCE_BITS, snowflake
from feedloom_client.errors import SetupError, Unavailable
from feedloom_client.names import bearer
from feedloom_client.views import NodeLease

_SHARED_BLOCK_TICKS = 512
_STALE_TICKS = 10 << SEQUENCE_BITS  # a block is used for 10 ms past its end, sparing a busy process a turn each ms
_API_SECONDS = 10


class Block(NamedTuple):
    """A tick is a millisecond and a sequence, as one number."""

    node: int
    ticks: range
    skew_ms: int = 0
    """How far the clock that dates the ids is ahead of this machine's."""


class Blocks(Protocol):
    def take(self) -> Block: ...


class SharedNode:
    """Processes on one machine take turns at a file, which also outlasts a restart with the clock set back."""

    def __init__(self, node: int) -> None:
        if node not in range(LEASED_NODES, 1 << NODE_BITS):
            raise SetupError(f"node: expected {LEASED_NODES} to {(1 << NODE_BITS) - 1}, not {node!r}")
        self._node = node

    def take(self) -> Block:
        path = Path(tempfile.gettempdir(), f"feedloom-node-{self._node}")
        try:
            file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
                first = max(_now_ms() << SEQUENCE_BITS, int.from_bytes(os.pread(file, 8, 0)))
                os.pwrite(file, (first + _SHARED_BLOCK_TICKS).to_bytes(8), 0)
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # closing would not do, if another thread has forked meanwhile
                os.close(file)
        except OSError as error:
            raise SetupError(
                f"node: cannot use {path} ({error.strerror}). Choose another node, or pass `api`"
            ) from None
        return Block(self._node, range(first, first + _SHARED_BLOCK_TICKS))


class LeasedNodes:
    def __init__(self, api: str, key: str | None = None) -> None:
        if not api.startswith(("http://", "https://")):
            raise SetupError(f"api: expected an http:// or https:// URL, not {api!r}")
        self._request = urllib.request.Request(f"{api.rstrip('/')}/v1/nodes", method="POST")
        if key:
            self._request.add_unredirected_header("Authorization", bearer(key))

    def take(self) -> Block:
        try:
            with urllib.request.urlopen(self._request, timeout=_API_SECONDS) as answer:
                lease = msgspec.json.decode(answer.read(), type=NodeLease)
        except (OSError, msgspec.DecodeError) as error:
            raise Unavailable(f"no node was leased from {self._request.full_url}: {error}") from error
        ticks = range(lease.from_ms << SEQUENCE_BITS, lease.until_ms << SEQUENCE_BITS)
        return Block(lease.node, ticks, lease.from_ms - _now_ms())


class IdMinter:
    """One for each process. Its ids never leave their block, whatever the clock does."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks, self._turn = blocks, threading.Lock()
        self._block = Block(0, range(0))
        self._next_tick = 0

    def mint(self) -> int:
        with self._turn:
            now = (_now_ms() + self._block.skew_ms) << SEQUENCE_BITS
            tick = max(self._next_tick, now) if now in self._block.ticks else self._next_tick
            if tick not in self._block.ticks or now - tick > _STALE_TICKS:
                self._block = self._blocks.take()
                tick = self._block.ticks.start
            self._next_tick = tick + 1
            unix_ms, sequence = divmod(tick, 1 << SEQUENCE_BITS)
            return snowflake(unix_ms, self._block.node, sequence)


def _now_ms() -> int:
    return time.time_ns() // 10**6

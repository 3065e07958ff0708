"""Keeps one reader from filling a process with requests for their home, lists and notifications."""

import asyncio
import re
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

AT_ONCE = 2
_HOME = re.compile(rb"/+v1/+users/+([^/]+)/+(?:home|lists|notifications)(?:/|$)")


def reader_in(raw_path: bytes) -> bytes | None:
    return unquote_to_bytes(found[1]) if (found := _HOME.match(raw_path)) else None


@dataclass(slots=True)
class _Queue:
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AT_ONCE))
    requests: int = 0


class ReaderTurns:
    def __init__(self, most_waiting: int) -> None:
        self._most_waiting, self._waiting = most_waiting, 0
        self._queues: dict[bytes, _Queue] = {}

    async def take(self, reader: bytes) -> bool:
        """False if the request would have to wait, and too many do."""
        queue = self._queues.get(reader) or self._queues.setdefault(reader, _Queue())
        if queue.turns.locked() and self._waiting >= self._most_waiting:
            return False
        queue.requests += 1
        self._waiting += 1
        try:
            await queue.turns.acquire()
        except asyncio.CancelledError:
            self._leave(reader)
            raise
        finally:
            self._waiting -= 1
        return True

    def give_back(self, reader: bytes) -> None:
        self._queues[reader].turns.release()
        self._leave(reader)

    def _leave(self, reader: bytes) -> None:
        self._queues[reader].requests -= 1
        if not self._queues[reader].requests:
            del self._queues[reader]

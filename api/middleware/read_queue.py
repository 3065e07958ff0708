"""Lets a process begin reads no faster than it finishes them, and refuses those that wait too long.

With every read begun at once, all would share the processor, and each would be slow.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from itertools import count
from time import monotonic

_LEAST_AT_ONCE = 16
# In multiples of the queue's time:
_SLOW, _BURST, _OVERLOAD = 2, 8, 40


class ReadQueue:
    """It runs as many reads as it finished in the last `seconds`. A slow one stops counting, so as to hold up no other.

    A burst may wait longer than `seconds`. Once any read has been refused, none may for a while.
    """

    def __init__(self, seconds: float, clock: Callable[[], float] = monotonic) -> None:
        self._seconds, self._clock = seconds, clock
        self._tickets = count(1)
        self._running: dict[int, float] = {}
        self._finished: deque[float] = deque()
        self._waiting: deque[tuple[float, asyncio.Future[int | None]]] = deque()
        self._refused = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    def enter_now(self) -> int | None:
        """A ticket for `leave`, unless the read must wait."""
        return None if self._waiting else self._ticket(self._clock())

    async def wait(self) -> int | None:
        """None if the read is refused."""
        turn: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((self._clock(), turn))
        self._set_timer()
        return await turn

    def leave(self, ticket: int) -> None:
        self._running.pop(ticket, None)
        self._finished.append(self._clock())
        if self._waiting:
            self._advance()

    def note_refusal(self) -> None:
        self._refused = self._clock()

    def _ticket(self, now: float) -> int | None:
        while self._finished and self._finished[0] < now - self._seconds:
            self._finished.popleft()
        if len(self._running) >= max(_LEAST_AT_ONCE, len(self._finished)):
            oldest, began = next(iter(self._running.items()))
            if began > now - _SLOW * self._seconds:
                return None
            del self._running[oldest]
        self._running[ticket := next(self._tickets)] = now
        return ticket

    def _advance(self) -> None:
        now = self._clock()
        while self._waiting:
            came, turn = self._waiting[0]
            patience = 1 if self._refused > now - _OVERLOAD * self._seconds else _BURST
            if not turn.cancelled():
                if came < now - patience * self._seconds:
                    self._refused = now
                    turn.set_result(None)
                elif ticket := self._ticket(now):
                    turn.set_result(ticket)
                else:
                    return self._set_timer()
            self._waiting.popleft()
        return None

    def _set_timer(self) -> None:
        def ring() -> None:
            self._timer = None
            self._advance()

        self._timer = self._timer or asyncio.get_running_loop().call_later(self._seconds / 10, ring)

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
_SLOW = 2  # in multiples of the window in which finished reads are counted
_BURST, _OVERLOAD = 8, 40  # in multiples of the queue's time
_SMOOTHING = 8

Ticket = tuple[int, float]
"""A number, and when the read began."""


class ReadQueue:
    """It runs as many reads as it finished in the last `seconds`. A slow one stops counting, so as to hold up no other.

    Where reads are slow even with few running, as on a slow store, it counts those of twice their time instead.
    A burst may wait longer than `seconds`. Once any read has been refused, none may for a while.
    """

    def __init__(self, seconds: float, clock: Callable[[], float] = monotonic) -> None:
        self._seconds, self._clock = seconds, clock
        self._tickets = count(1)
        self._running: dict[Ticket, None] = {}
        self._base_seconds = 0.0
        """What a read takes while few are running."""
        self._crowded = -math.inf
        self._unfinished = 0
        """With the slow ones."""
        self._finished: deque[float] = deque()
        self._waiting: deque[tuple[float, asyncio.Future[Ticket | None]]] = deque()
        self._refused = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    def enter_now(self) -> Ticket | None:
        """A ticket for `leave`, unless the read must wait."""
        return None if self._waiting else self._ticket(self._clock())

    async def wait(self, waited_seconds: float = 0) -> Ticket | None:
        """None if the read is refused. What it has waited elsewhere counts only in an overload."""
        now = self._clock()
        turn: asyncio.Future[Ticket | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((now - waited_seconds * self._is_overloaded(now), turn))
        self._set_timer()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and (ticket := turn.result()):
                self.leave(ticket)
            raise

    def leave(self, ticket: Ticket) -> None:
        (_, began), now = ticket, self._clock()
        if self._unfinished > _LEAST_AT_ONCE:
            self._crowded = now
        self._unfinished -= 1
        self._running.pop(ticket, None)
        self._finished.append(now)
        if self._crowded < began or now - began < self._base_seconds:
            self._base_seconds += (now - began - self._base_seconds) / _SMOOTHING
        if self._waiting:
            self._advance()

    def is_too_late(self, waited_seconds: float) -> bool:
        """For a read that has waited for something else first, which is no fault unless the process is overloaded."""
        return waited_seconds > self._seconds and self._is_overloaded(self._clock())

    def note_refusal(self) -> None:
        self._refused = self._clock()

    def _is_overloaded(self, now: float) -> bool:
        return self._refused > now - _OVERLOAD * self._seconds

    def _ticket(self, now: float) -> Ticket | None:
        window = max(self._seconds, 2 * self._base_seconds)
        while self._finished and self._finished[0] < now - window:
            self._finished.popleft()
        if len(self._running) >= max(_LEAST_AT_ONCE, len(self._finished)):
            oldest = next(iter(self._running))
            # Were reads slow within the window, they would make room faster than they finish, and pile up.
            if oldest[1] > now - _SLOW * window:
                return None
            del self._running[oldest]
        self._running[ticket := (next(self._tickets), now)] = None
        self._unfinished += 1
        return ticket

    def _advance(self) -> None:
        now = self._clock()
        while self._waiting:
            came, turn = self._waiting[0]
            patience = 1 if self._is_overloaded(now) else _BURST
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

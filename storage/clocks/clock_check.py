"""Compares this process's clock with the store's. Ids, leases and the order of writes all depend on it."""

import time
from collections import deque
from contextlib import suppress

from feedloom.runtime.polling import next_multiple_of
from feedloom.schemas.errors import WrongClock
from feedloom.schemas.ids import created_micros
from feedloom.schemas.times import DAY, SECOND, Clock
from feedloom.storage.store import Store
from feedloom_client.errors import Unavailable

TOLERANCE_MICROS = 5 * SECOND

_COMPARE_SECONDS = 1
_SAMPLES = 3
_EARLIEST_MICROS = created_micros(0) + 365 * DAY  # a machine that has lost its time starts in 1970 or 2000


def _steady_micros() -> int:
    return time.monotonic_ns() // 1000


class ClockCheck:
    """Between comparisons, and while the store is down, the monotonic clock carries the store's time forward."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock
        # Answers come from any node. One node's wrong clock is for `doctor` to find, and must not stop every process.
        self._offsets: deque[tuple[int, int]] = deque(maxlen=_SAMPLES)

    @property
    def skew_micros(self) -> int:
        """How far this clock is surely ahead of the store's, or, if negative, behind."""
        own = self._clock() - _steady_micros()
        return min((own - min(max(own, low), high) for low, high in self._offsets), key=abs, default=0)

    @property
    def is_right(self) -> bool:
        return abs(self.skew_micros) <= TOLERANCE_MICROS and self._clock() >= _EARLIEST_MICROS

    def require(self) -> None:
        if not self.is_right:
            skew = self.skew_micros
            how = f"{abs(skew) / SECOND:,.0f} s {'ahead of' if skew > 0 else 'behind'} the store's"
            raise WrongClock(f"this server's clock is {how if skew else 'not set'}, so it takes no writes. Run NTP")

    def now(self) -> int:
        """For stamping a row that expires. With a later stamp, it would hide every renewal once it had expired."""
        self.require()
        return self._clock()

    async def compare(self) -> None:
        before, theirs, after = _steady_micros(), await self._store.server_micros(), _steady_micros()
        if theirs is not None and (after - before < TOLERANCE_MICROS or not self._offsets):
            self._offsets.append((theirs - after, theirs - before))

    async def keep_comparing(self) -> None:
        while True:
            await next_multiple_of(_COMPARE_SECONDS)
            with suppress(Unavailable):
                await self.compare()

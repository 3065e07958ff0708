"""Remembers the site's time in the store, so that a clock that is set back is noticed, even across a restart.

It matters where no other clock can show that ours is fast: in the embedded mode, or when all servers agree.
"""

import asyncio
import logging
from contextlib import suppress
from typing import NamedTuple

from feedloom.runtime.polling import next_multiple_of
from feedloom.schemas.events import MAX_AHEAD_MICROS
from feedloom.schemas.tables import META
from feedloom.schemas.times import SECOND, Clock
from feedloom.storage.clocks.clock_check import TOLERANCE_MICROS, ClockCheck
from feedloom.storage.store import Cell, Store, Write
from feedloom.storage.versions import Versions
from feedloom_client.errors import Unavailable

logger = logging.getLogger(__name__)

_SCOPE, _SEEN, _SET_BACK = "clock", "seen", "set back"
_NOTE_MICROS = 4 * SECOND
_LEAST_SET_BACK_MICROS = 3 * TOLERANCE_MICROS
_SLOWED = 1_000


class SetBack(NamedTuple):
    to_micros: int = 0
    from_micros: int = 0
    """No write from before is dated later."""

    def later_time(self, micros: int) -> int:
        """Maps the times since the clock was set back, in their order, to just after all that was written before."""
        return self.from_micros + max(0, micros - self.to_micros + MAX_AHEAD_MICROS) // _SLOWED


class ClockHistory:
    def __init__(self, store: Store, check: ClockCheck, versions: Versions, clock: Clock) -> None:
        self._store, self._check, self._versions, self._clock = store, check, versions, clock
        self._noted_micros = 0
        self._turn = asyncio.Lock()
        self._set_back = SetBack()

    @property
    def set_back(self) -> SetBack | None:
        """While some of what is stored may still be dated in the future."""
        now = self._clock()
        return self._set_back if self._set_back.from_micros and self._set_back.later_time(now) > now else None

    async def note_jump(self) -> None:
        """Call it before a write. It asks the store only if the clock has left the time that was last noted."""
        if not self._is_noted(2 * _NOTE_MICROS):
            async with self._turn:
                if not self._is_noted(2 * _NOTE_MICROS):
                    await self.note()

    async def keep_noting(self) -> None:
        while True:
            await next_multiple_of(1)
            if not self._is_noted(_NOTE_MICROS):
                async with self._turn:
                    await self.note()

    async def note(self) -> None:
        if self._check.is_right:
            # Writes wait for the store only if the clock went back, so they do not queue behind one that is down.
            self._noted_micros = max(self._noted_micros, now := self._clock())
            with suppress(Unavailable):
                await self._note()
            self._noted_micros = now

    def _is_noted(self, within_micros: int) -> bool:
        return 0 <= self._clock() - self._noted_micros < within_micros

    async def _note(self) -> None:
        cells = {cell.position: cell for cell in (await self._store.get(META, [_SCOPE])).get(_SCOPE, [])}
        seen, now = cells.get(_SEEN, Cell(_SEEN, b"0", 0)), self._clock()
        if stored := cells.get(_SET_BACK):
            self._set_back = SetBack(int(stored.value), stored.stamp)
        if (seen_micros := int(seen.value)) - now > _LEAST_SET_BACK_MICROS:
            logger.warning("The clock was set back by %.0f s", (seen_micros - now) / SECOND)
            latest = seen_micros + _LEAST_SET_BACK_MICROS
            self._set_back = SetBack(now, max(latest, self._set_back.later_time(latest) if self.set_back else 0))
            await self._store.write(META, [Write([_SCOPE], _SET_BACK, b"%d" % now, self._set_back.from_micros)])
            # Claims that had expired would be live again, without the rows that they rest on.
            await self._versions.renew_inbox_version((await self._versions.refresh()).lease_seconds)
        elif seen_micros > now:
            return
        await self._store.write(META, [Write([_SCOPE], _SEEN, b"%d" % now, seen.stamp + 1)])

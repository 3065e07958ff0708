"""When each act was first done. It is kept for ever, so that doing it again never notifies again.

An act has a cell for each time that was the earliest when it was written. Whoever changes the act can then find every
group that may have it cached, which a single register would not allow after a race.
"""

from collections.abc import Collection

from feedloom.schemas.tables import CAUSE_TIMES
from feedloom.storage.damage import Decoding
from feedloom.storage.notifications.cause import Cause
from feedloom.storage.store import Store, Write

Times = dict[tuple[str, str], list[int]]
"""By act and kind of cause."""


class CauseTimes:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def read(self, acts: Collection[str]) -> Times:
        times: Times = {}
        for act, cells in (await self._store.get(CAUSE_TIMES, acts)).items():
            with Decoding(CAUSE_TIMES, act):
                for cell in cells:
                    kind, _, micros = cell.position.partition("/")
                    times.setdefault((act, kind), []).append(int(micros))
        return times

    async def note(self, causes: Collection[Cause], other_acts: Collection[str]) -> Times:
        """Returns the times of their acts, and of the others, as they are afterwards."""
        times = await self.read({*(cause.act for cause in causes), *other_acts})
        earliest = {(cause.act, cause.kind): cause.micros for cause in sorted(causes, key=lambda each: -each.micros)}
        if new := {key: at for key, at in earliest.items() if at < min(times.get(key, [at + 1]))}:
            await self._store.write(
                CAUSE_TIMES, [Write([act], f"{kind}/{at}", b"", 0) for (act, kind), at in new.items()]
            )
            times |= await self.read({act for act, _ in new})
        return times


def is_first(cause: Cause, times: Times) -> bool:
    return cause.micros == min(times.get((cause.act, cause.kind), ()), default=None)

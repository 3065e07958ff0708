"""How far each partition of the log has been applied, and what expired first."""

from collections.abc import Mapping

from feedloom.schemas.tables import PROGRESS
from feedloom.schemas.topics import Offsets, Partition, Topic
from feedloom.storage.store import Store, Write

Losses = Mapping[str, int]
"""For each stretch of the log that expired unread, its length in offsets."""

_MADE_GOOD = b"cleared"
_DELIVERIES_SECONDS = 86_400


def stretch_name(partition: Partition, first_offset: int) -> str:
    return f"{partition[0]}/{partition[1]}/{first_offset}"


class Progress:
    def __init__(self, store: Store, namespace: str) -> None:
        self._store, self._namespace, self._losses_key = store, namespace, f"{namespace}/lost"

    async def read(self) -> Offsets:
        offsets: Offsets = {}
        for cell in (await self._store.get(PROGRESS, [self._namespace])).get(self._namespace, []):
            topic, _, number = cell.position.partition("/")
            offsets[Topic(topic), int(number)] = int(cell.value)
        return offsets

    async def advance(self, offsets: Offsets) -> None:
        """The offset is also the stamp, so a worker that repeats old records cannot move it back."""
        writes = [
            Write([self._namespace], f"{topic}/{number}", b"%d" % offset, offset)
            for (topic, number), offset in offsets.items()
        ]
        await self._store.write(PROGRESS, writes)

    async def note_deliveries(self, worker: str, total: int) -> None:
        write = Write([f"{self._namespace}/delivered"], worker, b"", total)
        await self._store.write(PROGRESS, [write], _DELIVERIES_SECONDS)

    async def deliveries(self) -> int:
        """The sum over the workers that have delivered in the last day."""
        found = await self._store.get(PROGRESS, [f"{self._namespace}/delivered"])
        return sum(cell.stamp for cells in found.values() for cell in cells)

    async def losses(self) -> Losses:
        cells = (await self._store.get(PROGRESS, [self._losses_key])).get(self._losses_key, [])
        return {cell.position: 0 if cell.value == _MADE_GOOD else cell.stamp for cell in cells}

    async def clear_losses(self) -> None:
        """An operator has made them good from elsewhere."""
        losses = await self.losses()
        await self._store.write(
            PROGRESS, [Write([self._losses_key], n, _MADE_GOOD, size) for n, size in losses.items()]
        )

    async def record_losses(self, losses: Losses) -> None:
        await self._store.write(PROGRESS, [Write([self._losses_key], name, b"", size) for name, size in losses.items()])

"""How far each partition of the log has been applied."""

from feedloom.schemas.tables import PROGRESS
from feedloom.schemas.topics import Offsets, Topic
from feedloom.storage.store import Store, Write


class Progress:
    def __init__(self, store: Store, namespace: str) -> None:
        self._store, self._namespace = store, namespace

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

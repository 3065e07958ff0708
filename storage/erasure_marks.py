"""Which steps of an erasure are over. Without these, each repeated step would start a second chain of them."""

from feedloom.schemas.events import ErasureStep
from feedloom.schemas.tables import META
from feedloom.storage.store import Store, Write, stamp_of


class ErasureMarks:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def has(self, step: ErasureStep) -> bool:
        return await stamp_of(self._store, META, *_place(step)) is not None

    async def add(self, step: ErasureStep) -> None:
        """Call it once the step's successor is in the log."""
        key, position = _place(step)
        await self._store.write(META, [Write([key], position, b"", 0)])


def _place(step: ErasureStep) -> tuple[str, str]:
    return f"erasure/{step.user}", f"{step.stage}/{step.after_number}/{step.after_text}"

"""Records in this process's memory, within a bound in bytes."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

_SLOT_BYTES = 150  # with its id, and its places in a dict and in the queue


class _Slot(Struct, gc=False):
    kind: str
    id: Any
    record: Any
    size: int
    used: bool = False


class Memory:
    """When it is full, the oldest record goes, unless it was used since it last came up (the CLOCK algorithm)."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self.bytes = most_bytes, 0
        self.drops = 0
        """Rises whenever a record is said to be outdated, whether it was here or not."""
        self._kinds: dict[str, dict[Any, _Slot]] = defaultdict(dict)
        self._by_age: deque[_Slot] = deque()

    def take(self, kind: str, ids: Iterable[Any], into: dict[Any, Any]) -> list[Any]:
        """Returns the ids that it lacks."""
        find, lacking = self._kinds[kind].get, []
        for each in ids:
            if slot := find(each):
                slot.used, into[each] = True, slot.record
            else:
                lacking.append(each)
        return lacking

    def keep(self, kind: str, record_id: Any, record: Any, size: int) -> None:
        self._empty(self._kinds[kind].get(record_id))
        self._kinds[kind][record_id] = slot = _Slot(kind, record_id, record, size)
        self._by_age.append(slot)
        self.bytes += _SLOT_BYTES + size
        while self.bytes > self.most_bytes:
            if (oldest := self._by_age.popleft()).used:
                oldest.used = False
                self._by_age.append(oldest)
            else:
                self.bytes -= _SLOT_BYTES + oldest.size
                if self._kinds[oldest.kind].get(oldest.id) is oldest:
                    del self._kinds[oldest.kind][oldest.id]

    def drop(self, kind: str, record_id: Any) -> None:
        self.drops += 1
        self._empty(self._kinds[kind].pop(record_id, None))

    def clear(self) -> None:
        self.drops += 1
        self.bytes = 0
        self._kinds.clear()
        self._by_age.clear()

    def _empty(self, slot: _Slot | None) -> None:
        """The slot itself stays in the queue, and in the count, until it comes up."""
        if slot:
            self.bytes -= slot.size
            slot.record, slot.size, slot.used = None, 0, False

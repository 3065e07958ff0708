"""The topics of facts: hands each event to its kind."""

from collections import defaultdict
from collections.abc import Sequence

from feedloom.facts.interface import AnyKind
from feedloom.facts.kinds import Facts
from feedloom.facts.outcome import Outcome
from feedloom.schemas.events import Event


class FactHandler:
    def __init__(self, facts: Facts, batch_size: int) -> None:
        self._facts, self.batch_size = facts, batch_size

    async def handle(self, events: Sequence[Event]) -> Outcome:
        self._facts.data.clock_check.require()  # the time decides which notifications are too old to keep
        by_kind: dict[AnyKind, list[int]] = defaultdict(list)
        for index, event in enumerate(events):
            by_kind[self._facts.kind_of(event)].append(index)
        outcome = Outcome()
        for kind, indexes in by_kind.items():
            outcome.include(await kind.apply([events[index] for index in indexes]), indexes)
        return outcome

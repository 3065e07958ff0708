"""What came of applying a batch of events."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self


class Remainder(NamedTuple):
    """Long work that some events of a batch still need. It runs beside later batches, and may be called again.

    An event may be in several, and is finished when they all are.
    """

    indexes: list[int]
    finish: Callable[[], Awaitable[None]]


@dataclass
class Outcome:
    refused: dict[int, str] = field(default_factory=dict)
    """By index in the batch, the reason for each dead letter."""
    remainders: list[Remainder] = field(default_factory=list)

    def include(self, part: Self, indexes: Sequence[int]) -> None:
        """`part` is the outcome of the events at these indexes."""
        self.refused |= {indexes[index]: reason for index, reason in part.refused.items()}
        self.remainders += [Remainder([indexes[index] for index in own], finish) for own, finish in part.remainders]

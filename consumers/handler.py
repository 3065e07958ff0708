"""What the pipeline asks of a topic's handler."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol


class Remainder(NamedTuple):
    """Long work that some events of a batch still need. It runs beside later batches, and may be called again."""

    indexes: list[int]
    finish: Callable[[], Awaitable[None]]


@dataclass
class Outcome:
    refused: dict[int, str] = field(default_factory=dict)
    """By index in the batch, the reason for each dead letter."""
    remainders: list[Remainder] = field(default_factory=list)


class Handler(Protocol):
    batch_size: int

    async def handle(self, events: Sequence[Any]) -> Outcome:
        """Must be safe to repeat, in any order, on several workers at once. It lets `Unavailable` escape."""

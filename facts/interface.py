"""What every kind of fact provides."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Container, Mapping, Sequence
from types import UnionType
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, get_args

from feedloom.facts.outcome import Outcome
from feedloom.schemas.events import Event
from feedloom.storage.counts.members import Members
from feedloom.storage.repositories import Repositories
from feedloom.streams.log import Log

E = TypeVar("E", bound=Event)


class Place(NamedTuple):
    """A row's position, in whichever of these its table is ordered by."""

    number: int = 0
    text: str = ""


ErasureStage = Callable[[str, Place, int], Awaitable[list[Place]]]
"""Erases up to so many of a user's rows after a place, and returns their places. Rows that are already removed count
too, since a crash may have come between removing one and counting it."""


class FactKind(ABC, Generic[E]):
    """Any call may raise `Unavailable`. Each is safe to repeat, in any order, in several processes at once."""

    events: ClassVar[UnionType | type[Event]]

    def __init__(self, data: Repositories, log: Log, celebrity_threshold: int) -> None:
        self._data, self._log, self._celebrity_threshold = data, log, celebrity_threshold

    @classmethod
    def event_types(cls) -> tuple[type[Event], ...]:
        return get_args(cls.events) if isinstance(cls.events, UnionType) else (cls.events,)

    @abstractmethod
    async def write(self, event: E) -> None:
        """Writes only what its user must see at once. The API calls this after publishing the event."""

    @abstractmethod
    async def apply(self, events: Sequence[E]) -> Outcome:
        """Writes the facts and all that follows from them. Afterwards it erases those whose user is deleted."""

    @abstractmethod
    async def stamp(self, event: E) -> int | None:
        """That of the stored value which the event would replace."""

    @abstractmethod
    def erasure_stages(self) -> Mapping[str, ErasureStage]:
        """By name. An unfinished erasure has its stage's name in the log, so the names and their order must stay."""

    @abstractmethod
    def export(self, deleted_users: Container[str]) -> AsyncIterator[Event]:
        """Events that restore these facts. Each keeps its time, and removals are included."""

    @abstractmethod
    def export_user(self, user: str) -> AsyncIterator[Event]:
        """What one user wrote and chose, as it stands now. It has nothing that others did to them."""

    def counts(self) -> Sequence[Members]:
        """Those that `apply` changes, which a replay must recount."""
        return ()


AnyKind = FactKind[Any]

"""A reaction as a register in its user's partition, and the rows by which it is found."""

from typing import NamedTuple, Self, assert_never

from feedloom.schemas.events import AnyReactionEvent, LikeAdded, LikeRemoved, ReactionAdded, ReactionRemoved
from feedloom.storage.facts.registers import FINAL, is_removed
from feedloom.storage.store import Cell
from feedloom_client.names import LIKE

LIKES, OTHER_KINDS = "l/", "k/"
"""What the positions of the registers begin with."""


class Reaction(NamedTuple):
    user: str
    post_id: int
    kind: str
    removed: bool = True
    stamp: int = FINAL
    """By default, the reaction's erasure."""

    @classmethod
    def of(cls, event: AnyReactionEvent) -> Self:
        match event:
            case LikeAdded() | ReactionAdded():
                removed = False
            case LikeRemoved() | ReactionRemoved():
                removed = True
            case _:
                assert_never(event)
        return cls(event.user, int(event.post), event.kind, removed, event.stamp)


def register_position(post_id: int, kind: str) -> str:
    return f"{LIKES}{post_id}" if kind == LIKE else f"{OTHER_KINDS}{post_id}/{kind}"


def stored_reaction(user: str, cell: Cell[str]) -> Reaction | None:
    """None for a row of the journal."""
    if not cell.position.startswith((LIKES, OTHER_KINDS)):
        return None
    post, _, kind = cell.position[2:].partition("/")
    return Reaction(user, int(post), kind or LIKE, is_removed(cell.value), cell.stamp)


def latest_first(micros: int) -> str:
    """Text that sorts so."""
    return f"{FINAL - micros:016x}"

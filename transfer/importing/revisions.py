"""A changed row with an unchanged time would tie with its earlier import, and the bytes would decide.

Such a row is dated a microsecond after what is stored instead, so the later import wins. Live events still beat both.
"""

from collections import defaultdict
from collections.abc import Container
from typing import Any

from msgspec.structs import replace

from feedloom.runtime.concurrency import bounded_map
from feedloom.schemas import events
from feedloom.schemas.events import LINK_FIELDS, Event
from feedloom.schemas.tables import GROUPS, POSTS, RELATIONS, USERS, Table
from feedloom.schemas.times import from_micros
from feedloom.storage.facts.groups import group_writes
from feedloom.storage.facts.post_cells import assemble, writes_of
from feedloom.storage.facts.registers import is_removed
from feedloom.storage.facts.relations import Relation, RelationKind, holds
from feedloom.storage.facts.users import user_writes
from feedloom.storage.store import Cell, Store, Write

_Rows = list[tuple[int, list[Event]]]
_Stored = dict[tuple[Table[Any, Any], str | int], list[Cell[str]]]

_SAME_TIME_MICROS = 1_000
_READS_AT_ONCE = 8
_UNDOINGS = (events.PostUnhidden, events.UserUnsuspended)


async def revise(rows: _Rows, store: Store, fresh_posts: Container[int] = ()) -> _Rows:
    """`fresh_posts` are known not to be stored."""
    stored = await _load([event for _, row in rows for event in row], store, fresh_posts)
    return [(line, [revised for event in row if (revised := _revised(event, stored))]) for line, row in rows]


async def _load(batch: list[Event], store: Store, fresh_posts: Container[int]) -> _Stored:
    ids = {e.post_id for e in batch if isinstance(e, events.PostEvent) and e.post_id not in fresh_posts}
    users = {event.user for event in batch if isinstance(event, events.UserEvent)}
    stored: _Stored = {(POSTS, key): cells for key, cells in (await store.get(POSTS, ids)).items()}
    stored |= {(USERS, key): cells for key, cells in (await store.get(USERS, users)).items()}
    groups = {event.group for event in batch if isinstance(event, events.GroupUpdated)}
    stored |= {(GROUPS, key): cells for key, cells in (await store.get(GROUPS, groups)).items()}
    followers = defaultdict(list)
    for event in batch:
        if isinstance(event, events.FollowAdded | events.FollowRequested):
            followers[event.target].append(event.user)

    async def load_follows(target: str) -> None:
        for user, (cell,) in (
            await store.get(RELATIONS, followers[target], [f"{RelationKind.FOLLOW}/{target}"])
        ).items():
            if not is_removed(cell.value):  # an unfollow keeps its tie
                stored.setdefault((RELATIONS, user), []).append(cell)

    await bounded_map(load_follows, followers, _READS_AT_ONCE)
    return stored


def _revised(event: Event, stored: _Stored) -> Event | None:
    """None if it is to change nothing."""
    writes: list[Write[Any, str]] = []
    cells: list[Cell[str]] = []
    relinked = False
    if isinstance(event, events.AnyPostEvent) and (cells := stored.get((POSTS, event.post_id), [])):
        writes = list(writes_of(event))
        if isinstance(event, events.PostCreated) and (post := assemble(event.post_id, cells)):
            relinked = any(getattr(post, f) != (int(getattr(event, f) or 0) or None) for f in LINK_FIELDS)
    elif isinstance(event, events.AnyUserEvent) and (cells := stored.get((USERS, event.user), [])):
        writes = list(user_writes(event))
    elif isinstance(event, events.GroupUpdated) and (cells := stored.get((GROUPS, event.group), [])):
        writes = list(group_writes(event))
    elif isinstance(event, events.FollowAdded | events.FollowRequested) and (
        cells := stored.get((RELATIONS, event.user), [])
    ):
        writes = [
            Write([event.user], f"{RelationKind.FOLLOW}/{event.target}", Relation.of(event).register, event.stamp)
        ]

    wanted = {write.position: write.value for write in writes}
    ours = [cell for cell in cells if cell.position in wanted]
    tied = [cell for cell in ours if 0 <= cell.stamp - event.stamp < _SAME_TIME_MICROS]
    if isinstance(event, events.FollowRequested) and any(holds(cell.value) for cell in tied):
        return None  # applications often keep the row of a request that was approved
    if tied and (relinked or any(cell.value != wanted[cell.position] for cell in tied)):
        return replace(event, at=from_micros(max(cell.stamp for cell in tied) + 1))
    return None if isinstance(event, _UNDOINGS) and not ours else event

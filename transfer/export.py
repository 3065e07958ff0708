"""Stored facts as events, which commute with those in the log."""

from collections.abc import AsyncGenerator

from msgspec.structs import replace

from feedloom.facts.interface import AnyKind
from feedloom.facts.kinds import Facts
from feedloom.schemas.events import Event, UserDeleted, encode_event, is_ahead
from feedloom.schemas.topics import FACT_TOPICS
from feedloom.storage.sqlite.disk_set import disk_set

AHEAD_ENDING = b',"ahead":true}'


async def export_events(facts: Facts) -> AsyncGenerator[Event, None]:
    """Users come first, so every other kind can leave out the deleted ones, even while those are being erased."""
    with disk_set() as deleted_users:
        for kind in _in_loading_order(facts):
            async for event in kind.export(deleted_users):
                if isinstance(event, UserDeleted):
                    deleted_users.add(event.user)
                yield replace(event, backfill=True)


async def export_user(facts: Facts, user: str) -> AsyncGenerator[Event, None]:
    for kind in _in_loading_order(facts):
        async for event in kind.export_user(user):
            yield replace(event, backfill=True)


def export_line(event: Event, now_micros: int) -> bytes:
    """A site whose clock ran fast holds facts dated ahead, which an import would otherwise refuse."""
    line = encode_event(event)
    return (line.removesuffix(b"}") + AHEAD_ENDING if is_ahead(event, now_micros) else line) + b"\n"


def _in_loading_order(facts: Facts) -> list[AnyKind]:
    return sorted(facts.kinds, key=lambda kind: FACT_TOPICS.index(kind.event_types()[0].topic))

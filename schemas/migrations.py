"""The numbered steps from an empty store to the present format. A released step never changes."""

from dataclasses import dataclass
from typing import Any

from feedloom.schemas import tables
from feedloom.schemas.tables import Table


@dataclass(frozen=True)
class Migration:
    number: int
    title: str
    new_tables: tuple[Table[Any, Any], ...]


MIGRATIONS = (
    Migration(
        1,
        "facts, counts and inboxes",
        (
            *(tables.META, tables.PROGRESS, tables.NODES, tables.NAMES),
            *(tables.POSTS, tables.USERS, tables.OUTBOX, tables.REPLIES),
            *(tables.RELATIONS, tables.REACTIONS, tables.MEMBERS, tables.COUNTS),
            *(tables.ACTIVE_FOLLOWERS, tables.INBOX, tables.COVERAGE, tables.PULLED_AUTHORS),
        ),
    ),
    Migration(2, "reposts and erasure", (tables.OWN_REPOSTS, tables.STRAY_EDITS)),
)
FORMAT_VERSION = MIGRATIONS[-1].number
ALL_TABLES = tuple(table for migration in MIGRATIONS for table in migration.new_tables)

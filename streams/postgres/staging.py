"""The events that applications have given to `publish`, until a worker moves them to the log.

They are taken in the order in which they are due, and no place is kept, since an earlier one can commit later.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from feedloom.schemas.fields import REQUEST_BYTES
from feedloom.schemas.sql import STAGED, qualified
from feedloom.schemas.times import to_micros
from feedloom.storage.postgres.database import Database
from feedloom.streams.log import Staged

_STORED_BYTES_PER_READ = 2**18  # they may be compressed a hundredfold
# Bytes that are not UTF-8 must make a dead letter, not an error that stops every event.
_ENCODING = "CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END"


class StagedEvent(NamedTuple):
    id: int
    due: datetime
    published: datetime
    waiting_since: datetime | None
    """When a worker first found that it names an unknown key."""
    json: bytes | None
    """Cut just past the limit of an event's size."""

    @property
    def waited_seconds(self) -> float:
        """Until it was due, not until now: all that was published by then has been taken before it."""
        return (self.due - self.waiting_since).total_seconds() if self.waiting_since else 0


class Staging:
    def __init__(self, database: Database, schema: str) -> None:
        self._database, self._table, self._publish = database, qualified(schema, STAGED), qualified(schema, "publish")
        self._due_sql = f"""
            SELECT id, due, published, waiting_since, convert_to(left(event::text, {REQUEST_BYTES + 1}), {_ENCODING})
            FROM (
                SELECT *, sum(pg_column_size(event)) OVER earlier AS bytes_before FROM {self._table} WHERE due <= now()
                WINDOW earlier AS (ORDER BY due, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
                ORDER BY due, id LIMIT $1
            ) AS oldest WHERE coalesce(bytes_before, 0) < {_STORED_BYTES_PER_READ}
        """

    async def publish(self, events: Sequence[bytes | None]) -> None:
        texts = [event and event.decode(errors="replace") for event in events]
        await self._database.fetch(f"SELECT {self._publish}(event::jsonb) FROM unnest($1::text[]) AS event", texts)

    async def due(self, count: int) -> list[StagedEvent]:
        return [StagedEvent(*row) for row in await self._database.fetch(self._due_sql, count)]

    async def put_off(self, delays: Mapping[StagedEvent, float]) -> None:
        await self._database.fetch(
            f"""UPDATE {self._table} s SET due = now() + delay, waiting_since = coalesce(waiting_since, now())
            FROM unnest($1::timestamptz[], $2::bigint[], $3::interval[]) AS late (due, id, delay)
            WHERE (s.due, s.id) = (late.due, late.id)""",
            [event.due for event in delays],
            [event.id for event in delays],
            [timedelta(seconds=seconds) for seconds in delays.values()],
        )

    async def measure(self) -> Staged:
        sql = f"SELECT count(*), min(published), max(published) FROM {self._table}"
        [(count, oldest, newest)] = await self._database.fetch(sql)
        return Staged(count, to_micros(oldest), to_micros(newest)) if count else Staged()

"""The log on PostgreSQL.

Offsets come from a counter row for each partition, which is locked until the append commits. So they become visible in
order, which a sequence's numbers do not.
"""

import zlib
from collections import Counter
from collections.abc import Sequence

import msgspec

from feedloom.runtime.batching import Batcher
from feedloom.runtime.concurrency import weighed_chunks
from feedloom.schemas.errors import NoSuchTable
from feedloom.schemas.settings import DEFAULT_RETENTION_DAYS, Settings
from feedloom.schemas.sql import LOG, LOG_PARTITIONS, STAGED, log_definitions, qualified
from feedloom.schemas.times import DAY
from feedloom.schemas.topics import UNCONSUMED_TOPICS, Offsets, Partition, Topic
from feedloom.storage.postgres.database import Database
from feedloom.storage.postgres.schema import PostgresSchema
from feedloom.storage.postgres.statements import NOW_MICROS
from feedloom.streams.log import Extent, Headers, Message, Record, RecordRun
from feedloom.streams.postgres.staging import StagedEvent, Staging

_RECORDS_PER_APPEND = 5_000
_BYTES_PER_APPEND = 4 * 2**20
_BYTES_PER_READ = 2**19
_TRIMMED_PER_CALL = 1_000
_HEADERS = msgspec.msgpack.Decoder(Headers)
_TOPICS = {str(topic): topic for topic in Topic}

_APPEND = """
    WITH {also} locked AS (
        SELECT topic, number, added FROM unnest($1::text[], $2::integer[], $3::bigint[]) AS sent (topic, number, added)
        JOIN {partitions} p USING (topic, number) WHERE {condition} ORDER BY topic, number FOR UPDATE OF p
    ), moved AS (
        UPDATE {partitions} p SET end_offset = end_offset + added, appended = greatest(appended, {now}) FROM locked
        WHERE (p.topic, p.number) = (locked.topic, locked.number)
        RETURNING p.topic, p.number, end_offset, added, appended
    ), written AS (
        INSERT INTO {log} (topic, number, log_offset, appended, key, value, headers)
        SELECT topic, number, end_offset - added + place, appended, key, value, headers
        FROM unnest($4::text[], $5::integer[], $6::integer[], $7::bytea[], $8::bytea[], $9::bytea[])
        AS sent (topic, number, place, key, value, headers) JOIN moved USING (topic, number)
    ) SELECT topic, number, end_offset FROM moved
"""
_TAKE = """
    held AS (
        SELECT due, id FROM {staged} WHERE (due, id) IN (SELECT * FROM unnest($10::timestamptz[], $11::bigint[]))
        ORDER BY due, id FOR UPDATE
    ), taken AS (
        DELETE FROM {staged} WHERE (due, id) IN (TABLE held) AND (SELECT count(*) FROM held) = cardinality($11)
        RETURNING 1
    ),
"""
_READ = """
    SELECT wanted.topic, wanted.number, log_offset, appended, key, value, headers
    FROM unnest($1::text[], $2::integer[], $3::bigint[]) AS wanted (topic, number, start), LATERAL (
        SELECT *, sum(octet_length(value)) OVER (ORDER BY log_offset ROWS UNBOUNDED PRECEDING) - octet_length(value)
        AS bytes_before FROM {log} WHERE topic = wanted.topic AND number = wanted.number AND log_offset >= start
        ORDER BY log_offset LIMIT $4
    ) AS record WHERE coalesce(bytes_before, 0) < $5
"""
_FIRST = "SELECT min(log_offset) FROM {log} WHERE topic = p.topic AND number = p.number"
_TRIM = """
    WITH gone AS (
        DELETE FROM {log} WHERE topic = $1 AND number = $2 AND log_offset >= $3 AND log_offset < $4 AND appended < (
            SELECT {now} - retention_days * {day} FROM {partitions}
            WHERE topic = $1 AND number = $2 AND retention_days > 0
        ) RETURNING 1
    ) SELECT count(*) FROM gone
"""


class PostgresLog:
    def __init__(self, database: Database, settings: Settings) -> None:
        schema = settings.keyspace_name
        self.database, self._settings, self._schema = database, settings, PostgresSchema(database, schema)
        self._partitions, self._log = qualified(schema, LOG_PARTITIONS), qualified(schema, LOG)
        self.staging = Staging(database, schema)
        self.staged = self.staging.measure
        names = {"partitions": self._partitions, "log": self._log, "now": NOW_MICROS, "day": f"{DAY}::bigint"}
        self._append_sql = _APPEND.format(also="", condition="true", **names)
        take = _TAKE.format(staged=qualified(schema, STAGED))
        self._move_sql = _APPEND.format(also=take, condition="EXISTS (TABLE taken)", **names)
        self._read_sql, self._first_sql, self._trim_sql = (sql.format(**names) for sql in (_READ, _FIRST, _TRIM))
        self._counts: Counter[Topic] = Counter()
        self._shared = Batcher[None, Message, Offsets](lambda _, messages: self._append_all(messages))

    async def publish(self, messages: Sequence[Message]) -> Offsets:
        if not messages:
            return {}
        await self._count_partitions()
        own, ends = set(map(self._partition_of, messages)), await self._shared.add(None, messages)
        return {partition: ends[partition] for partition in own}

    async def move_from_staging(self, events: Sequence[StagedEvent], messages: Sequence[Message]) -> None:
        """Deletes the one and appends the other, in one transaction. If any has gone meanwhile, it does neither."""
        await self._count_partitions()
        await self._append(self._move_sql, messages, [each.due for each in events], [each.id for each in events])

    async def ends(self) -> Offsets:
        rows = await self.database.fetch(f"SELECT topic, number, end_offset FROM {self._partitions}")
        return {(_TOPICS[topic], number): end for topic, number, end in rows}

    async def extents(self) -> dict[Partition, Extent]:
        rows = await self.database.fetch(
            f"SELECT topic, number, coalesce(({self._first_sql}), end_offset), end_offset FROM {self._partitions} p"
        )
        return {(_TOPICS[topic], number): Extent(start, end) for topic, number, start, end in rows}

    async def topic_ids(self) -> dict[Topic, str]:
        try:
            return {topic: "" for topic, _ in await self.ends()}  # the log cannot be replaced without the store
        except NoSuchTable:
            return {}

    async def read(self, starts: Offsets, limit: int) -> dict[Partition, RecordRun]:
        found: dict[Partition, list[Record]] = {partition: [] for partition in starts}
        if starts:
            wanted = (*zip(*starts, strict=True), [*starts.values()], limit, _BYTES_PER_READ)
            for topic, number, offset, appended, key, value, headers in await self.database.fetch(
                self._read_sql, *wanted
            ):
                partition = (_TOPICS[topic], number)
                found[partition].append(Record(partition, offset, appended, key, value, _HEADERS.decode(headers)))
        return {p: RecordRun(records, records[-1].offset + 1 if records else starts[p]) for p, records in found.items()}

    async def offsets_at(self, micros: int) -> Offsets:
        """A binary search, since a partition's times only rise."""
        ranges = await self.extents()
        while middles := {partition: (low + high) // 2 for partition, (low, high) in ranges.items() if low < high}:
            for partition, (records, _) in (await self.read(middles, 1)).items():
                (low, high), middle = ranges[partition], middles[partition]
                is_older = records and records[0].appended_micros < micros
                ranges[partition] = Extent(middle + 1, high) if is_older else Extent(low, middle)
        return {partition: low for partition, (low, _) in ranges.items()}

    async def committed(self) -> Offsets:
        return {}

    async def trim(self, applied: Offsets) -> int:
        """Forgets some records past their retention, never an event still to be applied. Returns how many."""
        count = 0
        for partition, (start, end) in (await self.extents()).items():
            done = end if partition[0] is Topic.DEAD_LETTERS else applied.get(partition, 0)  # 0 for the upgrades
            if start < (stop := min(done, start + _TRIMMED_PER_CALL)):
                count += (await self.database.fetch(self._trim_sql, *partition, start, stop))[0][0]
        return count

    async def missing_topics(self) -> list[str]:
        present = await self.topic_ids()
        return [topic for topic in Topic if topic not in present]

    async def create_topics(self) -> None:
        """It also adds partitions, up to the number that is set."""
        if LOG not in await self._schema.table_names():
            await self._schema.define(*log_definitions(self._schema.name))
        counts = [1 if topic in UNCONSUMED_TOPICS else self._settings.partitions for topic in Topic]
        kept = f"SELECT retention_days FROM {self._partitions} WHERE topic = wanted.topic LIMIT 1"
        await self.database.fetch(
            f"""INSERT INTO {self._partitions} (topic, number, retention_days)
            SELECT topic, generate_series(0, count - 1), coalesce(({kept}), {DEFAULT_RETENTION_DAYS})
            FROM unnest($1::text[], $2::integer[]) AS wanted (topic, count) ON CONFLICT DO NOTHING""",
            list(Topic),
            counts,
        )
        if days := self._settings.retention_days:
            for partition in await self.ends():  # one at a time, so as not to deadlock with an append
                update = f"UPDATE {self._partitions} SET retention_days = $3 WHERE topic = $1 AND number = $2"
                await self.database.fetch(update, *partition, days)

    async def forget_consumers(self) -> None:
        """The workers keep their place in the store, not here."""

    async def rewind(self, starts: Offsets) -> None:
        """As `forget_consumers`, it has nothing to do."""

    async def drop(self) -> None:
        if LOG in await self._schema.table_names():
            publish, staged = (qualified(self._schema.name, name) for name in ("publish", STAGED))
            await self._schema.define(
                f"DROP FUNCTION {publish}", f"DROP TABLE {self._log}, {self._partitions}, {staged}"
            )

    async def _count_partitions(self) -> None:
        """Once: a process uses partitions that were added later from its next start."""
        self._counts = self._counts or Counter(topic for topic, _ in await self.ends())
        if not self._counts:
            raise NoSuchTable("the log has no partitions. Run `feedloom migrate`")

    def _partition_of(self, message: Message) -> Partition:
        return message.topic, zlib.crc32(message.key or b"") % self._counts[message.topic]

    async def _append_all(self, messages: Sequence[Message]) -> Offsets:
        ends: Offsets = {}
        for some in weighed_chunks(messages, _RECORDS_PER_APPEND, lambda m: len(m.value or b""), _BYTES_PER_APPEND):
            ends |= await self._append(self._append_sql, some)
        return ends

    async def _append(self, sql: str, messages: Sequence[Message], *more: object) -> Offsets:
        added: Counter[Partition] = Counter()
        rows = []
        for message in messages:
            partition = self._partition_of(message)
            rows.append((*partition, added[partition], *message[1:3], msgspec.msgpack.encode(message.headers)))
            added[partition] += 1
        columns = (*zip(*added, strict=True), [*added.values()], *zip(*rows, strict=True))
        moved = await self.database.fetch(sql, *columns, *more)
        return {(_TOPICS[topic], number): end for topic, number, end in moved}

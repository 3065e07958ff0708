"""The log in the embedded mode's SQLite file: one partition a topic."""

import asyncio
import math
from collections.abc import AsyncIterable, Sequence
from functools import partial

import msgspec

from feedloom.schemas.times import DAY, Clock, system_clock
from feedloom.schemas.topics import Offsets, Partition, Topic
from feedloom.storage.sqlite.file import Connection, SqliteFile
from feedloom.streams.embedded import erased_text as log_texts
from feedloom.streams.embedded.erased_text import Subject
from feedloom.streams.log import Extent, Message, Record, RecordRun, Staged

_TRIMMED_PER_CALL = 5_000
_ERASING_TOPICS = (Topic.POSTS, Topic.USERS, Topic.WORK)


class EmbeddedLog:
    def __init__(self, file: SqliteFile, retention_days: int, clock: Clock = system_clock) -> None:
        self._file, self._retention_days, self._clock = file, retention_days, clock
        self.grown = {topic: asyncio.Event() for topic in Topic}
        """Set when this process publishes. Other processes are noticed by polling."""

    async def publish(self, messages: Sequence[Message]) -> Offsets:
        def append(db: Connection) -> tuple[Offsets, list[Subject]]:
            ends, now, records = dict(db.execute("SELECT topic, end_offset FROM log_topics")), self._clock(), []
            for topic, key, value, headers in messages:
                records.append(log_texts.note_record(db, Record((topic, 0), ends[topic], now, key, value, headers)))
                ends[topic] += 1
            rows = [(topic, *fields, msgspec.msgpack.encode(headers)) for (topic, _), *fields, headers in records]
            db.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", rows)
            db.executemany("UPDATE log_topics SET end_offset = ? WHERE topic = ?", [(ends[t], t) for t in topics])
            log_texts.note_erased(db, erased := list(filter(None, map(log_texts.erased_by, records))))
            return {(topic, 0): ends[topic] for topic in topics}, erased

        topics = {message.topic for message in messages}
        offsets, erased = await self._file.transact(append, synced=True)
        await self._erase(erased)
        for topic in topics:
            self.grown[topic].set()
        return offsets

    async def finish_erasures(self) -> None:
        await self._erase(await self._file.transact(log_texts.unfinished_erasures))

    async def erase_from_earlier_format(self, erased: AsyncIterable[Subject]) -> None:
        """Format 2 kept every text in the log. `erased` is what the store knows to be deleted."""

        def note(records: list[Record], db: Connection) -> None:
            log_texts.note_erased(db, filter(None, map(log_texts.erased_by, records)))
            for record in records:
                if (kept := log_texts.note_record(db, record)) is not record:
                    log_texts.store_again(db, kept)

        async for subject in erased:
            await self._file.transact(partial(log_texts.note_erased, subjects=[subject]))
        for partition, (offset, end) in (await self.extents()).items():
            while offset < end:
                records, offset = (await self.read({partition: offset}, log_texts.RECORDS_PER_STEP))[partition]
                await self._file.transact(partial(note, records))
        await self.finish_erasures()

    async def rewrite_after_erasures(self, applied: Offsets, most_bytes: float = math.inf) -> None:
        """When SQLite moves a row, a copy may stay in the unused part of a page. Only a rewrite removes those."""
        [(last,)] = self._file.query("SELECT MAX(erasure) FROM log_rewrite")
        if last and self._file.size <= most_bytes:
            extents = await self.extents()
            await self._file.rewrite()
            # The store's copy of a text goes only when its deletion is applied.
            if all(applied.get((topic, 0), 0) >= extents[topic, 0].end for topic in _ERASING_TOPICS):
                await self._file.transact(lambda db: db.execute("DELETE FROM log_rewrite WHERE erasure <= ?", [last]))

    async def _erase(self, subjects: list[Subject]) -> None:
        if subjects:
            while subjects := await self._file.transact(partial(log_texts.erase_some, subjects=subjects)):
                pass
            await self._file.forget_old_pages()

    async def extents(self) -> dict[Partition, Extent]:
        first = "SELECT MIN(log_offset) FROM log WHERE log.topic = log_topics.topic"
        rows = self._file.query(f"SELECT topic, COALESCE(({first}), end_offset), end_offset FROM log_topics")
        return {(Topic(topic), 0): Extent(start, end) for topic, start, end in rows}

    async def staged(self) -> Staged:
        return Staged()

    async def topic_ids(self) -> dict[Topic, str]:
        missing = await self.missing_topics()
        return {topic: "" for topic in Topic if topic not in missing}  # the log cannot be replaced without the store

    async def read(self, starts: Offsets, limit: int) -> dict[Partition, RecordRun]:
        await asyncio.sleep(0)
        stretches = {}
        for partition, start in starts.items():
            rows = self._file.query(
                "SELECT log_offset, appended, key, value, headers FROM log "
                "WHERE topic = ? AND log_offset >= ? ORDER BY log_offset LIMIT ?",
                [partition[0], start, limit],
            )
            records = [
                Record(partition, offset, appended, key, value, log_texts.HEADERS.decode(headers))
                for offset, appended, key, value, headers in rows
            ]
            stretches[partition] = RecordRun(records, records[-1].offset + 1 if records else start)
        return stretches

    async def offsets_at(self, micros: int) -> Offsets:
        first = "SELECT log_offset FROM log WHERE topic = ? AND appended >= ? ORDER BY log_offset LIMIT 1"
        return {
            partition: (self._file.query(first, [partition[0], micros]) or [(end,)])[0][0]
            for partition, (_, end) in (await self.extents()).items()
        }

    async def committed(self) -> Offsets:
        return {}

    async def trim(self, applied: Offsets) -> int:
        """Forgets some records past their retention, never an event still to be applied. Returns how many."""
        if self._retention_days < 0:
            return 0
        cutoff = self._clock() - self._retention_days * DAY
        ranges = [
            (topic, min(start + _TRIMMED_PER_CALL, end if topic is Topic.DEAD_LETTERS else applied.get((topic, 0), 0)))
            for (topic, _), (start, end) in (await self.extents()).items()
            if topic is not Topic.UPGRADES
        ]
        old = "FROM log WHERE topic = ? AND log_offset < ? AND appended < ?"

        def delete(db: Connection) -> int:
            for topic, end in ranges:
                rows = db.execute(f"SELECT log_offset, appended, key, value {old}", (topic, end, cutoff))
                log_texts.forget_records(db, [Record((topic, 0), *row) for row in rows])
            return db.executemany(f"DELETE {old}", [(*each, cutoff) for each in ranges]).rowcount

        return await self._file.transact(delete)

    async def missing_topics(self) -> list[str]:
        exists = self._file.query("SELECT 1 FROM sqlite_master WHERE name = 'log_topics'")
        present = {topic for (topic,) in self._file.query("SELECT topic FROM log_topics")} if exists else set()
        return [topic for topic in Topic if topic not in present]

    async def create_topics(self) -> None:
        def create(db: Connection) -> None:
            db.execute("CREATE TABLE IF NOT EXISTS log_topics (topic TEXT PRIMARY KEY, end_offset INTEGER)")
            db.execute(
                "CREATE TABLE IF NOT EXISTS log (topic TEXT, log_offset INTEGER, appended INTEGER, "
                "key BLOB, value BLOB, headers BLOB, PRIMARY KEY (topic, log_offset)) WITHOUT ROWID"
            )
            for table, columns in log_texts.TABLES.items():
                db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns}) WITHOUT ROWID")
            db.executemany("INSERT OR IGNORE INTO log_topics VALUES (?, 0)", [(topic,) for topic in Topic])

        await self._file.transact(create, synced=True)

    async def forget_consumers(self) -> None:
        """The embedded consumer keeps its place in the store, not here."""

    async def rewind(self, starts: Offsets) -> None:
        """As `forget_consumers`, it has nothing to do."""

    async def drop(self) -> None:
        tables = ("log", "log_topics", *log_texts.TABLES)
        await self._file.transact(lambda db: [db.execute(f"DROP TABLE IF EXISTS {table}") for table in tables])

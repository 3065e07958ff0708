"""An import's events, checked and kept on disk until the whole file has been read."""

from collections.abc import AsyncIterable, Iterable, Iterator, Sequence

from feedloom.schemas.events import (
    AnyReactionEvent,
    Event,
    GroupUpdated,
    ListEvent,
    NotificationSent,
    RelationEvent,
    SubscriptionEvent,
    UserEvent,
    check_dates,
    is_ahead,
)
from feedloom.schemas.times import system_clock
from feedloom.schemas.topics import FACT_TOPICS, Topic
from feedloom.storage.sqlite.file import Connection
from feedloom.streams.admission import DATES_CHECKED, admit_despite_misspelling
from feedloom.streams.dead_letters import Letter
from feedloom.streams.log import Message, message_for
from feedloom.transfer.tabular.report import ImportReport
from feedloom_client.errors import InvalidInput

ROWS_AT_ONCE = 500
REPEATED = "Repeated rows"

_TOPICS = (*FACT_TOPICS, Topic.ACTIVITY)


class Spool:
    def __init__(self, db: Connection, report: ImportReport) -> None:
        self._db, self._report = db, report
        self.events = 0
        db.execute("CREATE TABLE messages (topic INT, key BLOB, value BLOB, line INT, subject INT, ahead INT)")
        db.execute("CREATE TABLE refused (value BLOB PRIMARY KEY, reason TEXT) WITHOUT ROWID")

    def add_rows(
        self, rows: Iterable[tuple[int, Sequence[Event]]], *, whole: bool = False, checked: bool = False
    ) -> None:
        """Each with its line. A row's events are taken together or not at all.

        A row repeats another that is about the same relation, reaction or user; or with `whole`, one that is the same.
        Whole events have been checked already, and may be dated ahead on purpose. `checked` ones lacked only their ids.
        """
        now, taken = system_clock(), []
        for line, events in rows:
            for event in events:
                event.backfill = True
            messages = [message_for(event) for event in events]
            try:
                for message, event in zip(messages, events, strict=True):
                    if checked:
                        check_dates(event, now)
                    elif not whole:
                        admit_despite_misspelling(message.value, now)
            except InvalidInput as error:
                self._report.bad(line, error)
            else:
                for (topic, key, value, _), event in zip(messages, events, strict=True):
                    subject = hash(value if whole else _subject(event) or value) if event is events[-1] else None
                    taken.append((_TOPICS.index(topic), key, value, line, subject, whole and is_ahead(event, now)))
        self._db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", taken)
        self.events += len(taken)

    def count_rows(self) -> int:
        """Call it once, at the end. Those that repeat another are counted in the report instead."""
        rows, distinct = self._db.execute("SELECT COUNT(subject), COUNT(DISTINCT subject) FROM messages").fetchone()
        if rows > distinct:
            self._report.counts[REPEATED] += rows - distinct
        return int(distinct)

    def messages(self) -> Iterator[Message]:
        """By key, since counting a subject's members together is far faster."""
        rows = self._db.execute("SELECT topic, key, value, ahead FROM messages ORDER BY topic, key, rowid")
        return (
            Message(_TOPICS[topic], key, value, DATES_CHECKED if ahead else ()) for topic, key, value, ahead in rows
        )

    async def report_refused(self, letters: AsyncIterable[Letter]) -> None:
        """Only a worker can tell that an id or a key is taken. Its letters are traced back to their lines."""
        traced = False
        async for letter in letters:
            self._db.execute("INSERT OR IGNORE INTO refused VALUES (?, ?)", (letter.record.value or b"", letter.reason))
            traced = True
        if traced:
            found = "SELECT line, reason FROM messages CROSS JOIN refused USING (value) GROUP BY line"
            for line, reason in self._db.execute(found):
                self._report.bad(line, reason)
            self._db.execute(f"DELETE FROM messages WHERE line IN (SELECT line FROM ({found}))")


def _subject(event: Event) -> tuple[str, ...]:
    if isinstance(event, RelationEvent):
        return str(event.user), str(event.target)
    if isinstance(event, SubscriptionEvent | GroupUpdated):
        return getattr(event, "user", ""), event.record_key
    if isinstance(event, NotificationSent):
        return str(event.user), str(event.key)
    if isinstance(event, ListEvent):
        return str(event.user), str(event.list), str(event.target)
    if isinstance(event, AnyReactionEvent):
        return str(event.user), str(event.post), event.kind
    return (str(event.user),) if isinstance(event, UserEvent) else ()

"""Gets many events into the log, in an order and at a pace that suit the workers."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import partial

from feedloom.schemas.events import Event
from feedloom.schemas.topics import Offsets, Topic
from feedloom.storage.concurrency import chunks, in_daemon_thread
from feedloom.storage.progress import Progress
from feedloom.storage.sqlite_file import scratch_database
from feedloom.streams.backlog import wait_until_applied
from feedloom.streams.log import Log, Message, message_for
from feedloom.streams.retrying import until_available

_CHUNK_EVENTS = 2_000
_CHUNKS_AHEAD = 10  # live events queue behind these, so keep it to a few seconds of work


@asynccontextmanager
async def sorted_by_key(events: Iterable[Event]) -> AsyncIterator[tuple[int, Iterator[Message]]]:
    """Gives the count and the messages, sorted on disk: counting a subject's members together is far faster."""
    with scratch_database() as db:
        db.execute("CREATE TABLE messages (topic TEXT, key BLOB, value BLOB)")
        count, unread = 0, chunks(events, _CHUNK_EVENTS)
        while chunk := await in_daemon_thread(lambda: next(unread, None)):
            db.executemany("INSERT INTO messages VALUES (?, ?, ?)", (message_for(event)[:3] for event in chunk))
            count += len(chunk)
        rows = db.execute("SELECT topic, key, value FROM messages ORDER BY key")
        yield count, (Message(Topic(topic), key, value) for topic, key, value in rows)


async def publish_paced(
    messages: Iterable[Message], log: Log, progress: Progress, on_applied: Callable[[int], object]
) -> None:
    """Returns once all are applied, waiting out outages. `on_applied` gets each further number of events."""
    ahead: deque[tuple[int, Offsets]] = deque()

    async def wait_for_oldest() -> None:
        count, offsets = ahead.popleft()
        await until_available(partial(wait_until_applied, progress, offsets))
        on_applied(count)

    for chunk in chunks(messages, _CHUNK_EVENTS):
        ahead.append((len(chunk), await until_available(partial(log.publish, chunk))))
        if len(ahead) > _CHUNKS_AHEAD:
            await wait_for_oldest()
    while ahead:
        await wait_for_oldest()

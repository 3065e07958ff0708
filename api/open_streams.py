"""The open streams of this process. Each sleeps until there is a change in a source of its reader."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import msgspec

from feedloom.api.access.caller import Caller
from feedloom.api.server.open_files import most_connections
from feedloom.runtime.concurrency import together
from feedloom.runtime.metrics import Metrics
from feedloom.schemas.settings import Settings
from feedloom.streams.tail import Position, offset_in
from feedloom.timeline.cursors import PollToken, encode_cursor
from feedloom.timeline.filters import PostFilter
from feedloom.timeline.live.recent_changes import RecentChanges
from feedloom.timeline.live.unread import UnreadCounts, UnreadWatch
from feedloom.timeline.live.updates import LiveUpdates
from feedloom_client.errors import PollExpired, RateLimited, Unavailable
from feedloom_client.views import PostReference, StreamEvent

_STREAMING_TICK_SECONDS, _POLLING_TICK_SECONDS = 0.1, 0.2
_UNREAD_TICK_SECONDS = 0.4
_RETRY_SECONDS = 1
_JUDGING_AT_ONCE = 100


@dataclass(slots=True, eq=False)
class Listener:
    reader: str
    caller: Caller
    only: PostFilter | None
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    sources: Set[str] | None = None
    """None while unknown. A stale set only delays a post, since the token moves on fresh relations alone."""
    unread: UnreadWatch | None = None


class OpenStreams:
    def __init__(
        self,
        settings: Settings,
        recent_changes: RecentChanges,
        updates: LiveUpdates,
        unread: UnreadCounts,
        metrics: Metrics,
    ) -> None:
        self._settings, self._recent, self._updates, self._gauge = settings, recent_changes, updates, metrics.streams
        self._unread = unread
        self._listeners: dict[str, set[Listener]] = defaultdict(set)
        self._judging = asyncio.Semaphore(_JUDGING_AT_ONCE)
        self._closed = False
        self._all_woken_at: Position = ()
        self.count = 0
        recent_changes.on_sources = self._wake_followers_of

    async def keep_ticking(self) -> None:
        await together(self._keep_following_posts(), self._keep_watching_unread())

    async def _keep_watching_unread(self) -> None:
        while True:
            await asyncio.sleep(_UNREAD_TICK_SECONDS)
            with suppress(Unavailable):
                await self._unread.look()

    async def _keep_following_posts(self) -> None:
        try:
            while True:
                self._recent.on_followers = self._wake_readers if self.count else None
                with suppress(Unavailable):
                    await self._recent.catch_up()
                self._wake_all_before_they_expire()
                if self.count:
                    self._recent.demand.note()
                await self._recent.demand.pause(_STREAMING_TICK_SECONDS if self.count else _POLLING_TICK_SECONDS)
        finally:
            self._recent.stop()

    def close(self) -> None:
        """Ends every stream, so that its client moves on to another process."""
        self._closed = True
        self._wake_readers(self._listeners.keys())

    @contextmanager
    def listening(
        self, reader: str, caller: Caller, only: PostFilter | None = None, *, with_unread: bool = False
    ) -> Iterator[Listener]:
        most = min(self._settings.process_streams, most_connections() * 9 // 10)  # the rest are for other requests
        if self.count >= most:
            raise Unavailable(f"this process has its limit of {most} streams")
        own = sum(each.caller.kind == "user" for each in self._listeners.get(reader, ())) if caller.user else -1
        if own >= self._settings.user_streams:
            raise RateLimited(f"a user may have {self._settings.user_streams} streams open", 5)
        self._listeners[reader].add(listener := Listener(reader, caller, only))
        self.count += 1
        if with_unread:
            listener.unread = UnreadWatch(reader, listener.woken.set)
            self._unread.watches.add(listener.unread)
        try:
            with self._gauge.track_inprogress():
                yield listener
        finally:
            self.count -= 1
            self._unread.watches.discard(listener.unread)
            self._listeners[reader].remove(listener)
            if not self._listeners[reader]:
                del self._listeners[reader]

    async def start_from(self, poll: str | None) -> PollToken | PollExpired:
        try:
            return await self._updates.resume(poll)
        except PollExpired as expired:
            return expired

    async def frames(self, listener: Listener, token: PollToken | PollExpired) -> AsyncGenerator[bytes, None]:
        """Nothing is queued: while a frame is being sent, the stream only falls behind in the recent changes."""
        try:
            if isinstance(token, PollExpired):
                raise token
            yield b"retry: 1000\n" + _heartbeat(token)
            async for frame in self._frames(listener, token):
                yield frame
        except PollExpired as expired:
            # The empty id keeps a browser from coming back with the same token.
            yield b"event: reset\nid:\ndata: %b\n\n" % msgspec.json.encode({"detail": str(expired)})

    async def _frames(self, listener: Listener, token: PollToken) -> AsyncGenerator[bytes, None]:
        loop = asyncio.get_running_loop()
        beat_at = loop.time() + self._settings.heartbeat_seconds
        while not self._closed and listener.caller.is_still_valid():
            listener.woken.clear()
            sources, listener.sources, pause = listener.sources, None, beat_at - loop.time()
            unread, watch = None, listener.unread
            try:
                async with self._judging:
                    # Each heartbeat counts again, since a cause that is taken back or hidden wakes nobody.
                    if watch and (watch.is_due or pause <= 0):
                        unread = await self._unread.news_for(watch)
                    events, token, more, found = await self._updates.events(listener.reader, token, listener.only)
            except Unavailable:
                events, more, pause = [], False, min(pause, _RETRY_SECONDS)
            else:
                if not listener.woken.is_set():
                    listener.sources = sources if found is None or found == sources else set(map(sys.intern, found))
                del found
            if unread is not None:
                yield b'event: notifications\ndata: {"unread":%d}\n\n' % unread
            if events and watch and pause > 0:
                yield b"".join(map(_frame, events))  # and leaves the heartbeat's time, so that a busy home counts too
            elif events or pause <= 0:
                beat_at = loop.time() + (pause := self._settings.heartbeat_seconds)
                yield b"".join(map(_frame, events)) or _heartbeat(token)
            if not more:
                timer = loop.call_later(min(pause, listener.caller.expires - time.time()), listener.woken.set)
                try:
                    await listener.woken.wait()
                finally:
                    timer.cancel()
        if not self._closed:  # a page's script never sees a heartbeat's token, and needs one to go on with a new JWT
            yield b'event: expired\nid: %b\ndata: {"detail":"the JWT has expired"}\n\n' % encode_cursor(token).encode()

    def _wake_all_before_they_expire(self) -> None:
        """Under a flood of others' posts, a sleeping stream's token would leave the memory before its heartbeat."""
        position = self._recent.position
        moved = max((offset - offset_in(self._all_woken_at, n) for n, offset in enumerate(position)), default=0)
        if 4 * moved * len(position) > self._settings.news_size:
            self._all_woken_at = position
            self._wake_readers(self._listeners.keys())

    def _wake_followers_of(self, sources: Set[str]) -> None:
        for listeners in self._listeners.values() if sources else ():
            for listener in listeners:
                if listener.sources is None or not listener.sources.isdisjoint(sources):
                    listener.woken.set()

    def _wake_readers(self, readers: Set[str]) -> None:
        for reader in readers & self._listeners.keys():
            for listener in self._listeners[reader]:
                listener.sources = None
                listener.woken.set()


def _frame(event: StreamEvent) -> bytes:
    data = msgspec.json.encode(event.post or PostReference(event.id))
    return b"event: %b\nid: %b\ndata: %b\n\n" % (event.kind.encode(), event.poll.encode(), data)


def _heartbeat(token: PollToken) -> bytes:
    """It carries the token, which would otherwise expire on a quiet home."""
    return b": still here\nid: %b\n\n" % encode_cursor(token).encode()

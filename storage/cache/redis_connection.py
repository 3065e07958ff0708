"""One pipelined connection to Redis, which all of a process's calls share.

redis-py opens it and logs in. A call through its client costs several times as much as one made here, and its replies
would not come in order with the news of changed keys.
"""

import asyncio
import hashlib
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NamedTuple, Self, cast

import hiredis
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import RedisError

from feedloom.runtime.callbacks import ignore
from feedloom.runtime.concurrency import background, together
from feedloom.schemas.times import SECOND, Clock
from feedloom_client.errors import SetupError

logger = logging.getLogger(__name__)

Reply = asyncio.Future[Any]
Word = str | bytes | int

_TICK_SECONDS = 0.1
_SILENT_TICKS = 4  # counted, not timed, so that a stall of this process is not taken for one of Redis
_BREAKER_MICROS = SECOND
_MOST_UNANSWERED = 20_000
_PING = hiredis.pack_command(("PING",))
_UNFINISHED = object()
_ELSEWHERE = ("MOVED ", "ASK ", "TRYAGAIN ", "CLUSTERDOWN ")  # a cluster's answers about one slot, not about the server


class Script(NamedTuple):
    source: bytes
    digest: str

    @classmethod
    def of(cls, source: bytes) -> Self:
        return cls(source, hashlib.sha1(source, usedforsecurity=False).hexdigest())


class _Call(NamedTuple):
    replies: list[Reply]
    on_answer: Callable[[Any], Any] | None
    may_fail: bool


class RedisConnection(asyncio.Protocol):
    def __init__(self, socket: AbstractConnection, clock: Clock) -> None:
        self._socket, self._clock = socket, clock
        self._transport: asyncio.Transport | None = None
        self._parser = hiredis.Reader(notEnoughData=_UNFINISHED)
        self._unsent: list[bytes] = []
        self._unanswered: deque[_Call] = deque()
        self._syncs: list[Reply] = []
        self._sent_scripts: set[str] = set()
        self._takes_digests, self._has_ended = True, False
        self._wanted = asyncio.Event()
        self._connecting: asyncio.Timeout | None = None
        self._silent_ticks = 0
        self._failed_micros: int | None = None
        self.round_trips = 0
        self.last_failure = ""
        self.on_changed: Callable[[list[bytes] | None], object] = ignore
        """Gets the tracked keys that have changed, or None if all may have."""
        self.on_lost: Callable[[], object] = ignore

    @property
    def database(self) -> int:
        return int(self._socket.db)

    @property
    def address(self) -> str:
        return repr(self._socket.repr_pieces())  # type: ignore[no-untyped-call]

    @property
    def broken(self) -> bool:
        """A call failed within the last second."""
        return self._failed_micros is not None and 0 <= self._clock() - self._failed_micros < _BREAKER_MICROS

    def call(self, *words: Word, on_answer: Callable[[Any], Any] | None = None, may_fail: bool = False) -> Reply:
        """The reply is None if Redis failed. Calls made in one turn of the event loop travel together, in order.

        `on_answer` makes the reply of the answer, before anything that came behind it is read. An error closes the
        connection, unless the call `may_fail`.
        """
        reply = self._new_reply()
        self._unsent.append(hiredis.pack_command(words))  # type: ignore[arg-type]
        self._unanswered.append(_Call([reply], on_answer, may_fail))
        if len(self._unanswered) > _MOST_UNANSWERED:
            self._fail("too many calls are waiting")
        return reply

    def evaluate(self, script: Script, keys: Sequence[str], *arguments: Word) -> Reply:
        """A connection sends each script whole once. If Redis forgets it, the error brings a new connection."""
        if script.digest in self._sent_scripts and self._takes_digests:
            return self.call("EVALSHA", script.digest, len(keys), *keys, *arguments)
        self._sent_scripts.add(script.digest)
        return self.call("EVAL", script.source, len(keys), *keys, *arguments)

    def sync(self) -> Reply:
        """Ends once all that Redis had to tell before now is told. It shares the trip of any call of this turn."""
        self._syncs.append(reply := self._new_reply())
        return reply

    async def run(self) -> None:
        await together(self._keep_connected(), self._keep_watch())

    def data_received(self, data: bytes) -> None:
        self._silent_ticks = 0
        self._parser.feed(data)
        while (frame := self._parser.gets()) is not _UNFINISHED:
            self._take(frame)

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail(str(exc or "Redis closed the connection"))

    def close(self) -> None:
        if self._transport:
            self._transport.set_protocol(asyncio.Protocol())  # its loss must not be taken for the next one's
            self._transport.abort()
        self._transport, self._parser = None, hiredis.Reader(notEnoughData=_UNFINISHED)

    async def end(self) -> None:
        """For good. Calls that still wait, and any later ones, get None, as after a failure."""
        self._has_ended = True
        self._drop_calls()
        await self._socket.disconnect(nowait=True)

    def _new_reply(self) -> Reply:
        loop = asyncio.get_running_loop()
        if not (self._unsent or self._syncs):
            loop.call_soon(self._send)
        return loop.create_future()

    def _send(self) -> None:
        if not (self._unsent or self._syncs):
            return
        if self._has_ended:
            self._drop_calls()
            return
        if self._transport is None:
            self._wanted.set()
            return
        if not self._unsent:
            self._unsent.append(_PING)
            self._unanswered.append(_Call([], None, may_fail=False))
        self._unanswered[-1].replies.extend(self._syncs)
        commands, self._unsent, self._syncs = self._unsent, [], []
        self.round_trips += 1
        self._transport.write(b"".join(commands))

    def _take(self, frame: Any) -> None:
        if type(frame) is hiredis.PushNotification:
            if frame[0] == b"invalidate":
                self.on_changed(frame[1])
        elif type(frame) is hiredis.ReplyError and str(frame).startswith(_ELSEWHERE):
            self.last_failure = str(frame)
            self._sent_scripts.clear()  # the refused call may have been the one that brought its script
            _settle(self._unanswered.popleft().replies, None)
        elif type(frame) is hiredis.ReplyError and not self._unanswered[0].may_fail:
            self._takes_digests &= "evalsha" not in str(frame).lower()  # a right that Redis grants apart from EVAL
            self._fail(str(frame))
        else:
            replies, on_answer, _ = self._unanswered[0]
            _settle(replies, None if type(frame) is hiredis.ReplyError else on_answer(frame) if on_answer else frame)
            self._unanswered.popleft()

    def _fail(self, cause: str) -> None:
        if self._failed_micros is None:
            logger.warning("Going on without Redis: %s", cause)
        self.last_failure, self._failed_micros = cause, self._clock()
        self._drop_calls()

    def _drop_calls(self) -> None:
        self.close()
        self.on_lost()
        _settle([*(reply for call in self._unanswered for reply in call.replies), *self._syncs], None)
        self._unsent, self._unanswered, self._syncs, self._sent_scripts = [], deque(), [], set()
        self._wanted.clear()

    async def _keep_connected(self) -> None:
        while True:
            await self._wanted.wait()
            await self._socket.disconnect(nowait=True)
            self._silent_ticks = 0
            try:
                async with asyncio.timeout(None) as self._connecting:
                    await self._socket.connect()  # type: ignore[no-untyped-call]
            except (RedisError, OSError) as error:
                self._fail(str(error) or "it timed out")
            else:
                self._transport = cast(Any, self._socket)._writer.transport
                cast(asyncio.Transport, self._transport).set_protocol(self)
                self._wanted.clear()
                self._send()
            finally:
                self._connecting = None

    async def _keep_watch(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._silent_ticks = self._silent_ticks + 1 if self._unanswered or self._connecting else 0
            if self._silent_ticks <= _SILENT_TICKS:
                self._note_recovery()
            elif not self._connecting:
                self._fail("it timed out")
            elif not self._connecting.expired():
                self._connecting.reschedule(0)

    def _note_recovery(self) -> None:
        if self._failed_micros is not None and self._transport and not self.broken:
            self._failed_micros = None
            logger.info("Redis answers again")


def _settle(replies: list[Reply], answer: object) -> None:
    for reply in replies:
        if not reply.done():
            reply.set_result(answer)


def new_connection(url: str, clock: Clock) -> RedisConnection:
    try:
        # A connection from a pool never retries. Its own timeout can swallow a cancellation on Python 3.11.
        pool = ConnectionPool.from_url(url, socket_timeout=None)
        return RedisConnection(pool.make_connection(), clock)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        # The parser quotes what it takes for a port or an option, which may be part of a password.
        cause = "not a valid URL. Percent-encode any / ? # in its password" if "@" in url else error
        raise SetupError(f"FEEDLOOM_REDIS: {cause}") from None


@asynccontextmanager
async def keep_open(connection: RedisConnection) -> AsyncIterator[RedisConnection]:
    try:
        async with background(connection.run()):
            yield connection
    finally:
        await connection.end()


def open_connection(url: str, clock: Clock) -> AbstractAsyncContextManager[RedisConnection]:
    return keep_open(new_connection(url, clock))

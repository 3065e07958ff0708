"""Bounds the requests that a process works on at once, and times them."""

import time
from functools import cache

from litestar.types import ASGIApp, Message, Receive, ReceiveMessage, Scope, Send

from feedloom.api.middleware.read_queue import ReadQueue
from feedloom.api.middleware.reader_turns import ReaderTurns, reader_in
from feedloom.api.problems import send_unavailable
from feedloom.runtime.metrics import Metrics
from feedloom.schemas.settings import Settings
from feedloom_client.errors import Unavailable

_NEVER_SHED = frozenset((b"/healthz", b"/readyz", b"/metrics"))
_READING = frozenset(("GET", "HEAD", "OPTIONS"))
_FOR_ANY_PAGE = ((b"access-control-allow-origin", b"*"), (b"access-control-expose-headers", b"Retry-After"))
_BODY_BYTES = 48 * 2**20
_SMALL_BODY_BYTES = 16 * 2**10  # always taken, so that large bodies which come slowly keep out no ordinary write


class Shedding:
    """Reads and writes each have so many places, so that writes which wait for Kafka keep out no read.

    A request holds its place until its answer begins, so an open stream has none. Nor has a request that waits for
    its body, or for its reader's turn.
    """

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics, *, cors: bool = False) -> None:
        self._app, self._most, self._shed = app, settings.process_requests, metrics.shed
        self._refusal_headers = _FOR_ANY_PAGE if cors else ()
        self._timer_of = cache(metrics.request_seconds.labels)
        self._at_work = {"reads": 0, "writes": 0}
        self._turns = ReaderTurns(self._most)
        self._queue = ReadQueue(settings.queue_seconds)
        self._body_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        kind = "reads" if scope.get("method") in _READING else "writes"
        reader = reader_in(scope["raw_path"]) if kind == "reads" else None
        started, working, received, ticket = time.perf_counter(), True, 0, None
        if reader and not await self._turns.take(reader):
            self._queue.note_refusal()
            return await self._refuse(send, "too many requests for this home are waiting")

        def give_up_place() -> None:
            nonlocal working
            if working:
                working = False
                self._at_work[kind] -= 1
                if ticket:
                    self._queue.leave(ticket)
                if reader:
                    self._turns.give_back(reader)

        async def send_and_time(message: Message) -> None:
            if message["type"] == "http.response.start":
                give_up_place()
                route = getattr(scope.get("route_handler"), "handler_name", "unknown")
                self._timer_of(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        async def receive_within_bound() -> ReceiveMessage:
            nonlocal received, working
            give_up_place()
            message = await receive()
            if message["type"] == "http.request":
                received += len(message["body"])
                self._body_bytes += len(message["body"])
                if self._body_bytes > _BODY_BYTES and received > _SMALL_BODY_BYTES:
                    self._shed.inc()
                    self._body_bytes, received = self._body_bytes - received, 0
                    raise Unavailable("this process is full of request bodies")
                if not message.get("more_body"):
                    working = True
                    if full := self._take_place(kind):
                        self._shed.inc()
                        raise Unavailable(full)
            return message

        try:
            refusal = self._take_place(kind)
            if scope["raw_path"] not in _NEVER_SHED:
                if kind == "reads" and refusal:
                    self._queue.note_refusal()
                elif kind == "reads" and (
                    self._queue.is_too_late(waited := time.perf_counter() - started)
                    or not (ticket := self._queue.enter_now() or await self._queue.wait(waited))
                ):
                    refusal = "this process is overloaded, and the request waited too long for its turn"
                if refusal:
                    give_up_place()
                    return await self._refuse(send, refusal)
            return await self._app(scope, receive if kind == "reads" else receive_within_bound, send_and_time)
        finally:
            give_up_place()
            self._body_bytes -= received

    def _take_place(self, kind: str) -> str | None:
        """If it is one too many, says so."""
        self._at_work[kind] += 1
        return f"this process is full, with {self._most} {kind} under way" if self._at_work[kind] > self._most else None

    async def _refuse(self, send: Send, detail: str) -> None:
        self._shed.inc()
        await send_unavailable(send, detail, *self._refusal_headers)

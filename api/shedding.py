"""Bounds the requests that a process works on at once, and times them."""

import time
from functools import cache

from litestar.types import ASGIApp, Message, Receive, ReceiveMessage, Scope, Send

from feedloom.api.problems import send_unavailable
from feedloom.schemas.errors import Unavailable
from feedloom.storage.meter import Meter

_NEVER_SHED = frozenset((b"/healthz", b"/readyz", b"/metrics"))
_READING = frozenset(("GET", "HEAD", "OPTIONS"))
_FOR_ANY_PAGE = ((b"access-control-allow-origin", b"*"), (b"access-control-expose-headers", b"Retry-After"))
_BODY_BYTES = 48 * 2**20


class Shedding:
    """Reads and writes each have `most` places, so that writes which wait for Kafka keep out no read.

    A request holds its place until its answer begins, so an open stream has none.
    """

    def __init__(self, app: ASGIApp, most: int, meter: Meter, *, cors: bool = False) -> None:
        self._app, self._most, self._shed = app, most, meter.shed
        self._refusal_headers = _FOR_ANY_PAGE if cors else ()
        self._timer_of = cache(meter.request_seconds.labels)
        self._at_work = {"reads": 0, "writes": 0}
        self._body_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        kind = "reads" if scope.get("method") in _READING else "writes"
        if self._at_work[kind] >= self._most and scope["raw_path"] not in _NEVER_SHED:
            self._shed.inc()
            detail = f"this process is full, with {self._most} {kind} under way"
            return await send_unavailable(send, detail, *self._refusal_headers)
        started, answered, received = time.perf_counter(), False, 0

        async def send_and_time(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                self._at_work[kind] -= 1
                route = getattr(scope.get("route_handler"), "handler_name", "unknown")
                self._timer_of(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        async def receive_within_bound() -> ReceiveMessage:
            nonlocal received
            message = await receive()
            if message["type"] == "http.request" and (size := len(message["body"])):
                received += size
                self._body_bytes += size
                if self._body_bytes > _BODY_BYTES:
                    self._shed.inc()
                    self._body_bytes, received = self._body_bytes - received, 0
                    raise Unavailable("this process is full of request bodies")
            return message

        self._at_work[kind] += 1
        try:
            return await self._app(scope, receive if kind == "reads" else receive_within_bound, send_and_time)
        finally:
            self._at_work[kind] -= not answered
            self._body_bytes -= received

"""One client's connection. uvicorn's own has no bound on a head, on pipelining, or on the time that a client takes."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, cast

import httptools
import msgspec
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT, FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from feedloom.api.server import client_waits
from feedloom.api.server.client_waits import ClientWaits, Wait
from feedloom.api.server.open_files import most_connections
from feedloom.api.server.whole_answers import WholeAnswerTransport
from feedloom_client.views import Problem

HEAD_BYTES = 32 * 2**10
MOST_HEADERS = 200
_PARSED_AT_ONCE = 1_024  # the parser cannot be paused, so this bounds the requests that it queues


class _Flow(FlowControl):
    """uvicorn resumes reading after each answer, however many requests are still waiting."""

    def __init__(self, transport: asyncio.Transport, unparsed: bytearray) -> None:
        super().__init__(transport)
        self._unparsed = unparsed

    def resume_reading(self) -> None:
        if not self._unparsed:
            super().resume_reading()


class Connection(HttpToolsProtocol):
    def __init__(self, waits: ClientWaits, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._waits = waits
        self._waiting_for: Wait | None = None
        self._receiving: Wait | None = None
        self._running: RequestResponseCycle | None = None
        self._refusal: Problem | None = None
        self._unparsed = bytearray()
        self._head_bytes = 0
        """A chunked body's framing and trailers count too, since the parser holds them likewise."""

    @property
    def unsent_bytes(self) -> int:
        return self.transport.get_write_buffer_size()

    def time_out(self, wait: Wait) -> None:
        if wait is Wait.HEAD:
            self._refuse(408, f"head: it did not arrive within {client_waits.HEAD_SECONDS:g} s")
            self._settle()
        else:
            self._abort()

    def evict(self) -> None:
        if self._waiting_for in (Wait.HEAD, Wait.BODY) and self._may_refuse and not self.transport.is_closing():
            self._write(_problem(408, "this process cannot wait longer for the request, since too many are unfinished"))
        self._abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport, self._unparsed)
        self._wait_for(Wait.FIRST_REQUEST)
        if len(self.connections) > most_connections():
            self._waits.evict_one()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        self._unset_keepalive_if_required()
        self._disconnect_request()
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._waits.begin(self, Wait.READING)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._waits.end(self, Wait.READING)

    def data_received(self, data: bytes) -> None:
        if not self._refusal:
            self._unparsed += data
            self._parse()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._receiving = Wait.HEAD

    def on_headers_complete(self) -> None:
        self._check_header_count()
        if not (self._refusal or self.parser.should_upgrade()):
            super().on_headers_complete()
            self._receiving, self._head_bytes = Wait.BODY, 0

    def on_body(self, body: bytes) -> None:
        if not self._refusal:
            self._head_bytes = 0
            super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._refusal and self._receiving is Wait.BODY:
            self._receiving, self._head_bytes = None, 0
            self._wait_for(None)
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._running = None
        super().on_response_complete()
        self._parse()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Callable[..., Any]) -> None:
        self._running = cycle
        if cycle.scope["method"] != "HEAD":
            cycle.transport = cast(asyncio.Transport, WholeAnswerTransport(self.transport))
        super()._start_asgi_task(cycle, app)

    @property
    def _is_behind(self) -> bool:
        """Whether a whole request has yet to be answered, so that what follows it must wait."""
        return self._running is not None and (self._running is not self.cycle or self._receiving is not Wait.BODY)

    @property
    def _may_refuse(self) -> bool:
        """A request may have been answered before the end of its body."""
        return not (self._receiving is Wait.BODY and self.cycle.response_started)

    def _parse(self) -> None:
        while self._unparsed and not (self._is_behind or self._refusal or self.transport.is_closing()):
            size = min(_PARSED_AT_ONCE, HEAD_BYTES - self._head_bytes)
            piece = bytes(self._unparsed[:size])
            del self._unparsed[:size]
            self._head_bytes += len(piece)
            self._feed(piece)
            if self._head_bytes == HEAD_BYTES:
                self._refuse(431, f"head: over the limit of {HEAD_BYTES} bytes")
            self._check_header_count()
        self._settle()

    def _feed(self, piece: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(piece)
        except httptools.HttpParserError as error:
            self._refuse(400, f"not valid HTTP: {error}")
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(piece[upgrade.args[0] :])

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 with each request, and the parser then skips the body. So it starts again."""
        if (method := self.parser.get_method()) == b"CONNECT":
            self._refuse(400, "CONNECT: Feedloom is not a proxy")
        elif not self._refusal:
            start = b"%b %b HTTP/%b\r\n" % (method, self.url, self.parser.get_http_version().encode())
            headers = [b"%b:%b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
            self._unparsed[:0], self._head_bytes = b"".join([start, *headers, b"\r\n", rest]), 0
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own

    def _check_header_count(self) -> None:
        if self._receiving and len(self.headers) > MOST_HEADERS:
            self._refuse(431, f"head: over the limit of {MOST_HEADERS} headers")

    def _refuse(self, status: int, detail: str) -> None:
        self._refusal = self._refusal or _problem(status, detail)
        self._unparsed.clear()

    def _settle(self) -> None:
        """Notes what the connection now waits for."""
        if self.transport.is_closing():
            self._wait_for(Wait.NEXT_REQUEST if self.unsent_bytes else None)  # closing waits for them to be read
        elif self._is_behind:
            self._wait_for(None)
            if self._unparsed:
                self.flow.pause_reading()
            else:
                self.flow.resume_reading()  # to notice if the client leaves
        elif self._refusal:
            self._send_refusal(self._refusal)
        else:
            self._wait_for(self._receiving or (Wait.NEXT_REQUEST if self.cycle else Wait.FIRST_REQUEST))
            if not self._running or len(self._running.body) <= HIGH_WATER_LIMIT:
                self.flow.resume_reading()

    def _send_refusal(self, refusal: Problem) -> None:
        """What still comes is dropped. Closing on it would reset the connection, and lose the answer."""
        if self._may_refuse:
            self._write(refusal)
        self._disconnect_request()
        self.transport.write_eof()
        self.flow.resume_reading()
        self._wait_for(Wait.LEAVING)

    def _write(self, problem: Problem) -> None:
        body = msgspec.json.encode(problem)
        headers = [
            *self.server_state.default_headers,
            (b"content-type", b"application/problem+json"),
            (b"content-length", b"%d" % len(body)),
            (b"cache-control", b"private, no-store"),
            (b"connection", b"close"),
        ]
        self.transport.write(
            b"".join([STATUS_LINE[problem.status], *(b"%b: %b\r\n" % h for h in headers), b"\r\n", body])
        )

    def _disconnect_request(self) -> None:
        """uvicorn tells only the last request that it has parsed, which may not be the one that runs."""
        if self._running:
            self._running.disconnected, self._running.waiting_for_100_continue = True, False
            self._running.message_event.set()

    def _abort(self) -> None:
        self._stop_waiting()
        self._disconnect_request()
        self.transport.abort()

    def _wait_for(self, wait: Wait | None) -> None:
        if wait is not self._waiting_for:
            self._waits.end(self, self._waiting_for)
            self._waiting_for = wait
            if wait:
                self._waits.begin(self, wait)

    def _stop_waiting(self) -> None:
        self._wait_for(None)
        self._waits.end(self, Wait.READING)


def _problem(status: int, detail: str) -> Problem:
    return Problem(HTTPStatus(status).phrase, status, detail)

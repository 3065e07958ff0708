"""Loads a server on loopback for a fixed time. It is kept small, since it shares the cores with what it measures."""

import asyncio
import json
import statistics
import time
from contextlib import asynccontextmanager, nullcontext
from typing import NamedTuple

import httptools

from feedloom.runtime.concurrency import together

PEAK_CONNECTIONS, PACED_CONNECTIONS = 32, 64


class Request(NamedTuple):
    path: str
    method: str = "GET"
    body: bytes = b""
    header_lines: str = ""


class Refusal(Exception):
    def __init__(self, request, status, body):
        super().__init__(f"{request.method} {request.path}: {status} {body}")
        self.status = status


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport, self._parser, self._answer = transport, httptools.HttpResponseParser(self), None

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_body(self, part):
        self._parts.append(part)

    def on_message_complete(self):
        self._answer.set_result(self._parser.get_status_code())

    def connection_lost(self, error):
        if self._answer and not self._answer.done():
            self._answer.set_exception(ConnectionError("the server closed the connection"))

    @property
    def closed(self):
        return self._transport.is_closing()

    def close(self):
        self._transport.close()

    async def send(self, request):
        """A failed request ends the benchmark, so no rate counts one."""
        if self.closed:
            raise ConnectionError("the server closed an idle connection")
        self._parts, self._answer = [], asyncio.get_running_loop().create_future()
        head = f"{request.method} {request.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(request.body)}"
        self._transport.write(f"{head}\r\n{request.header_lines}\r\n".encode() + request.body)
        if (status := await self._answer) >= 300:
            raise Refusal(request, status, b"".join(self._parts))
        return self._parts

    async def json(self, path, method="GET", body=b""):
        return json.loads(b"".join(await self.send(Request(path, method, body))) or "null")

    async def milliseconds(self, request):
        started = time.perf_counter()
        await self.send(request)
        return 1000 * (time.perf_counter() - started)


async def open_connection(port):
    return (await asyncio.get_running_loop().create_connection(Connection, "127.0.0.1", port))[1]


@asynccontextmanager
async def connected(port, count=1):
    opened = []
    try:
        for _ in range(count):
            opened.append(await open_connection(port))
            await opened[-1].send(Request("/healthz"))
        yield opened
    finally:
        for connection in opened:
            connection.close()


async def answers(port, paths):
    async with connected(port) as [connection]:
        return [await connection.json(path) for path in paths]


async def one_at_a_time(port, requests):
    """The milliseconds of each."""
    async with connected(port) as [connection]:
        return [await connection.milliseconds(request) for request in requests]


async def alternating_medians(port, requests, others, rounds, *, warm_up):
    """For each of the two, its median milliseconds in each round that follows the `warm_up` rounds."""
    medians = [
        [statistics.median(await one_at_a_time(port, each)) for each in (requests, others)]
        for _ in range(warm_up + rounds)
    ]
    return zip(*medians[warm_up:], strict=True)


async def peak_rate(port, requests, seconds, finished=None, *, connections=PEAK_CONNECTIONS, meter=None, refusals=None):
    """Requests a second when each connection sends again at once. `finished` waits for the work that they caused.

    A refusal ends the run, unless `refusals` is a list to keep it in.
    """

    async def keep_sending(connection):
        count = 0
        while time.perf_counter() < started + seconds:
            try:
                await connection.send(next(requests))
                count += 1
            except Refusal as refusal:
                if refusals is None:
                    raise
                refusals.append(refusal)
        return count

    async with connected(port, connections) as opened:
        with meter or nullcontext():
            started = time.perf_counter()
            count = sum(await together(*map(keep_sending, opened)))
            if finished:
                await finished()
            rate = count / (time.perf_counter() - started)
    if meter:
        meter.requests += count
    return rate


async def paced(call, rate, seconds):
    """The milliseconds of each call, from when it was due, so that a stall counts against all that it delays."""

    async def timed(due):
        await call()
        return 1000 * (time.perf_counter() - due)

    started, calls = time.perf_counter(), []
    for number in range(round(rate * seconds)):
        due = started + number / rate
        while (wait := due - time.perf_counter()) > 0:
            await asyncio.sleep(max(wait, 0.001))
        calls.append(asyncio.create_task(timed(due)))
    return await together(*calls)


async def at_fixed_rate(port, requests, rate, seconds, connections=PACED_CONNECTIONS):
    async with connected(port, connections) as opened:
        idle = asyncio.Queue()
        for connection in opened:
            idle.put_nowait(connection)

        async def send_one():
            connection = await idle.get()
            try:
                await connection.send(next(requests))
            finally:
                idle.put_nowait(connection)

        return await paced(send_one, rate, seconds)

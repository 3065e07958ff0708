"""Clients that are slow, silent or send too much, and `HEAD`."""

import asyncio
import json
import re
import socket
import sys
import time
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from feedloom.api.middleware import shedding
from feedloom.api.probes import waiting_app, worker_app
from feedloom.api.server.open_files import raise_open_files_limit
from feedloom.api.server.serving import listen, serve_app_until
from feedloom.schemas.settings import Settings
from tests.support import commands
from tests.support.events import created
from tests.support.sites import Api, on_a_socket, path, served
from tests.support.waiting import do_nothing, eventually


def request(target="/healthz", *headers, method="GET"):
    return "\r\n".join([f"{method} {target} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


class Client:
    def __init__(self, reader, writer):
        self.post_reads, self.send = reader, writer.write

    async def answer(self, has_body=True):
        async with asyncio.timeout(20):
            head = await self.post_reads.readuntil(b"\r\n\r\n")
            length = re.search(rb"content-length: (\d+)", head) if has_body else None
            return int(head.split()[1]), json.loads(
                await self.post_reads.readexactly(int(length[1]))
            ) if length else None

    async def status(self, sent=b""):
        self.send(sent)
        return (await self.answer())[0]

    async def is_closed_next(self):
        try:
            async with asyncio.timeout(20):
                return await self.post_reads.read(1) == b""
        except ConnectionResetError:
            return True


@pytest.fixture
async def connect():
    async with AsyncExitStack() as opened:

        async def connect(api, sent=b""):
            reader, writer = await asyncio.open_connection("127.0.0.1", api.base_url.port)
            opened.callback(writer.transport.abort)
            writer.write(sent)
            return Client(reader, writer)

        yield connect


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock of the connections' deadlines, once the server has read what was sent."""
    clock = SimpleNamespace(ahead=0, monotonic=lambda: time.monotonic() + clock.ahead)
    monkeypatch.setattr("feedloom.api.server.client_waits.time", clock)

    async def wait(api, seconds):
        for _ in range(2):
            await api.get("/healthz", headers={"Connection": "close"})
        clock.ahead += seconds

    return wait


def serving(app):
    return on_a_socket(lambda stop, listener: serve_app_until(stop, app, listener))


async def no_metrics():
    return b"# none\n"


@pytest.fixture(params=["api", "worker", "waiting"])
async def any_port(request, embedded_api):
    apps = {"worker": worker_app(Settings(), bool, do_nothing, no_metrics), "waiting": waiting_app}
    async with serving(apps[request.param]) if request.param in apps else served(embedded_api.site) as api:
        yield api


@pytest.fixture
async def api(embedded_api):
    async with served(embedded_api.site) as api:
        yield api


async def test_a_head_has_a_limit(any_port, connect):
    padding = 32 * 1_024 - len(request("/healthz", "Cookie: "))
    client = await connect(any_port)
    for size in (6_000, padding, padding):
        assert await client.status(request("/healthz", "Cookie: " + "c" * size)) == 200
    for sent in (
        request("/healthz", "Cookie: " + "c" * (padding + 1)),
        request("/healthz", "Cookie: " + "c" * 5_000_000),
        request("/healthz?" + "q" * 100_000),
        request("/healthz", *["a: b"] * 200),
        request("/healthz", "Cookie: " + "c" * 40_000)[:-4],
    ):
        client = await connect(any_port, sent)
        status, problem = await client.answer()
        assert (status, problem["status"]) == (431, 431)
        assert problem["detail"].startswith("head: over the limit")
        assert await client.is_closed_next()


async def test_a_refusal_follows_the_answers_before_it(api, connect):
    client = await connect(api, request() + request("/healthz", "Cookie: " + "c" * 40_000))
    assert [await client.status() for _ in range(2)] == [200, 431]


async def test_trailers_have_the_same_limit(api, connect, ann):
    head = request(path(ann, "posts"), "Transfer-Encoding: chunked", method="POST")
    client = await connect(api, head + b"2\r\n{}\r\n0\r\nTrailer: " + b"t" * 100_000 + b"\r\n\r\n")
    assert await client.status() == 431
    assert await api.all_ids(path(ann, "posts")) == []


async def test_a_head_that_trickles_in_gets_a_408(any_port, connect, wait):
    first, second = await connect(any_port, b"GET /hea"), await connect(any_port, request() + b"GET /hea")
    assert await second.status() == 200
    for byte in (b"l", b"t"):
        first.send(byte)
        await wait(any_port, 6)
    for client in (first, second):
        status, problem = await client.answer()
        assert (status, problem["detail"]) == (408, "head: it did not arrive within 10 s")
        assert await client.is_closed_next()


async def test_an_idle_connection_outlasts_a_load_balancers(api, connect, wait):
    used, unused, ends_early = await connect(api), await connect(api), await connect(api, b"G")
    assert await used.status(request()) == 200
    await wait(api, 71)
    assert await ends_early.status() == 408
    assert (await used.status(request()), await unused.status(request())) == (200, 200)
    silent = await connect(api)
    await wait(api, 76)
    assert await used.is_closed_next()
    assert await silent.is_closed_next()


async def test_uvicorns_own_timer_is_no_shorter(monkeypatch):
    configs = []
    monkeypatch.setattr("uvicorn.Server.serve", lambda server, _: do_nothing(configs.append(server.config)))
    with listen("127.0.0.1", 0) as listener:
        await serve_app_until(asyncio.Event(), waiting_app, listener)
    assert configs[0].timeout_keep_alive > 70


async def test_a_body_that_no_route_reads_has_a_deadline(api, connect, wait):
    client = await connect(api)
    assert await client.status(request("/nowhere", "Content-Length: 999999", method="POST")) == 404
    for _ in range(2):
        client.send(b"more")
        await wait(api, 23)
    assert await client.is_closed_next()


async def test_slow_bodies_keep_out_no_write(embedded_api, connect, ann, monkeypatch):
    monkeypatch.setattr(shedding, "_BODY_BYTES", 1_000)
    begun = request(path(ann, "posts"), "Content-Length: 502", method="POST") + b" " * 500
    async with served(embedded_api.site, process_requests=2) as api:
        slow = [await connect(api, begun) for _ in range(5)]
        await api.get("/healthz")
        assert (await api.post(path(ann, "posts"), json={"text": "Quick"})).status_code == 201
        assert [await client.status(b"{}") for client in slow] == [201] * 5


async def test_the_oldest_of_too_many_unfinished_requests_is_refused(api, connect, monkeypatch):
    monkeypatch.setattr("feedloom.api.server.client_waits._MOST_UNFINISHED", 2)
    oldest, *others = [await connect(api, request()[:-2]) for _ in range(3)]
    status, problem = await oldest.answer()
    assert (status, "too many" in problem["detail"]) == (408, True)
    assert [await client.status(b"\r\n") for client in others] == [200, 200]


async def test_pipelined_requests_are_answered_in_order_and_read_no_faster(connect):
    unanswered = []

    async def echo(scope, _, send):
        unanswered.append(len(send.__self__.transport.get_protocol().pipeline))
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"4")]})
        await send({"type": "http.response.body", "body": scope["query_string"]})

    numbers = list(range(1_000, 9_000))
    async with serving(echo) as api:
        client = await connect(api, b"".join(request(f"/?{number}") for number in numbers))
        assert [(await client.answer())[1] for _ in numbers] == numbers
    assert max(unanswered) < 50


async def test_a_stream_ends_with_its_client_though_a_request_follows_it(embedded_api, ann):
    async with served(embedded_api.site, heartbeat_seconds=1_000) as api:
        with socket.create_connection(("127.0.0.1", api.base_url.port)) as client:
            client.sendall(request(path(ann, "home", "stream")) + request())
            await eventually(lambda: api.services.streams.count)
        await eventually(lambda: api.services.streams.count == 0, seconds=20)


@pytest.mark.parametrize(("seconds", "most_bytes"), [(11, 2**30), (2, 2**20)])
async def test_answers_that_nobody_reads_are_dropped(wait, monkeypatch, seconds, most_bytes):
    monkeypatch.setattr("feedloom.api.server.client_waits._MOST_UNREAD_BYTES", most_bytes)
    transports = []

    async def large(scope, _, send):
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body", "body": b"" if scope["path"] == "/healthz" else bytes(2**25)})
        transports.append(send.__self__.transport)

    async with serving(large) as api:
        with socket.create_connection(("127.0.0.1", api.base_url.port)) as client:
            client.sendall(request("/large", "Connection: close"))
            (transport,) = await eventually(lambda: transports)
            assert transport.get_write_buffer_size()
            await wait(api, seconds)
            await eventually(lambda: transport.get_write_buffer_size() == 0, seconds=5)


async def test_an_offer_of_http_2_is_declined_and_the_body_is_kept(api, connect, ann):
    for text in ("Short", "Long " * 1_000):
        body = json.dumps({"text": text}).encode()
        offer = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
        client = await connect(api, request(path(ann, "posts"), *offer, f"Content-Length: {len(body)}", method="POST"))
        client.send(body + request())
        assert (await client.answer())[1]["text"] == text
        assert await client.status() == 200


@pytest.mark.parametrize("sent", [b"\x16\x03\x01 hello", request("localhost:1", method="CONNECT"), request("/é")])
async def test_what_is_not_a_request_gets_a_problem(api, connect, sent):
    client = await connect(api, sent)
    assert (await client.answer())[1]["status"] == 400
    assert await client.is_closed_next()


@pytest.mark.parametrize("hard_limit", [1_024, 4_096])
async def test_silent_connections_shut_nobody_out(embedded_settings, tmp_path, connect, monkeypatch, hard_limit):
    raise_open_files_limit()
    limited = f'ulimit -Sn 1024 && ulimit -Hn {hard_limit} && exec "$@"'
    monkeypatch.setattr(commands, "FEEDLOOM", ["sh", "-c", limited, "sh", sys.executable, "-m", "feedloom"])
    with commands.running("serve", "--port", 0, env=embedded_settings.to_env(), log_path=tmp_path / "log") as process:
        async with Api(base_url=await process.url(), timeout=20) as api:
            kept_alive = await connect(api)
            assert await kept_alive.status(request()) == 200
            silent = [await connect(api) for _ in range(1_100)]
            post = await api.create("ann")
            assert await api.home("ann") == [post]
            assert await kept_alive.status(request()) == 200
            if hard_limit < 1_100:
                assert await silent[0].is_closed_next()
            else:
                assert await silent[0].status(request()) == 200


async def test_streams_leave_connections_for_other_requests(api, connect, ann, monkeypatch):
    monkeypatch.setattr("feedloom.api.open_streams.most_connections", lambda: 10)
    clients = [await connect(api, request(path(ann, "home", "stream"))) for _ in range(10)]
    assert sorted([await client.status() for client in clients]) == [200] * 9 + [503]


def without_date(answer):
    return answer.status_code, {name: value for name, value in answer.headers.items() if name != "date"}


async def test_head_answers_as_get_does_on_every_port(any_port, connect):
    for url in ("/healthz", "/readyz", "/nowhere"):
        assert without_date(await any_port.head(url)) == without_date(await any_port.get(url))
    client = await connect(any_port, request("/metrics", method="HEAD") + request())
    assert (await client.answer(has_body=False))[0] == (await any_port.get("/metrics")).status_code
    assert await client.status() == 200


async def test_head_works_on_every_route_that_has_get(embedded_api, api, ann):
    event = created(ann)
    await embedded_api.publish(event)
    await embedded_api.settle()
    routes = [url for url, methods in (await api.json("/openapi.json"))["paths"].items() if "get" in methods]
    for route in [*routes, "/", "/openapi.json"]:
        url = route.replace("{user}", ann).replace("{id}", event.id)
        head = await api.head(url)
        async with api.stream("GET", url) as got:
            assert (head.status_code, head.headers["content-type"]) == (got.status_code, got.headers["content-type"]), (
                url
            )
    assert len(routes) > 10
    assert (await api.head("/v1/events")).status_code == 405


async def test_head_of_a_stream_ends_and_its_connection_goes_on(api, connect, ann):
    client = await connect(api, request(path(ann, "home", "stream"), method="HEAD") + request())
    assert (await client.answer(has_body=False))[0] == 200
    assert await client.status() == 200
    await eventually(lambda: api.services.streams.count == 0)

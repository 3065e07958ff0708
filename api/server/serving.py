"""Serving the application on a socket."""

import asyncio
import gc
import ipaddress
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import uvicorn

from feedloom.api.server.client_waits import IDLE_SECONDS, ClientWaits
from feedloom.api.server.connection import Connection
from feedloom.api.server.open_files import raise_open_files_limit
from feedloom.api.services import Services
from feedloom.runtime.callbacks import ignore
from feedloom.runtime.concurrency import background
from feedloom_client.errors import SetupError

_GRACE_SECONDS = 10
# libuv accepts one connection from each listener in a turn of the loop. When turns are long, the rest wait unseen.
_ACCEPTS_PER_TURN = 8


def listen(host: str, port: int, *, has_credentials: bool = False) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError) as error:
        raise SetupError(f"--host {host}: {error}") from None
    if not (has_credentials or ipaddress.ip_address(address[0]).is_loopback):
        raise SetupError(
            f"--host {host}: with no credentials, Feedloom listens on loopback only. Set FEEDLOOM_API_KEYS"
        )
    try:
        return socket.create_server(address, family=family, backlog=1_024)
    except OSError as error:
        raise SetupError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Try another --port") from None


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, waits: ClientWaits) -> None:
        super().__init__(config)
        self._waits = waits

    async def on_tick(self, counter: int) -> bool:
        self._waits.enforce()
        return await super().on_tick(counter)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command owns the signals, because it has more to close than this server


async def serve_until(
    stop: asyncio.Event, services: Services, listener: socket.socket, on_ready: Callable[[], object] = ignore
) -> None:
    """Finishes the requests under way before it returns."""
    from feedloom.api.access.gate import Gate
    from feedloom.api.app import build_app  # Litestar is a third of a command's start, and most commands do not serve

    app = build_app(services, gate := Gate(services.settings, services.clock))
    on_ready()

    async def close_streams_on_stop() -> None:
        await stop.wait()
        services.streams.close()

    async with (
        background(services.streams.keep_ticking()),
        background(close_streams_on_stop()),
        background(services.metrics.keep_reporting()),
        background(gate.keep_keys_fresh()),
    ):
        await serve_app_until(stop, app, listener)
    await services.activations.settle()


async def serve_app_until(stop: asyncio.Event, app: Callable[..., Any], listener: socket.socket) -> None:
    gc.freeze()  # else each full collection walks all the modules, and shows in the slowest answers
    raise_open_files_limit()
    waits = ClientWaits()
    server = _Server(
        uvicorn.Config(
            app,
            interface="asgi3",
            http=cast(type[Connection], partial(Connection, waits)),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_keep_alive=IDLE_SECONDS,
        ),
        waits,
    )
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda _: setattr(server, "should_exit", True))
    try:
        await server.serve([listener, *(listener.dup() for _ in range(_ACCEPTS_PER_TURN - 1))])
    finally:
        stopping.cancel()

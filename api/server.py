"""Serving the application on a socket."""

import asyncio
import gc
import ipaddress
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn

from feedloom.api.services import Services
from feedloom.schemas.errors import SetupError

_GRACE_SECONDS = 10


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError) as error:
        raise SetupError(f"--host {host}: {error}") from None
    if not ipaddress.ip_address(address[0]).is_loopback:
        raise SetupError(f"--host {host}: this release has no access control, so it listens on loopback only")
    try:
        return socket.create_server(address, family=family, backlog=1_024)
    except OSError as error:
        raise SetupError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Try another --port") from None


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command owns the signals, because it has more to close than this server


async def serve_until(
    stop: asyncio.Event, services: Services, listener: socket.socket, on_ready: Callable[[], object] = bool
) -> None:
    """Finishes the requests under way before it returns."""
    from feedloom.api.app import build_app  # Litestar is a third of a command's start, and most commands do not serve

    app = build_app(services)
    on_ready()
    await serve_app_until(stop, app, listener)
    await services.activations.settle()


async def serve_app_until(stop: asyncio.Event, app: Callable[..., Any], listener: socket.socket) -> None:
    gc.freeze()  # else each full collection walks all the modules, and shows in the slowest answers
    server = _Server(
        uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
    )
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda _: setattr(server, "should_exit", True))
    try:
        await server.serve([listener])
    finally:
        stopping.cancel()

"""The two clients, which differ only in how they wait."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

import httpx
from httpx_sse import EventSource

from feedloom_client.calls import Attempts, Call, Id, Kinds, filter_query, refuse_failure
from feedloom_client.errors import SetupError, Unavailable
from feedloom_client.names import bearer
from feedloom_client.resuming import Resuming
from feedloom_client.routes import Routes
from feedloom_client.views import Page, StreamEvent

T = TypeVar("T")
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)
Key = str | Callable[[], str | Awaitable[str]]

_LONGEST_WAIT_SECONDS = 5
_ENDED = "the server ended the stream"


class _Bearer(httpx.Auth):
    def __init__(self, key: Key) -> None:
        self._ask = key if callable(key) else lambda: key

    def sync_auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if not isinstance(key := self._ask(), str):
            raise SetupError("key: the function must return a string. An async one needs an AsyncClient")
        request.headers["Authorization"] = bearer(key)
        yield request

    async def async_auth_flow(self, request: httpx.Request) -> AsyncGenerator[httpx.Request, httpx.Response]:
        key = self._ask()
        request.headers["Authorization"] = bearer(key if isinstance(key, str) else await key)
        yield request


class _Base(Routes, Generic[Http]):
    _new_http: type[Http]

    def __init__(
        self,
        url: str = "http://localhost:8000",
        key: Key | None = None,
        *,
        retries: int = 3,
        timeout_seconds: float = 30,
        **httpx_options: Any,
    ) -> None:
        """`key` is a key or a JWT, or a function that is asked for one before each request.

        That of an `AsyncClient` may be `async`.
        """
        if not url.startswith(("http://", "https://")):
            raise SetupError(f"url: expected an http:// or https:// URL, not {url!r}")

        if url.rstrip("/").endswith("/v1"):
            raise SetupError(f"url: leave out the /v1 of {url!r}")
        self._retries = retries
        options: dict[str, Any] = {"auth": _Bearer(key) if key else None, "timeout": timeout_seconds} | httpx_options
        self._http: Http = self._new_http(base_url=url, **options)


def _next_page(call: Call[Page[T]], page: Page[T]) -> Call[Page[T]] | None:
    return replace(call, query=call.query | {"cursor": page.next_cursor}) if page.next_cursor else None


class Client(_Base[httpx.Client]):
    """A method for each route. It retries outages, and raises a `FeedloomError` that names the cause."""

    _new_http = httpx.Client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def stream(
        self,
        user: Id,
        poll: str | None = None,
        *,
        kind: Kinds = None,
        replies: bool = True,
        reposts: bool = True,
        notifications: bool = False,
    ) -> Generator[StreamEvent, None, None]:
        """Home's changes from `poll` on, or from now. It reconnects by itself, and misses nothing."""
        place = Resuming(
            user, poll, self._retries, filter_query(kind, replies, reposts, notifications=notifications or None)
        )
        while True:
            try:
                with closing(self._http.send(place.request(self._http), stream=True)) as response:
                    if not response.is_success:
                        response.read()
                        refuse_failure(response)
                    yield from filter(None, map(place.take, EventSource(response).iter_sse()))
                raise Unavailable(_ENDED)
            except Attempts.PASSING as failure:
                time.sleep(place.attempts.pause_after(failure))

    def _send(self, call: Call[T]) -> T:
        attempts = Attempts(self._retries, _LONGEST_WAIT_SECONDS)
        while True:
            try:
                return call.result(self._http.send(call.request(self._http)))
            except Attempts.PASSING as failure:
                time.sleep(attempts.pause_after(failure))

    def _walk(self, call: Call[Page[T]] | None) -> Iterator[T]:
        while call:
            yield from (page := self._send(call)).items
            call = _next_page(call, page)


class AsyncClient(_Base[httpx.AsyncClient]):
    """`Client` for asyncio: await its methods, and use `async for` on `stream` and the `iter_` ones."""

    _new_http = httpx.AsyncClient

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def stream(
        self,
        user: Id,
        poll: str | None = None,
        *,
        kind: Kinds = None,
        replies: bool = True,
        reposts: bool = True,
        notifications: bool = False,
    ) -> AsyncGenerator[StreamEvent, None]:
        """Home's changes from `poll` on, or from now. It reconnects by itself, and misses nothing."""
        place = Resuming(
            user, poll, self._retries, filter_query(kind, replies, reposts, notifications=notifications or None)
        )
        while True:
            try:
                async with aclosing(await self._http.send(place.request(self._http), stream=True)) as response:
                    if not response.is_success:
                        await response.aread()
                        refuse_failure(response)
                    async for sent in EventSource(response).aiter_sse():
                        if event := place.take(sent):
                            yield event
                raise Unavailable(_ENDED)
            except Attempts.PASSING as failure:
                await asyncio.sleep(place.attempts.pause_after(failure))

    async def _send(self, call: Call[T]) -> T:
        attempts = Attempts(self._retries, _LONGEST_WAIT_SECONDS)
        while True:
            try:
                return call.result(await self._http.send(call.request(self._http)))
            except Attempts.PASSING as failure:
                await asyncio.sleep(attempts.pause_after(failure))

    async def _walk(self, call: Call[Page[T]] | None) -> AsyncIterator[T]:
        while call:
            for item in (page := await self._send(call)).items:
                yield item
            call = _next_page(call, page)

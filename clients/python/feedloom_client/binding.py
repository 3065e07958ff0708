"""Lets one definition of a route be a plain method of `Client` and a coroutine of `AsyncClient`, with its types."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, overload

from feedloom_client.calls import Call
from feedloom_client.views import Page

P = ParamSpec("P")
T = TypeVar("T")


class Blocking(Protocol):
    def _send(self, call: Call[T]) -> T: ...

    def _walk(self, call: Call[Page[T]]) -> Iterator[T]: ...


class Awaiting(Protocol):
    async def _send(self, call: Call[T]) -> T: ...

    def _walk(self, call: Call[Page[T]]) -> AsyncIterator[T]: ...


def _bound(describe: Callable[..., Call[Any]], client: Any, how: str) -> Any:
    @wraps(describe)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, how)(describe(self, *args, **kwargs))

    return method if client is None else MethodType(method, client)


class Route(Generic[P, T]):
    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self.describe = describe

    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return _bound(self.describe, client, "_send")


class AllPages(Generic[P, T]):
    """The items of a paged route, fetched a page at a time as they are used."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[Page[T]]]) -> None:
        self._describe = describe

    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Iterator[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return _bound(self._describe, client, "_walk")

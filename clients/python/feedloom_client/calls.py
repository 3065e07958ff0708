"""A call to the API as a value, and what its answers mean. Nothing here does I/O."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Generic, TypeVar, cast
from urllib.parse import quote

import httpx
import msgspec
from msgspec import UNSET

from feedloom_client.errors import ERRORS_BY_STATUS, FeedloomError, InvalidValue, RateLimited, Unavailable
from feedloom_client.names import KEY_PREFIX, parse_post_name, parse_user_id
from feedloom_client.views import Notification, Post, Problem, Thread, embed_posts, thread_from

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")

Id = str | int
Kinds = str | Iterable[str] | None

JSON = {"Content-Type": b"application/json"}
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 5.0


@dataclass(frozen=True)
class Call(Generic[T_co]):
    """Every call is safe to repeat."""

    method: str
    path: str
    answer: type[T_co]
    query: dict[str, Any] = field(default_factory=dict)
    body: bytes | None = None
    headers: dict[str, bytes] = field(default_factory=dict)

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        query = {name: value for name, value in self.query.items() if value is not None}
        headers = [(name.encode(), value) for name, value in self.headers.items()]
        return http.build_request(self.method, self.path, params=query, content=self.body, headers=headers)

    def result(self, response: httpx.Response) -> T_co:
        refuse_failure(response)
        if self.answer is str:
            return cast("T_co", response.text)
        return cast("T_co", None) if response.status_code == 204 else decode(response.content, self.answer)


def change(method: str, path: str) -> Call[None]:
    return Call(method, path, NoneType)


def user_path(user: Id, *rest: str) -> str:
    return "/".join(["/v1/users", segment(user, "user"), *rest])


def segment(user: Id, name: str) -> str:
    return quote(parse_user_id(user, name), safe="")


def post_name(post: Id) -> str:
    name = parse_post_name(post, "id")
    return KEY_PREFIX + name if isinstance(name, str) else str(name)


def post_segment(post: Id) -> str:
    return quote(post_name(post), safe="")


def viewer_query(viewer: Id | None, **more: object) -> dict[str, Any]:
    return {"viewer": None if viewer is None else parse_user_id(viewer, "viewer"), **more}


def filter_query(kind: Kinds, replies: bool, reposts: bool, **more: object) -> dict[str, Any]:
    """Defaults are left out, which keeps a plain request on the server's fastest path."""
    kinds = kind if kind is None or isinstance(kind, str) else list(kind)
    return {"kind": kinds, "replies": None if replies else False, "reposts": None if reposts else False, **more}


def json_of(fields: dict[str, Any]) -> bytes:
    try:
        return msgspec.json.encode({name: value for name, value in fields.items() if value is not UNSET})
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidValue(f"body: {error}") from None


def decode(raw: bytes | str, kind: type[T]) -> T:
    try:
        plain = msgspec.json.decode(raw)
        if kind is Thread:
            return cast("T", thread_from(plain))
        typed = msgspec.convert(plain, kind)
        for post, fields in zip(getattr(typed, "items", [typed]), plain.get("items", [plain]), strict=True):
            if isinstance(post, Post):
                embed_posts(post, fields)
            elif isinstance(post, Notification) and post.post:
                embed_posts(post.post, fields["post"])
    except msgspec.DecodeError as error:
        raise FeedloomError(f"the answer is not Feedloom's. Is the URL right? {error}") from None
    return typed


def refuse_failure(response: httpx.Response) -> None:
    if response.is_success:
        return
    status = response.status_code
    try:
        detail = msgspec.json.decode(response.content, type=Problem).detail
    except msgspec.DecodeError:  # a proxy's page
        detail = f"the server answered {status} {response.reason_phrase}"
    error = ({413: InvalidValue, 502: Unavailable, 504: Unavailable} | ERRORS_BY_STATUS).get(status, FeedloomError)(
        detail
    )
    error.status = status
    if (seconds := response.headers.get("Retry-After", "")).isdecimal():
        error.retry_seconds = int(seconds)
    raise error


class Attempts:
    """Decides whether to try again, and after how long."""

    PASSING = (httpx.TransportError, Unavailable, RateLimited)

    def __init__(self, retries: float, longest_wait_seconds: float) -> None:
        self._retries, self._longest_wait_seconds, self.failures = retries, longest_wait_seconds, 0

    def pause_after(self, failure: Exception) -> float:
        """Raises if there is to be no other try."""
        if not isinstance(error := failure, FeedloomError):
            error = Unavailable(f"Feedloom did not answer: {type(failure).__name__}: {failure}")
            error.__cause__ = failure
        asked_seconds, self.failures = error.retry_seconds or 0, self.failures + 1
        if self.failures > self._retries or asked_seconds > self._longest_wait_seconds:
            raise error
        longest = min(_FIRST_PAUSE_SECONDS * 2.0 ** min(self.failures, 10), _LONGEST_PAUSE_SECONDS)
        return asked_seconds + longest * random.uniform(0.5, 1)

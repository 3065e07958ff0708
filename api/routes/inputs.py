"""Reading a request's path, query and body, with errors that name the field."""

import asyncio
from functools import cache
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

import msgspec
from litestar import Request
from litestar.di import NamedDependency
from litestar.exceptions import HTTPException, InternalServerException
from litestar.params import HeaderParameter, PathParameter, QueryParameter, SkipValidation
from litestar.types import ASGIApp, Receive, Scope, Send

from feedloom.api.access.gate import caller_of
from feedloom.api.services import Services
from feedloom.schemas.fields import decode_json, refuse_misspelt_fields
from feedloom.schemas.ids import parse_tag
from feedloom.schemas.requests import Body
from feedloom_client.errors import Forbidden, InvalidValue, Malformed, NotFound
from feedloom_client.names import parse_post_name, parse_user_id

B = TypeVar("B", bound=Body)
AnyRequest = Request[Any, Any, Any]

MOST_ITEMS = 100

Injected = NamedDependency[SkipValidation[Services]]
UserPath = Annotated[str, PathParameter(description="The application's own id for a user, percent-encoded")]
PostPath = Annotated[str, PathParameter(description="A post id, or `key:` and a post's key")]
Limit = Annotated[int, QueryParameter(ge=1, le=MOST_ITEMS, description="Items a page")]
CursorQuery = Annotated[str | None, QueryParameter(description="The `next_cursor` of the page before")]
ViewerQuery = Annotated[
    str | None,
    QueryParameter(description="Who is looking. With none, and no user's token, only public posts are served"),
]
KindsQuery = Annotated[list[str] | None, QueryParameter(description="Only posts of these kinds. Repeat it for each")]
RepliesQuery = Annotated[bool, QueryParameter(description="False leaves replies out")]
RepostsQuery = Annotated[bool, QueryParameter(description="False leaves reposts out")]
IdempotencyKey = Annotated[
    str | None,
    HeaderParameter(
        name="Idempotency-Key", max_length=1_000, description="The same one gives this user the same post for 24 hours"
    ),
]

_BODY_SECONDS, _SLOWEST_BYTES_A_SECOND = 8, 2**19
_MOST_IDS = 100


def route_on_raw_path(app: ASGIApp) -> ASGIApp:
    """Decoding before routing would turn the user `a%2Fposts` into another route, and bad UTF-8 into a valid id."""

    async def with_raw_path(scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = scope["raw_path"].decode("latin-1")
        await app(scope, receive, send)

    return with_raw_path


def path_user(segment: str, field: str = "user") -> str:
    return parse_user_id(_unquoted(segment, field), field)


def path_tag(segment: str) -> str:
    return parse_tag(_unquoted(segment, "tag"), "tag")


async def path_post_if_known(services: Services, segment: str) -> int | None:
    return (await services.post_keys.resolve([parse_post_name(_unquoted(segment, "id"), "id")]))[0]


async def path_post(services: Services, segment: str) -> int:
    if post_id := await path_post_if_known(services, segment):
        return post_id
    raise NotFound("id: no post has this key")


def viewer_of(request: AnyRequest, named: str | None) -> str | None:
    if (user := caller_of(request).user) is None:
        return None if named is None else parse_user_id(named, "viewer")
    if named not in (None, user):
        raise Forbidden("viewer: with a user's token, it is that user")
    return user


async def query_ids(services: Services, ids: str) -> list[int]:
    if ids.count(",") >= _MOST_IDS:
        raise InvalidValue(f"ids: at most {_MOST_IDS} at a time")
    names = [parse_post_name(name.strip(), "ids") for name in ids.split(",")] if ids else []
    return [post_id for post_id in await services.post_keys.resolve(names) if post_id]


async def read_bytes(request: AnyRequest) -> bytes:
    """It has a deadline, since a request keeps one of the process's places while its body comes."""
    limit = request.route_handler.resolve_request_max_body_size() or 0
    seconds = _BODY_SECONDS + limit / _SLOWEST_BYTES_A_SECOND
    try:
        async with asyncio.timeout(seconds):
            return await request.body()
    except TimeoutError:
        raise HTTPException(status_code=408, detail=f"body: it did not arrive within {seconds:.0f} s") from None
    except InternalServerException:
        raise Malformed("body: the client left before its end") from None
    except HTTPException as error:
        if error.status_code == 413:
            error.detail = f"body: over the limit of {limit} bytes"
        raise


async def read_body(request: AnyRequest, kind: type[B]) -> B:
    """Litestar's own decoding gives broken JSON and a bad value the same status."""
    raw = await read_bytes(request) or b"{}"
    try:
        body: B = decode_json(_decoder(kind), raw)
    except InvalidValue:
        refuse_misspelt_fields(raw, kind.__struct_fields__)  # which names the field that was meant
        raise
    return body


@cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


def _unquoted(segment: str, field: str) -> str:
    try:
        return unquote(segment, errors="strict")
    except UnicodeDecodeError:
        raise InvalidValue(f"{field}: not percent-encoded UTF-8") from None

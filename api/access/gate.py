"""The guard in front of every route. A route that does not say who may call it needs a server key."""

from enum import Enum
from typing import Any
from urllib.parse import unquote

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from feedloom.api.access.caller import NOBODY, SERVER, Caller
from feedloom.api.access.credentials import Credentials
from feedloom.api.access.origins import Origins
from feedloom.api.access.rate_limit import RateLimit
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import Clock
from feedloom_client.errors import Forbidden, Unauthorized
from feedloom_client.names import KEY_PREFIX

AnyConnection = ASGIConnection[Any, Any, Any, Any]


class Access(Enum):
    """A route gives one as its `access`. The value says what it needs."""

    ANYONE = "no credential"
    PUBLIC_POST = (
        "a server key or a user's token. With FEEDLOOM_ANONYMOUS_READS, a read by id with no `viewer` needs none"
    )
    USER = "a server key or a user's token"
    OWNER = "a server key, or that user's token"
    WRITER = "a server key, or that user's token with the write scope"
    MONITOR = "a server key or a monitoring key"
    SERVER = "a server key"


def access_of(handler: BaseRouteHandler) -> Access:
    access: Access = handler.opt.get("access", Access.SERVER)
    return access


def caller_of(connection: AnyConnection) -> Caller:
    caller: Caller = connection.scope["auth"]
    return caller


def is_open_to_anyone(post_request: AnyConnection, settings: Settings) -> bool:
    """Whether a request for one post needs no credential. Keys are often serial numbers, which anyone could count."""
    if "viewer" in post_request.query_params:
        return False
    by_key = unquote(post_request.scope["path_params"]["id"]).startswith(KEY_PREFIX)
    return not settings.has_credentials or (settings.anonymous_reads and not by_key)


class Gate:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self.origins = Origins(settings)
        self._credentials = Credentials(settings, clock) if settings.has_credentials else None
        self._rate_limit = RateLimit(settings.user_requests_per_minute)
        self._settings = settings

    async def keep_keys_fresh(self) -> None:
        """Runs beside a server, so that a key that the login withdraws stops working."""
        if self._credentials:
            await self._credentials.keep_fresh()

    async def guard(self, connection: AnyConnection) -> None:
        """For `before_request`. Litestar's own guards copy the route's handler for each request."""
        if (access := access_of(handler := connection.route_handler)) is Access.ANYONE:
            return
        headers = dict(connection.scope["headers"])
        if self._credentials is None:
            self.origins.refuse_other_sites(headers)
            connection.scope["auth"] = SERVER
            return
        credential = _bearer_in(headers[b"authorization"]) if b"authorization" in headers else None
        if credential is None and handler.opt.get("token_in_query"):
            credential = connection.query_params.get("access_token")
        caller = NOBODY if credential is None else await self._credentials.identify(credential)
        connection.scope["auth"] = caller
        if caller.user is not None:
            self._rate_limit.count(caller.user)
        if not _allows(access, caller, connection, self._settings):
            raise (Unauthorized if caller is NOBODY else Forbidden)(f"Authorization: this needs {access.value}")


def _bearer_in(header: bytes) -> str:
    scheme, _, credential = header.decode("latin-1").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorized("Authorization: expected `Bearer`, a space, and a key or a token")
    return credential.strip()


def _allows(access: Access, caller: Caller, connection: AnyConnection, settings: Settings) -> bool:
    if caller is SERVER:
        return True
    match access:
        case Access.PUBLIC_POST:
            return caller.kind == "user" or is_open_to_anyone(connection, settings)
        case Access.USER:
            return caller.kind == "user"
        case Access.OWNER | Access.WRITER:
            is_own = caller.user == unquote(connection.scope["path_params"]["user"], errors="surrogateescape")
            return is_own and (caller.may_write or access is Access.OWNER)
        case Access.MONITOR:
            return caller.kind == "monitor"
    return False

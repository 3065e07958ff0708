"""Calls the busiest routes without the framework, whose work on a request is as much as a warm page's own.

It runs the same guard and handler, and leaves to the framework any request that is not plainly in order.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, cast
from urllib.parse import parse_qsl

from litestar import Litestar, Request
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp, Receive, Scope, Send

from feedloom.api.middleware.caching import private_by_default
from feedloom.api.problems import problem_response, send_json
from feedloom.api.routes.inputs import MOST_ITEMS, AnyRequest
from feedloom.api.services import Services

_PATH = re.compile(rb"/v1/users/([^/]+)/(home|posts|notifications|notifications/unread)")
_NAMES = {
    b"home": "home",
    b"posts": "list_posts",
    b"notifications": "list_notifications",
    b"notifications/unread": "unread_notifications",
}
_LIMITS = {str(limit): limit for limit in range(1, MOST_ITEMS + 1)}
_PLAIN_TEXT = re.compile(rb"[\w&=.~-]*")


class DirectRoutes:
    def __init__(
        self, app: ASGIApp, framework: Litestar, services: Services, guard: Callable[[AnyRequest], Awaitable[None]]
    ) -> None:
        self._app, self._framework, self._services, self._guard = app, framework, services, guard
        handlers = {
            each.handler_name: each for route in framework.routes for each in getattr(route, "route_handlers", ())
        }
        self._routes: dict[bytes, tuple[HTTPRouteHandler, Mapping[str, Any]]] = {
            ending: (handlers[name], handlers[name].parsed_fn_signature.parameters) for ending, name in _NAMES.items()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (scope.get("method") == "GET" and (found := _PATH.fullmatch(scope["raw_path"]))):
            return await self._app(scope, receive, send)
        (handler, parameters), user = self._routes[found[2]], found[1].decode("latin-1")
        arguments = _query(scope["query_string"], parameters)
        if arguments is None or b"origin" in dict(scope["headers"]):  # which the framework's CORS layer must answer
            return await self._app(scope, receive, send)

        cast(dict[str, Any], scope).update(
            route_handler=handler, path_params={"user": user}, litestar_app=self._framework
        )
        request: AnyRequest = Request(scope, receive, send)
        if "request" in parameters:
            arguments["request"] = request
        try:
            await self._guard(request)
            page = await handler.fn(services=self._services, user=user, **arguments)
        except Exception as error:
            refusal = problem_response(request, error).to_asgi_response(None, request)
            return await private_by_default(refusal)(scope, receive, send)
        return await send_json(send, 200, page, "application/json")


def _query(raw: bytes, parameters: Mapping[str, Any]) -> dict[str, Any] | None:
    """None unless each name is a known one, given once, with a value that needs no check."""
    if not raw:
        return {}
    pairs = parse_qsl(raw.decode(), keep_blank_values=True) if _PLAIN_TEXT.fullmatch(raw) else []
    query: dict[str, Any] = dict(pairs)
    if "limit" in query:
        query["limit"] = _LIMITS.get(query["limit"])
    is_known = query.keys() <= parameters.keys() & {"limit", "cursor", "viewer"}
    return query if pairs and len(query) == len(pairs) and is_known and all(query.values()) else None

"""The OpenAPI document: Litestar's paths and parameters, with our own schemas, errors, access and examples."""

from collections.abc import Iterator
from typing import Any, NamedTuple, get_args, get_origin

import msgspec
from litestar import Litestar, Response
from litestar.di import Provide
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.routes import HTTPRoute

from feedloom import __version__
from feedloom.api.access.gate import Access, access_of
from feedloom.api.openapi import examples
from feedloom.api.openapi.errors import errors_of
from feedloom.api.openapi.schemas import Node, Schemas
from feedloom.api.problems import MEDIA_TYPE
from feedloom.api.routes.listing import API_ROUTES
from feedloom_client.views import FollowState, Problem

_GROUPS = ("Home", "Posts", "Reactions", "Relations", "Users", "Tags", "Groups", "Lists", "Notifications", "Site")
_INTRODUCTION = (
    "Each route has an example, which you can paste into a shell or send with **Try it out**. "
    "Those that name a post use `key:first-light`, so first run the example of **Create a post**. "
    "If the server has keys, put one in `$KEY`, or enter it under **Authorize**.\n\n"
    "Every error is a problem document, whose `detail` names the field and the cause."
)
_STREAM = (
    "Server-sent events, each with a poll token as its id. `post` and `edit` carry a Post, and `delete` its `id`. "
    "On request, `notifications` has `unread`, and no id. "
    "`reset` says that the poll token is too old, and `expired` that the JWT is no longer valid. Both end the stream"
)
_JSON, _LINES = "application/json", "application/x-ndjson"
_OWN_ANSWERS: dict[str, tuple[str, str, str, type]] = {
    "stream": ("200", _STREAM, "text/event-stream", str),
    "export_user": ("200", "Events, one a line", _LINES, str),
    "metrics": ("200", "Metrics, in the text format of Prometheus", "text/plain", str),
    "follow": ("202", "The target is private, and must approve", _JSON, FollowState),
}
"""Of the routes that build their own: the status, its description, the media type and the body's type."""


class _Route(NamedTuple):
    method: str
    path: str
    operation: Node
    handler: HTTPRouteHandler

    @property
    def name(self) -> str:
        return str(self.operation["operationId"])

    @property
    def answer(self) -> Any:
        if self.name in _OWN_ANSWERS:
            return _OWN_ANSWERS[self.name][-1]
        returned = self.handler.parsed_fn_signature.return_type.annotation
        return get_args(returned)[0] if get_origin(returned) is Response else returned


def build_document() -> Node:
    """From an app that is never served: with this config, Litestar adds pages that load scripts from elsewhere."""
    config = OpenAPIConfig("Feedloom", __version__, operation_id_creator=lambda handler, *_: handler.handler_name)
    unused = {"services": Provide(lambda: None, sync_to_thread=False)}
    app = Litestar(API_ROUTES, dependencies=unused, openapi_config=config, logging_config=None)
    document: Node = app.openapi_schema.to_schema()
    routes = list(_routes_in(app, document))
    kinds = {kind for route in routes for kind in (route.answer, route.handler.opt.get("body"))}
    schemas = Schemas({Problem, *kinds} - {None})
    bearer = {"type": "http", "scheme": "bearer", "description": "A server key, a monitoring key or a user's JWT"}
    document["info"]["description"] = _INTRODUCTION
    document["tags"] = [{"name": name} for name in _GROUPS]
    document["components"] = {"schemas": schemas.components, "securitySchemes": {"bearer": bearer}}
    for route in routes:
        _describe_request(route, schemas)
        _describe_answers(route, schemas)
    return document


def _routes_in(app: Litestar, document: Node) -> Iterator[_Route]:
    for route in app.routes:
        for method, (handler, _) in route.route_handler_map.items() if isinstance(route, HTTPRoute) else ():
            if operation := document["paths"].get(route.path_format, {}).get(method.lower()):
                yield _Route(method.lower(), route.path_format, operation, handler)


def _describe_request(route: _Route, schemas: Schemas) -> None:
    operation, access = route.operation, access_of(route.handler)
    operation["tags"] = [route.handler.fn.__module__.rpartition(".")[2].title()]
    operation["security"] = {Access.ANYONE: [], Access.PUBLIC_POST: [{}, {"bearer": []}]}.get(access, [{"bearer": []}])
    parameters = operation.get("parameters", [])
    for parameter in parameters:
        # A parameter is absent, never null.
        parameter["schema"] = parameter["schema"].get("oneOf", [parameter["schema"]])[0]
        if parameter["required"] or (route.name, parameter["name"]) == ("get_profiles", "id"):
            parameter["example"] = examples.parameter(route.name, parameter["name"])
    if route.name == "get_post":
        parameters.append(_parameter("If-None-Match", "header", "The `ETag` of your copy"))
    if route.name == "stream":
        parameters.append(_parameter("access_token", "query", "The credential, for `EventSource`"))
    if body := route.handler.opt.get("body"):
        content = {"schema": schemas.by_kind[body], "example": examples.BODIES[route.name]}
        operation["requestBody"] = {"content": {_LINES if body is str else _JSON: content}}
    command = examples.curl_command(route.method, route.path, operation)
    operation["description"] = f"Needs {access.value}.\n\n```sh\n{command}\n```"


def _describe_answers(route: _Route, schemas: Schemas) -> None:
    operation, usual = route.operation, str(route.handler.status_code)
    responses: Node = {"204": {"description": "Done"}} if usual == "204" else {}
    if route.answer not in (None, type(None)):
        status, description, media_type, kind = _OWN_ANSWERS.get(route.name, (usual, "Done", _JSON, route.answer))
        example = msgspec.to_builtins(examples.ANSWERS.get(route.name) or examples.ANSWERS[kind])
        content = {media_type: {"schema": schemas.by_kind[kind], "example": example}}
        responses[status] = {"description": description, "content": content}
    if route.name == "get_post":
        responses["304"] = {"description": "With no viewer: the post still has that `ETag`"}
    inputs = {each["name"] for each in operation.get("parameters", ())}
    inputs |= {"body"} if "requestBody" in operation else set()
    for code, reason in errors_of(route.name, route.method, route.path, access_of(route.handler), inputs).items():
        responses[str(code)] = {"description": reason, "content": {MEDIA_TYPE: {"schema": schemas.by_kind[Problem]}}}
    operation["responses"] = responses


def _parameter(name: str, place: str, description: str) -> Node:
    return {"name": name, "in": place, "required": False, "description": description, "schema": {"type": "string"}}

"""The OpenAPI document: Litestar's own, plus the bodies, errors and access that we handle ourselves."""

from itertools import product
from typing import Any

import msgspec
from litestar import Litestar
from litestar.handlers import HTTPRouteHandler
from litestar.routes import HTTPRoute

from feedloom.api.access.gate import Access, access_of
from feedloom.api.openapi import examples
from feedloom.api.problems import MEDIA_TYPE
from feedloom.schemas.views import FollowState, MissingReply, Problem, Reply

Node = dict[str, Any]

_GROUPS = ("Home", "Posts", "Reactions", "Relations", "Users", "Tags", "Groups", "Lists", "Notifications", "Site")
_STREAM = (
    "Server-sent events, each with a poll token as its id. `post` and `edit` carry a Post, and `delete` its `id`. "
    "On request, `notifications` has `unread`, and no id. "
    "`reset` says that the poll token is too old, and `expired` that the JWT is no longer valid. Both end the stream"
)


def build_document(app: Litestar) -> Node:
    document: Node = app.openapi_schema.to_schema()
    document["tags"] = [{"name": name} for name in _GROUPS]
    document["components"]["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer", "description": "A server key, a monitoring key or a user's JWT"}
    }
    operations, returned = {}, {}
    for route in app.routes:
        for method, (handler, _) in route.route_handler_map.items() if isinstance(route, HTTPRoute) else ():
            if operation := document["paths"].get(route.path_format, {}).get(method.lower()):
                operations[operation["operationId"]] = operation
                returned[operation["operationId"]] = handler.parsed_fn_signature.return_type.annotation
                _complete(document, operation, handler)

    operations["get_post"]["parameters"].append(_parameter("If-None-Match", "header", "The `ETag` of your copy"))
    operations["get_post"]["responses"]["304"] = {"description": "With no viewer: the post still has that `ETag`"}
    operations["stream"]["parameters"].append(_parameter("access_token", "query", "The credential, for `EventSource`"))
    operations["stream"]["responses"]["200"] = {
        "description": _STREAM,
        "content": {"text/event-stream": {"schema": {"type": "string"}}},
    }
    operations["export_user"]["responses"]["200"] = {
        "description": "Events, one a line",
        "content": {"application/x-ndjson": {"schema": {"type": "string"}}},
    }
    operations["follow"]["responses"]["204"].pop("content")
    operations["follow"]["responses"]["202"] = {
        "description": "The target is private, and must approve",
        "content": {"application/json": {"schema": _schema_of(document, FollowState)}},
    }
    for name, operation in operations.items():
        _add_examples(name, operation, returned[name])

    _complete_posts(document)
    return document


def _complete_posts(document: Node) -> None:
    """msgspec has no union of untagged structs, so the views can declare only the reference."""

    def any_of(*names: str) -> list[Node]:
        return [{"$ref": f"#/components/schemas/{name}"} for name in names]

    schemas = document["components"]["schemas"]
    for view in (Reply, MissingReply):
        _schema_of(document, view)
    for name, field in product(("Post", "RankedPost", "Reply"), ("quote_of", "repost_of")):
        schemas[name]["properties"][field] = {"anyOf": [*any_of("Post", "PostReference"), {"type": "null"}]}
    schemas["Post"]["properties"]["hidden"] = {"type": "boolean", "description": "Only with `moderator=true`"}
    schemas["Thread"]["properties"]["ancestors"]["items"] = {"anyOf": any_of("Post", "PostReference")}
    schemas["Thread"]["properties"]["items"]["items"] = {"anyOf": any_of("Reply", "MissingReply")}


def _schema_of(document: Node, kind: type) -> Node:
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    document["components"]["schemas"] |= components | document["components"]["schemas"]
    return schema


def _complete(document: Node, operation: Node, handler: HTTPRouteHandler) -> None:
    access, module = access_of(handler), handler.fn.__module__.rpartition(".")[2]
    operation["tags"] = [module.title()]
    operation["description"] = f"Needs {access.value}."
    operation["security"] = {Access.ANYONE: [], Access.PUBLIC_POST: [{}, {"bearer": []}]}.get(access, [{"bearer": []}])
    operation["responses"].pop("400", None)
    operation["responses"]["default"] = {
        "description": "`detail` names the field and the cause",
        "content": {
            MEDIA_TYPE: {"schema": _schema_of(document, Problem), "example": msgspec.to_builtins(examples.PROBLEM)}
        },
    }
    if body := handler.opt.get("body"):
        media_type = "application/x-ndjson" if body is str else "application/json"
        operation["requestBody"] = {"content": {media_type: {"schema": _schema_of(document, body)}}}


def _add_examples(name: str, operation: Node, returned: object) -> None:
    for parameter in operation.get("parameters", ()):
        if parameter["required"]:
            parameter["example"] = examples.PARAMETERS[parameter["name"]]
    for content in operation.get("requestBody", {}).get("content", {}).values():
        content["example"] = examples.BODIES[name]
    for status, response in operation["responses"].items():
        for content in response.get("content", {}).values() if status != "default" else ():
            content["example"] = msgspec.to_builtins(examples.ANSWERS.get(name) or examples.ANSWERS[returned])


def _parameter(name: str, place: str, description: str) -> Node:
    return {"name": name, "in": place, "required": False, "description": description, "schema": {"type": "string"}}

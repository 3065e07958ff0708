"""The OpenAPI document: Litestar's own, plus the bodies and errors that we handle ourselves."""

from itertools import product
from typing import Any

import msgspec
from litestar import Litestar
from litestar.routes import HTTPRoute

from feedloom.api.problems import MEDIA_TYPE
from feedloom.schemas.views import Problem


def build_document(app: Litestar) -> dict[str, Any]:
    document: dict[str, Any] = app.openapi_schema.to_schema()

    def schema_of(kind: type) -> dict[str, Any]:
        (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        document["components"]["schemas"] |= components
        return schema

    problem = {
        "description": "`detail` names the field and the cause",
        "content": {MEDIA_TYPE: {"schema": schema_of(Problem)}},
    }
    for route in app.routes:
        if not isinstance(route, HTTPRoute):
            continue
        for method, (handler, _) in route.route_handler_map.items():
            if operation := document["paths"].get(route.path_format, {}).get(method.lower()):
                operation["responses"].pop("400", None)
                operation["responses"]["default"] = problem
                if body := handler.opt.get("body"):
                    media_type = "application/x-ndjson" if body is str else "application/json"
                    operation["requestBody"] = {"content": {media_type: {"schema": schema_of(body)}}}

    get_post = document["paths"]["/v1/posts/{id}"]["get"]
    get_post["parameters"].append({"name": "If-None-Match", "in": "header", "schema": {"type": "string"}})
    get_post["responses"]["304"] = {"description": "With no viewer: the post still has that `ETag`"}

    # msgspec has no union of untagged structs, so the views can declare only the reference.
    linked = [{"$ref": f"#/components/schemas/{name}"} for name in ("Post", "PostReference")]
    for view, field in product(("Post", "RankedPost"), ("quote_of", "repost_of")):
        document["components"]["schemas"][view]["properties"][field] = {"anyOf": [*linked, {"type": "null"}]}
    return document

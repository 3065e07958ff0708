"""The JSON Schemas of bodies and answers, in a form from which generators make exact types."""

import re
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from feedloom_client import views

Node = dict[str, Any]

_PLACE = "#/components/schemas/"
_GENERIC = re.compile(r"Page_(\w+)_")


class Schemas:
    def __init__(self, kinds: set[Any]) -> None:
        listed = sorted({*kinds, views.Reply, views.MissingReply}, key=str)
        made = msgspec.json.schema_components(listed, ref_template=_PLACE + "{name}")
        references, components = msgspec.json.decode(_GENERIC.sub(r"\1Page", msgspec.json.encode(made).decode()))
        self.by_kind: dict[Any, Node] = dict(zip(listed, references, strict=True))
        self.components: dict[str, Node] = dict(sorted(components.items()))
        for name, schema in self.components.items():
            schema["title"] = name
            if extra := schema["properties"].get("extra"):
                extra["additionalProperties"] = True  # or generators take it for an empty object
            if isinstance(view := getattr(views, name, None), type) and issubclass(view, Struct):
                _require_what_is_always_sent(schema, view)
        self._complete_posts()

    def _complete_posts(self) -> None:
        """msgspec has no union of untagged structs, so the views can declare only the reference."""
        link = {"anyOf": [*_references("Post", "PostReference"), {"type": "null"}]}
        for name in ("Post", "RankedPost", "Reply"):
            self.components[name]["properties"] |= {"quote_of": link, "repost_of": link}
        hidden = {"type": "boolean", "description": "Only with `moderator=true`"}
        self.components["Post"]["properties"]["hidden"] = hidden
        thread = self.components["Thread"]["properties"]
        thread["ancestors"]["items"] = {"anyOf": _references("Post", "PostReference")}
        thread["items"]["items"] = {"anyOf": _references("Reply", "MissingReply")}


def _references(*names: str) -> list[Node]:
    return [{"$ref": _PLACE + name} for name in names]


def _require_what_is_always_sent(schema: Node, view: type[Struct]) -> None:
    """A default only spares the server's code an argument."""
    for field in msgspec.structs.fields(view):
        schema["properties"][field.name].pop("default", None)
        if not (field.required or field.default is UNSET or view.__struct_config__.omit_defaults):
            schema["required"].append(field.name)

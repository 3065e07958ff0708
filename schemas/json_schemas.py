"""The JSON Schema of each topic. `make schemas` writes them to `schemas/json/`."""

import json
import operator
from functools import reduce
from typing import Any, get_args

import msgspec

from feedloom.schemas.events import LINK_FIELDS, AnyEvent
from feedloom_client.names import MAX_POST_ID, USER_ID_CHARACTERS

_USER_ID = [
    {
        "type": "string",
        "maxLength": USER_ID_CHARACTERS,
        "minLength": 1,
        "not": {"pattern": r"[/\x00-\x1f\x7f-\x9f]|^\s|\s$|^\.\.?$"},
    },
    {"type": "integer"},
]
_POST_ID = [
    {"type": "string", "pattern": "^[0-9]{1,19}$"},
    {"type": "integer", "minimum": 1, "maximum": MAX_POST_ID},
]
_IDS = dict.fromkeys(("author", "user", "target", "key", "group", "list", "actor"), _USER_ID) | dict.fromkeys(
    ("id", "post", *LINK_FIELDS), _POST_ID
)


def schema_files() -> dict[str, str]:
    """By file name."""
    kinds = get_args(AnyEvent)
    return {
        f"{topic}.json": json.dumps(_schema([kind for kind in kinds if kind.topic is topic]), indent=2) + "\n"
        for topic in {kind.topic for kind in kinds}
    }


def _schema(kinds: list[Any]) -> dict[str, Any]:
    schema = msgspec.json.schema(reduce(operator.or_, kinds))
    schema.pop("discriminator", None)  # OpenAPI's word, which strict validators refuse
    for event in schema["$defs"].values():
        for name, field in event["properties"].items():
            if name in _IDS:  # the event types check these in code
                field["anyOf"] = _IDS[name] + ([] if name in event["required"] else [{"type": "null"}])
            if name == "mentions":
                field["items"] = {"anyOf": _USER_ID}
    title = f"A record of Feedloom's {kinds[0].topic} topic"
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title, **schema}

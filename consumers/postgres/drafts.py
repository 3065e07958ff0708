"""Reads an event that was given to `publish`. It may lack `v`, `at` and a new post's id, and name posts by key."""

from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from feedloom.schemas.events import POST_ID_FIELDS, Event, PostCreated
from feedloom.schemas.fields import REQUEST_BYTES, decode_json
from feedloom.schemas.ids import is_serial
from feedloom.schemas.times import to_micros
from feedloom.streams.admission import admit
from feedloom.streams.postgres.staging import StagedEvent
from feedloom_client.errors import InvalidInput, InvalidValue
from feedloom_client.names import KEY_PREFIX, parse_user_id

_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_NULL = msgspec.Raw(b"null")
_STAND_IN = "1"
_MAY_BE_NULL = ("text", "tags", "extra", "mentions")


class Draft(NamedTuple):
    event: Event
    """With stand-ins for the ids that are not yet known."""
    keys: dict[str, str]
    """By field, the key of the post that it names."""
    needs_id: bool


def read_draft(staged: StagedEvent) -> Draft:
    """Raises `InvalidInput`."""
    fields = _dated_fields(staged)
    keys = {
        field: parse_user_id(name.removeprefix(KEY_PREFIX), field)
        for field in POST_ID_FIELDS
        if (name := _text(fields.get(field))).startswith(KEY_PREFIX)
    }
    is_create, lacks_key = _text(fields.get("type")) == "post.created", fields.get("key", _NULL) == _NULL
    if is_create and "id" in keys and (lacks_key or _text(fields["key"]) == keys["id"]):
        fields["key"], fields["id"] = keys.pop("id"), _NULL
    if needs_id := is_create and fields.get("id", _NULL) == _NULL:
        if fields.get("key", _NULL) == _NULL:
            raise InvalidValue("key: a post needs a key, such as its id in your own table, or else a Feedloom id")
        fields["id"] = _STAND_IN
    if is_create:  # as from an empty column. A null visibility stays an error, since it may not mean public
        fields = {field: value for field, value in fields.items() if not (field in _MAY_BE_NULL and value == _NULL)}
    event = _admit(fields | dict.fromkeys(keys, _STAND_IN), to_micros(staged.published))
    if isinstance(event, PostCreated) and event.key in keys.values():
        raise InvalidValue(f"{min(field for field in keys if keys[field] == event.key)}: a post cannot name itself")
    keys = {field: key for field, key in keys.items() if hasattr(event, field)}
    for field in POST_ID_FIELDS:
        is_given = field not in keys and not (needs_id and field == "id")
        if is_given and (post_id := getattr(event, field, None)) and is_serial(int(post_id)):
            advice = "as `key`" if isinstance(event, PostCreated) and field == "id" else f"as {KEY_PREFIX}{post_id}"
            raise InvalidValue(f"{field}: {post_id} is no Feedloom id. Give your own id {advice}")
    return Draft(event, keys, needs_id)


def dated_json(staged: StagedEvent) -> bytes | None:
    """For a dead letter: when that is retried, it must not pass for newer than it is."""
    with suppress(InvalidInput):
        return msgspec.json.encode(_dated_fields(staged))
    return staged.json


def _admit(fields: dict[str, Any], published_micros: int) -> Event:
    try:
        return admit(msgspec.json.encode(fields), published_micros)
    except InvalidValue as error:
        if str(error).endswith("`id`") or "a post id is" in str(error):
            raise InvalidValue(f"{error}. Name a post by your own id as {KEY_PREFIX}ID") from None
        raise


def _dated_fields(staged: StagedEvent) -> dict[str, Any]:
    if staged.json is None:
        raise InvalidValue("the event is null")
    if len(staged.json) > REQUEST_BYTES:
        raise InvalidValue(f"the event is over the limit of {REQUEST_BYTES} bytes")
    fields = decode_json(_FIELDS, staged.json)
    defaults = {"v": 1, "at": staged.published}
    return {**fields, **{field: value for field, value in defaults.items() if fields.get(field, _NULL) == _NULL}}


def _text(raw: msgspec.Raw | None) -> str:
    """Empty unless it is a string."""
    with suppress(msgspec.MsgspecError, UnicodeDecodeError):
        return msgspec.json.decode(raw or _NULL, type=str)
    return ""

"""Which records are events that this release applies. The API and the workers judge alike."""

import io

from feedloom.schemas.errors import InvalidInput, InvalidValue, Malformed
from feedloom.schemas.events import (
    Event,
    FollowAdded,
    FollowRemoved,
    PostCreated,
    PostDeleted,
    PostEdited,
    UserActive,
    decode_event,
)
from feedloom.schemas.fields import REQUEST_BYTES
from feedloom.streams.log import Message, message_for

_APPLIED_TYPES = (PostCreated, PostEdited, PostDeleted, FollowAdded, FollowRemoved, UserActive)
_UNAPPLIED_FIELDS = ("reply_to", "quote_of", "repost_of", "key")


def admit(raw: bytes | None, received_micros: int) -> Event:
    if not raw:
        raise Malformed("the record has no value")
    if len(raw) > REQUEST_BYTES:
        raise InvalidValue(f"the event has {len(raw)} bytes, over the limit of {REQUEST_BYTES}")
    event = decode_event(raw, received_micros)
    refuse_unsupported(event)
    return event


def refuse_unsupported(event: Event) -> None:
    """Refusing beats ignoring: a block that was accepted and not applied would show what it should hide."""
    if not isinstance(event, _APPLIED_TYPES):
        raise InvalidValue(f"type: this release does not support {event.type}")
    if isinstance(event, PostCreated):
        for field in _UNAPPLIED_FIELDS:
            if getattr(event, field) is not None:
                raise InvalidValue(f"{field}: this release does not support it")


def admit_lines(body: bytes, received_micros: int) -> list[Message]:
    """One event a line. The first bad line refuses them all."""
    messages = []
    for number, line in enumerate(io.BytesIO(body), 1):
        if not line.isspace():
            try:
                messages.append(message_for(admit(line, received_micros)))
            except InvalidInput as error:
                raise Malformed(f"line {number}: {error}") from None
    return messages

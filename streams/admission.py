"""Which records are events. The API and the workers judge alike."""

import io

from feedloom.schemas.errors import InvalidInput, InvalidValue, Malformed
from feedloom.schemas.events import Event, decode_event
from feedloom.schemas.fields import REQUEST_BYTES
from feedloom.streams.log import Message, message_for


def admit(raw: bytes | None, received_micros: int) -> Event:
    if not raw:
        raise Malformed("the record has no value")
    if len(raw) > REQUEST_BYTES:
        raise InvalidValue(f"the event has {len(raw)} bytes, over the limit of {REQUEST_BYTES}")
    return decode_event(raw, received_micros)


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

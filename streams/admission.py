"""Which records are events. The API and the workers judge alike."""

import io
from collections.abc import Iterator
from datetime import UTC, datetime

from feedloom.schemas.events import FIELDS_BY_TYPE, Event, decode_event, fields_of_type_in
from feedloom.schemas.fields import REQUEST_BYTES, refuse_misspelt_fields
from feedloom.schemas.times import to_micros
from feedloom.streams.log import Message, Record, message_for
from feedloom_client.errors import InvalidInput, InvalidValue, Malformed

DATES_CHECKED = (("dates", b"checked"),)
"""The headers of a record that the API has acknowledged. No broker's clock may make a dead letter of it."""

END_OF_TIME = to_micros(datetime.max.replace(tzinfo=UTC))


def checked_message(event: Event) -> Message:
    return message_for(event)._replace(headers=DATES_CHECKED)


def judged_at(record: Record) -> int:
    """The time that the record's dates must not be far ahead of."""
    return END_OF_TIME if DATES_CHECKED[0] in record.headers else record.appended_micros


def admit(raw: bytes | None, received_micros: int) -> Event:
    try:
        event = admit_despite_misspelling(raw, received_micros)
    except InvalidValue:
        if raw and len(raw) <= REQUEST_BYTES:  # a misspelling may be why a field is missing
            refuse_misspelt_fields(raw, fields_of_type_in(raw))
        raise
    refuse_misspelt_fields(raw or b"", FIELDS_BY_TYPE[event.type])
    return event


def admit_despite_misspelling(raw: bytes | None, received_micros: int) -> Event:
    if not raw:
        raise Malformed("the record has no value")
    if len(raw) > REQUEST_BYTES:
        raise InvalidValue(f"the event has {len(raw)} bytes, over the limit of {REQUEST_BYTES}")
    return decode_event(raw, received_micros)


def admit_lines(body: bytes, received_micros: int) -> Iterator[Event]:
    """One event a line."""
    for number, line in enumerate(io.BytesIO(body), 1):
        if not line.isspace():
            try:
                yield admit(line, received_micros)
            except InvalidInput as error:
                raise Malformed(f"line {number}: {error}") from None

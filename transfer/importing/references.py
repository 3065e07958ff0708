"""How a file names posts. An application's own id must never pass for one of Feedloom's."""

from datetime import datetime
from typing import NamedTuple

from feedloom.schemas.events import MAX_AHEAD_MICROS
from feedloom.schemas.ids import EPOCH_MS, NODE_BITS, SEQUENCE_BITS, created_micros, is_serial
from feedloom.schemas.times import DAY, SECOND, from_micros, system_clock, to_micros
from feedloom.transfer.tabular.options import IdOptions
from feedloom_client.errors import InvalidInput, InvalidValue
from feedloom_client.names import KEY_PREFIX, parse_post_id, parse_user_id

_ADVICE = "If these are your application's ids, pass --ids-as-keys, --id-map FILE or, for snowflakes, --id-epoch"
_AGREEING_MICROS = 60 * SECOND  # spreadsheets drop the seconds
_DOUBTFUL_MICROS = 3_652 * DAY  # other snowflakes' epochs are from 2010 on, so theirs all seem ten years old


class Reference(NamedTuple):
    """The first of these that leads to a post names it."""

    key: str | None = None
    own: str | None = None
    """The application's id."""
    post_id: int | None = None
    doubtful: bool = False
    """The id may be a snowflake of another epoch, unless something vouches for it."""


def read_reference(cell: str, field: str, options: IdOptions) -> Reference:
    if cell.startswith(KEY_PREFIX):
        return Reference(key=parse_user_id(cell.removeprefix(KEY_PREFIX), field))
    if options.foreign:
        own = parse_user_id(cell, field)
        converted = None if options.epoch_ms is None else _converted(own, field, options.epoch_ms)
        return Reference(own if options.as_keys else None, own, converted)
    try:
        post_id = parse_post_id(cell, field)
    except InvalidInput as error:
        raise InvalidValue(f"{error}. {_ADVICE}") from None
    age_micros = system_clock() - created_micros(post_id)
    if is_serial(post_id) or age_micros < -MAX_AHEAD_MICROS:
        raise misread(post_id, field)
    return Reference(post_id=post_id, doubtful=age_micros > _DOUBTFUL_MICROS)


def check_date(reference: Reference, created_at: datetime | None) -> None:
    if reference.post_id is None:
        return
    if created_at is None:
        if reference.doubtful:
            raise misread(reference.post_id, "id", ", and no created_at confirms that (--id-epoch 2000-01-01 does)")
    elif abs(created_micros(reference.post_id) - to_micros(created_at)) > _AGREEING_MICROS:
        disagreement = f", but created_at is {_dated(to_micros(created_at))}"
        if reference.own:
            raise InvalidValue(
                f"id: by --id-epoch it dates from {_dated(created_micros(reference.post_id))}{disagreement}"
            )
        raise misread(reference.post_id, "id", disagreement)


def misread(post_id: int, field: str, detail: str = "") -> InvalidValue:
    return InvalidValue(
        f"{field}: as a Feedloom id, {post_id} dates from {_dated(created_micros(post_id))}{detail}. {_ADVICE}"
    )


def _converted(cell: str, field: str, epoch_ms: int) -> int:
    """The same instant, node and sequence, counted from Feedloom's epoch."""
    foreign = parse_post_id(cell, field)
    post_id = foreign + ((epoch_ms - EPOCH_MS) << (NODE_BITS + SEQUENCE_BITS))
    if foreign >> (NODE_BITS + SEQUENCE_BITS) < 1_000:
        raise InvalidValue(f"{field}: {foreign} is a serial number, not a snowflake. Leave out --id-epoch")
    if post_id <= 0 or created_micros(post_id) > system_clock() + MAX_AHEAD_MICROS:
        raise InvalidValue(
            f"{field}: by --id-epoch it dates from {_dated(created_micros(post_id))}. Is the epoch right?"
        )
    return post_id


def _dated(micros: int) -> str:
    return from_micros(micros).isoformat(timespec="seconds")

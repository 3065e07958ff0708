"""Ids, booleans, lists and times as databases and spreadsheets write them. Nothing ambiguous is guessed."""

import ast
import csv
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import StrEnum

import msgspec
from dateutil import parser

from feedloom.schemas.fields import decode_json
from feedloom.schemas.times import from_micros
from feedloom_client.errors import InvalidInput, InvalidValue
from feedloom_client.views import Extra

SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|NAME\?|(NULL|NUM|REF|VALUE|SPILL|ERROR)!)")

_OBJECT = msgspec.json.Decoder(Extra)
_BOOLEANS = dict.fromkeys(("1", "1.0", "b'1'", "t", "true", "y", "yes", "on"), True)
_BOOLEANS |= dict.fromkeys(("0", "0.0", "b'0'", "f", "false", "n", "no", "off"), False)
_ROUNDED_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?[Ee]\+[0-9]+|[0-9]\.[0-9]+[Ee][0-9]+")
_FLOATED_INTEGER = re.compile(r"[0-9]+\.0")
_ZONE_BEFORE_OFFSET = re.compile(r"(GMT|UTC) ?(?=[+-][0-9])", re.IGNORECASE)
_NUMBER = re.compile(r"([0-9]+)(\.[0-9]*)?")
_NUMERIC_DATE = re.compile(r"([0-9]{1,2})[./-][0-9]{1,2}[./-]([0-9]{2,4})")
_MICROS_PER_UNIT = {9: 10**6, 10: 10**6, 12: 10**3, 13: 10**3, 15: 1, 16: 1}  # by the digits of a Unix time
_LONGEST_TIME = 64
_EARLIEST_ZONE = timezone(timedelta(hours=14))
_UNLIKE_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


def read_id(cell: str | None, column: str) -> str:
    if cell is None:
        raise InvalidValue(f"{column}: is empty")
    if cell.isalnum():
        return cell
    if SPREADSHEET_ERROR.fullmatch(cell):
        raise InvalidValue(f"{column}: {cell} is a spreadsheet's error, not an id")
    if _ROUNDED_NUMBER.fullmatch(cell):
        raise InvalidValue(f"{column}: a spreadsheet has rounded this id to {cell:.40}. Export the column as text")
    if _FLOATED_INTEGER.fullmatch(cell):
        raise InvalidValue(f"{column}: {cell:.40} is a whole number saved as a decimal. Export the column as text")
    return cell


def read_boolean(cell: str, column: str) -> bool:
    if (value := _BOOLEANS.get(cell.casefold())) is None:
        raise InvalidValue(f"{column}: expected true or false, not {cell[:40]!a}. Map it with --values")
    return value


def is_code(cell: str) -> bool:
    """A number or a boolean, which in the place of a word could stand for any."""
    return cell in _BOOLEANS or bool(_NUMBER.fullmatch(cell.lstrip("+-")))


def read_flag(cell: str, column: str, *, by_now: bool = False) -> bool:
    """A boolean, or the time at which something happened. Which time hardly matters, unless it stands for never.

    With `by_now`, a time that is still to come is false.
    """
    if (value := _BOOLEANS.get(cell.casefold())) is not None:
        return value
    try:
        moment = TimeReader(_EARLIEST_ZONE, DateOrder.DAY_FIRST).read(cell, column)
    except InvalidValue:
        moment = TimeReader(_EARLIEST_ZONE, DateOrder.MONTH_FIRST).read(cell, column)
    if moment and not 1970 < moment.year <= datetime.now(UTC).year + 1:
        raise InvalidValue(f"{column}: {cell[:_LONGEST_TIME]!a} may stand for never. Map it to false with --values")
    return moment is not None and not (by_now and moment > datetime.now(UTC))


def read_labels(cell: str, column: str) -> list[str]:
    """A JSON or Python list, a PostgreSQL array, or words between commas, semicolons or bars."""
    cell = cell.strip()
    try:
        if cell.startswith("["):
            items = msgspec.json.decode(cell) if not cell.startswith("['") else ast.literal_eval(cell)
            return [str(item) for item in msgspec.convert(items, list[str | int | None]) if item is not None]
        if cell.startswith("{") and cell.endswith("}"):
            items = next(
                csv.reader([cell[1:-1]], escapechar="\\", doublequote=False, skipinitialspace=True, strict=True)
            )
            if cell.startswith("{{") or re.match(r'\{\s*"[^"]*"\s*:', cell):
                raise ValueError
            return [item for item in items if item != "NULL" or '"NULL"' in cell]
    except (ValueError, SyntaxError, RecursionError, MemoryError, csv.Error, msgspec.MsgspecError):
        raise InvalidValue(f"{column}: {cell[:40]!a} is not a list of words") from None
    separator = next((each for each in ",;|" if each in cell), ",")
    return [label for part in cell.split(separator) if (label := part.strip())]


def read_object(cell: str, column: str) -> Extra:
    try:
        return decode_json(_OBJECT, cell.encode())
    except InvalidInput as error:
        raise InvalidValue(f"{column}: {error}") from None


@dataclass(frozen=True)
class TimeReader:
    zone: tzinfo | None = None
    date_order: DateOrder | None = None

    def read(self, cell: str, column: str) -> datetime | None:
        if cell == "0" or cell.startswith("0000-00-00"):  # MySQL's ways to say never
            return None
        try:
            moment = self._parse(cell)
            if moment.tzinfo is None and self.zone is None:
                raise ValueError("has no time zone. Pass one, such as --timezone UTC")
            return moment.replace(tzinfo=moment.tzinfo or self.zone).astimezone(UTC)
        except (ValueError, OverflowError) as error:
            raise InvalidValue(f"{column}: {cell[:_LONGEST_TIME]!a} {error}") from None

    def _parse(self, cell: str) -> datetime:
        if len(cell) > _LONGEST_TIME:
            raise ValueError("is too long for a time")
        if number := _NUMBER.fullmatch(cell):
            if unit := _MICROS_PER_UNIT.get(len(number[1])):
                return from_micros(round(float(cell) * unit))
            if len(cell) != len("20240131") or number[2]:
                raise ValueError("is a number, but not a Unix time. Export the column as dates")
        with suppress(ValueError):
            return datetime.fromisoformat(cell)
        if re.match("[0-9]{4}", cell):
            orders = [False]  # nobody writes year, day, month
        else:
            orders = [self.date_order is DateOrder.DAY_FIRST] if self.date_order else [False, True]
        first, *others = (_parse_spelling(cell, day_first) for day_first in orders)
        if any(other != first for other in others):
            raise ValueError("could have the day or the month first. Pass --date-order dmy or mdy")
        if numeric := _NUMERIC_DATE.match(cell):  # dateutil takes the order as a hint, and the year from anywhere
            leading = first.month if self.date_order is DateOrder.MONTH_FIRST else first.day
            if self.date_order and leading != int(numeric[1]):
                raise ValueError(f"does not fit --date-order {self.date_order}")
            if not self.date_order and len(numeric[2]) == 2:
                raise ValueError("could have the year first or last. If last, pass --date-order dmy or mdy")
        return first


def _parse_spelling(cell: str, day_first: bool) -> datetime:
    cell = _ZONE_BEFORE_OFFSET.sub("", cell)  # dateutil reads GMT+2 as POSIX does, two hours west
    with warnings.catch_warnings(action="error"):  # an unknown zone name is otherwise dropped
        try:
            one, other = (parser.parse(cell, default=default, dayfirst=day_first) for default in _UNLIKE_DEFAULTS)
        except (ValueError, ArithmeticError, Warning):
            raise ValueError("is not a time that can be read. Write it like 2024-01-31T09:00:00Z") from None
    if one != other:
        raise ValueError("lacks the year, the month or the day")
    return one

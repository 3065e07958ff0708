"""Ids, booleans and times as databases and spreadsheets write them. Nothing ambiguous is guessed."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from enum import StrEnum

from dateutil import parser

from feedloom.schemas.errors import InvalidValue
from feedloom.schemas.times import NO_TIME, from_micros
from feedloom.streams.imports.source import check_decoded

_NULLS = frozenset({"", "NULL", "\\N"})
_BOOLEANS = dict.fromkeys(("1", "t", "true", "y", "yes"), True) | dict.fromkeys(("0", "f", "false", "n", "no"), False)
_ROUNDED_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?[Ee]\+[0-9]+")
_FLOATED_INTEGER = re.compile(r"[0-9]+\.0")
_ZONE_BEFORE_OFFSET = re.compile(r"(GMT|UTC) ?(?=[+-][0-9])", re.IGNORECASE)
_NUMBER = re.compile(r"([0-9]+)(\.[0-9]*)?")
_MICROS_PER_UNIT = {9: 10**6, 10: 10**6, 12: 10**3, 13: 10**3, 15: 1, 16: 1}  # by the digits of a Unix time
_LONGEST_TIME = 64
_UNLIKE_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


def read_id(cell: str, column: str) -> str:
    if cell in _NULLS:
        raise InvalidValue(f"{column}: is empty")
    if _ROUNDED_NUMBER.fullmatch(cell):
        raise InvalidValue(f"{column}: a spreadsheet has rounded this id to {cell:.40}. Export the column as text")
    if _FLOATED_INTEGER.fullmatch(cell):
        raise InvalidValue(f"{column}: {cell:.40} is a whole number saved as a decimal. Export the column as text")
    return cell if cell.isascii() else check_decoded(cell, column)


def read_boolean(cell: str, column: str, default: bool) -> bool:
    if cell.upper() in _NULLS:
        return default
    if (value := _BOOLEANS.get(cell.casefold())) is None:
        raise InvalidValue(f"{column}: expected true or false, not {cell[:40]!a}")
    return value


@dataclass(frozen=True)
class TimeReader:
    zone: tzinfo | None = None
    date_order: DateOrder | None = None

    def read(self, cell: str, column: str) -> datetime:
        if cell.upper() in _NULLS:
            return NO_TIME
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
        return first


def _parse_spelling(cell: str, day_first: bool) -> datetime:
    cell = _ZONE_BEFORE_OFFSET.sub("", cell)  # dateutil reads GMT+2 as POSIX does, two hours west
    with warnings.catch_warnings(action="error"):  # an unknown zone name is otherwise dropped
        try:
            one, other = (parser.parse(cell, default=default, dayfirst=day_first) for default in _UNLIKE_DEFAULTS)
        except (ValueError, Warning):
            raise ValueError("is not a time that can be read. Write it like 2024-01-31T09:00:00Z") from None
    if one != other:
        raise ValueError("lacks the year, the month or the day")
    return one

"""The flags that say how to read a file or a time."""

import re
from datetime import UTC
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from feedloom.schemas.times import to_micros
from feedloom.transfer.tabular.cells import TimeReader
from feedloom_client.errors import InvalidInput

File = Annotated[Path, typer.Argument(help="It may be gzipped. - is standard input.", show_default=False)]
Timezone = Annotated[str | None, typer.Option(help="The zone of times that name none, such as UTC.")]
Encoding = Annotated[str, typer.Option(help="The file's text encoding.")]
NoHeader = Annotated[bool, typer.Option("--no-header", help="The first line of this list is already a row.")]
ColumnChoice = Annotated[
    list[str] | None,
    typer.Option(help="FIELD=NAME,... for the file's own names; or FIELD,... for a file with no header."),
]


def parse_zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(f"--timezone: {name!r} is not a zone. Use a name such as UTC or Europe/Paris") from None


def parse_micros(text: str | None, flag: str, times: TimeReader) -> int | None:
    if text is None:
        return None
    moment = times.read(text.strip(), flag)
    return to_micros(moment) if moment else 0


def parse_epoch_ms(text: str | None) -> int | None:
    micros = parse_micros(text, "--id-epoch", TimeReader(UTC))
    return None if micros is None else micros // 1000


def joined(repeated: list[str] | None) -> str:
    """A flag that is given several times adds to its list."""
    return ",".join(filter(None, repeated or ()))


def parse_constants(repeated: list[str] | None) -> dict[str, str]:
    """One to a flag, since a value may have commas."""
    constants = {}
    for part in repeated or ():
        field, _, value = (each.strip() for each in part.partition("="))
        if not value:
            raise InvalidInput(f"--set: expected FIELD=VALUE, not {part!a}")
        if re.search(r",\s*\w+=", value) and not value.startswith(("{", "[")):
            raise InvalidInput(f"--set: {part!a} seems to set several fields. Give --set once for each")
        constants[field] = value
    return constants


def parse_names(repeated: list[str] | None) -> tuple[str, ...]:
    return tuple(name for part in joined(repeated).split(",") if (name := part.strip()))


def parse_values(repeated: list[str] | None) -> dict[tuple[str, str], str]:
    values = {}
    for part in filter(None, joined(repeated).split(",")):
        cell, equals, meaning = part.rpartition("=")
        field, dot, code = cell.partition(".")
        if not (equals and dot):
            raise InvalidInput(f"--values: expected FIELD.CODE=WORD, not {part!a}")
        values[field.strip().casefold(), code.strip().casefold()] = meaning.strip()
    return values

"""The lines of a file, gzipped or not, or of standard input."""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from feedloom.schemas.fields import REQUEST_BYTES
from feedloom_client.errors import InvalidInput, Malformed

_GZIP_MAGIC = b"\x1f\x8b"

Lines = Iterator[tuple[int, str]]
"""Each with its number."""


def read_lines(file: BinaryIO, encoding: str) -> Iterator[str]:
    """Lines keep their ends. Bytes that the encoding lacks become lone surrogates, which `check_decoded` finds."""
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    unzipped = gzip.GzipFile(fileobj=buffered) if buffered.peek(2)[:2] == _GZIP_MAGIC else buffered
    try:
        text = io.TextIOWrapper(unzipped, encoding, errors="surrogateescape", newline="")
    except LookupError:
        raise InvalidInput(f"--encoding: {encoding!r} is not a known text encoding") from None
    number = 0
    try:
        for number, line in enumerate(iter(lambda: text.readline(REQUEST_BYTES + 1), ""), 1):
            if len(line) > REQUEST_BYTES:
                raise Malformed(f"line {number}: over the limit of {REQUEST_BYTES} characters. Nothing was loaded")
            if "\0" in line:
                raise Malformed(f"line {number}: not {encoding} text. If it is UTF-16, pass --encoding utf-16")
            yield line.removeprefix("\ufeff")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Malformed(f"the gzip file is cut or damaged after line {number} ({error}). Nothing was loaded") from None
    except UnicodeError as error:
        raise Malformed(f"after line {number}: not {encoding} text ({error}). Pass another --encoding") from None


def check_decoded(cell: str, column: str) -> str:
    try:
        cell.encode()
    except UnicodeEncodeError:
        raise Malformed(f"{column}: not in the expected encoding. Pass one, such as --encoding cp1252") from None
    return cell

"""Tells a CSV file with a header from an edge list, and yields the rows of either as named cells."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice

from feedloom.schemas.errors import Malformed
from feedloom.schemas.fields import REQUEST_BYTES

_SAMPLE_LINES = 50
_SEPARATORS = ",;\t| "
_PADDING = " \t\r\n\xa0"

Rows = Iterator[tuple[int, list[str] | Malformed]]
"""Each row that is not blank, with the number of its first line."""


@dataclass(frozen=True)
class Layout:
    rows: Rows
    columns: dict[str, int]
    width: int | None = None
    """None for an edge list, whose further columns are ignored."""
    ignored: list[str] = field(default_factory=list)


def find_layout(lines: Iterator[str], aliases: Mapping[str, str], pair: tuple[str, str], *, no_header: bool) -> Layout:
    """`aliases` maps a squeezed column name to its field. `pair` is the two fields that every row needs."""
    csv.field_size_limit(REQUEST_BYTES)
    numbered = enumerate(lines, 1)
    sample: list[tuple[int, str]] = []
    for number, line in islice((item for item in numbered if _has_content(item[1])), _SAMPLE_LINES):
        sample.append((number, line))
        for separator in () if no_header else _SEPARATORS:
            names = _split(line, separator)
            fields = [aliases.get(re.sub(r"[\W_]", "", name.casefold())) for name in names]
            if set(pair) <= set(fields):
                if repeated := [name for name, f in zip(names, fields, strict=True) if f and fields.count(f) > 1]:
                    raise Malformed(f"line {number}: the columns {repeated!a} mean the same. Keep one of them")
                return Layout(
                    _csv_rows(numbered, separator),
                    {name: index for index, name in enumerate(fields) if name},
                    len(names),
                    [name for name, known in zip(names, fields, strict=True) if name and not known],
                )
    separator = next((each for each in "\t,;|" if sample and all(each in line for _, line in sample[:5])), " ")
    if sample and not no_header:
        _refuse_unknown_header(sample, separator, pair)
    rows = ((number, _split_edge(line, separator)) for number, line in chain(sample, numbered) if _has_content(line))
    return Layout(rows, {name: index for index, name in enumerate(pair)})


def _refuse_unknown_header(sample: list[tuple[int, str]], separator: str, pair: tuple[str, str]) -> None:
    """A header or a title that was taken for an edge would invent a relation."""
    first, *others = (_split_edge(line, separator) for _, line in sample)
    if _numeric(first):
        return
    unlike_the_rest = others and (_numeric(others[-1]) or len(first) != len(others[-1]))
    if unlike_the_rest or any(mark in sample[-1][1] for mark in ",;|"):
        raise Malformed(
            f"line {sample[0][0]}: {sample[0][1].strip()[:60]!a} may be a header or a title, but no line names the "
            f"columns `{pair[0]}` and `{pair[1]}`. Name them so, start a title with #, or pass --no-header"
        )


def _csv_rows(numbered: Iterator[tuple[int, str]], separator: str) -> Rows:
    taken: list[int] = []
    ended = False

    def feed() -> Iterator[str]:
        nonlocal ended
        for number, line in numbered:
            if taken or not _is_comment(line, separator):
                taken.append(number)
                yield line
        ended = True

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
    while True:
        taken.clear()
        try:
            cells = [cell.strip(_PADDING) for cell in next(reader)]
            if ended:  # the reader's strict mode would catch this, but also refuse a space after a quote
                raise csv.Error("the file ends inside a cell")
        except StopIteration:
            return
        except csv.Error as error:
            yield taken[0], Malformed(f"{error}. Lines up to {taken[-1]} were skipped: is a quote left open?")
        else:
            if any(cells):
                yield taken[0], cells


def _split_edge(line: str, separator: str) -> list[str]:
    if separator in "\t ":
        separator = "\t" if "\t" in line.strip() else " "
    return _split(line, separator)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.strip()
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    return [cell.strip(_PADDING) for cell in cells]


def _has_content(line: str) -> bool:
    return bool(line.strip(_PADDING + ',;|"')) and not line.lstrip().startswith("#")


def _is_comment(line: str, separator: str) -> bool:
    """Below a header, `#ann,bob` is a row: an id may start with #."""
    return line.startswith("#") and (separator == " " or separator not in line)


def _numeric(cells: list[str]) -> bool:
    return len(cells) > 1 and cells[0].isdecimal() and cells[1].isdecimal()

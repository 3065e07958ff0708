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
    title_lines: list[int] = field(default_factory=list)


def find_layout(lines: Iterator[str], aliases: Mapping[str, str], pair: tuple[str, str], *, no_header: bool) -> Layout:
    """`aliases` maps a squeezed column name to its field. `pair` is the two fields that every row needs."""
    csv.field_size_limit(REQUEST_BYTES)
    numbered = enumerate(lines, 1)
    sample: list[tuple[int, str]] = []
    for number, line in islice((item for item in numbered if _has_content(item[1])), _SAMPLE_LINES):
        if not sample and re.match(r'\s*(\[\s*)?\{\s*"|\s*[\[{]\s*$', line):
            raise Malformed(f"line {number}: this is JSON. Expected an edge list, or CSV with a header")
        sample.append((number, line))
        for separator in () if no_header else _SEPARATORS:
            names = _split(line, separator)
            fields = [aliases.get(_squeezed(name)) for name in names]
            if set(pair) <= set(fields):
                if repeated := [name for name, f in zip(names, fields, strict=True) if f and fields.count(f) > 1]:
                    raise Malformed(f"line {number}: the columns {repeated!a} mean the same. Keep one of them")
                _refuse_rows_above(sample, separator, len(names))
                return Layout(
                    (row for row in _csv_rows(numbered, separator) if not _repeats(names, row[1])),
                    {name: index for index, name in enumerate(fields) if name},
                    len(names),
                    [name for name, known in zip(names, fields, strict=True) if name and not known],
                    [above for above, _ in sample[:-1]],
                )
    separator = next((each for each in "\t,;|" if 2 * sum(each in line for _, line in sample) > len(sample)), " ")
    if sample and not no_header:
        _refuse_unknown_header(sample, separator, aliases, pair)
    rows = ((number, _split_edge(line, separator)) for number, line in chain(sample, numbered) if _has_content(line))
    return Layout(rows, {name: index for index, name in enumerate(pair)})


def _refuse_unknown_header(
    sample: list[tuple[int, str]], separator: str, aliases: Mapping[str, str], pair: tuple[str, str]
) -> None:
    """A header or a title that was taken for an edge would invent a relation."""
    first, *others = (_split_edge(line, separator) for _, line in sample)
    if _numeric(first):
        return
    unlike_the_rest = others and (_numeric(others[-1]) or len(first) != len(others[-1]))
    names_a_column = any(_squeezed(cell) in aliases for cell in first[:2])
    if names_a_column or unlike_the_rest or any(mark in sample[-1][1] for mark in ",;|"):
        raise Malformed(
            f"line {sample[0][0]}: {sample[0][1].strip()[:60]!a} may be a header or a title, but no line names the "
            f"columns `{pair[0]}` and `{pair[1]}`. Name them so, start a title with #, or pass --no-header"
        )


def _refuse_rows_above(sample: list[tuple[int, str]], separator: str, width: int) -> None:
    """Rows that were taken for a title would be lost."""
    above = [_split(line, separator) for _, line in sample[:-1]]
    if len(above) > 1 and all(len(cells) == width and all(cells) for cells in above):
        raise Malformed(
            f"line {sample[-1][0]}: this reads as a header, but the lines above it look like rows. "
            "Move it to the top, start a title with #, or pass --no-header"
        )


def _repeats(header: list[str], cells: list[str] | Malformed) -> bool:
    """Files that were joined have their header several times."""
    return (
        isinstance(cells, list)
        and cells[0].casefold() == header[0].casefold()
        and _squeezed("".join(cells)) == _squeezed("".join(header))
    )


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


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

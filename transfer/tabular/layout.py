"""Finds a delimited file's separator and header, or tells that it is a plain list."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

from feedloom.schemas.fields import REQUEST_BYTES
from feedloom.transfer.tabular.columns import Columns, Sources, squeezed
from feedloom.transfer.tabular.graphs import COMMENT, HASH_COMMENT, SPACED_COMMENT
from feedloom.transfer.tabular.options import Escapes, FileOptions
from feedloom.transfer.tabular.source import Lines
from feedloom.transfer.tabular.stray_lines import lacking, refuse_header, refuse_labelled_edges, refuse_ragged
from feedloom_client.errors import Malformed

PADDING = " \t\r\n\xa0"

_SAMPLE_LINES = 50
_SEPARATORS = ",;\t|"
_ESCAPE = re.compile(r"\\([ntrbfvZN\\])")
_FOR_CSV_MODULE = {"N": ""} | {
    code: f"\\{meant}" for code, meant in zip("ntrbfvZ\\", "\n\t\r\b\f\v\x1a\\", strict=True)
}
_PSQL_FOOTER = re.compile(r"\([0-9]+ rows?\)\s*")
_RULE = re.compile(r"[-+|=: ]*(---|===)[-+|=: ]*\s*")
_TRAILING_COMMENT = re.compile(r"\s(#|%|//)\s.*", re.DOTALL)


class Cells(NamedTuple):
    line: int
    cells: list[str] | Malformed
    written: str
    """The row as it stands in the file."""


@dataclass(frozen=True)
class Layout:
    rows: Iterator[Cells]
    sources: Sources
    width: int
    separator: str
    is_table: bool = True
    """A plain list may have further columns."""
    names: list[str] = field(default_factory=list)
    """Those in the header, if there is one."""
    title_lines: list[int] = field(default_factory=list)


def find_layout(lines: Lines, columns: Columns, options: FileOptions) -> Layout:
    csv.field_size_limit(REQUEST_BYTES)
    if columns.positions:
        return _by_position(lines, columns.positions, columns, options)
    sample: list[tuple[int, str]] = []
    for number, line in islice((item for item in lines if has_content(item[1])), _SAMPLE_LINES):
        sample.append((number, line))
        if not options.no_header and (header := _header_in(line, columns)):
            return _under_header(lines, sample, *header, columns, options)
    if sample and not columns.shape.bare:
        raise _no_header(sample, columns)
    return _as_list(chain(sample, lines), columns, options)


def has_content(line: str) -> bool:
    if line[:1].isalnum():
        return True
    return bool(line.strip(PADDING + ',;|"')) and not HASH_COMMENT.match(line) and not _PSQL_FOOTER.fullmatch(line)


def _no_header(sample: list[tuple[int, str]], columns: Columns) -> Malformed:
    splits = ((number, _split(line, separator)) for number, line in sample for separator in _SEPARATORS)
    number, names = max(splits, key=lambda split: sum(map(columns.is_known, split[1])))
    if sum(map(columns.is_known, names)) > 1:
        return Malformed(f"line {number}: this may be the header, but {lacking(names, columns)}")
    return Malformed(
        f"line {sample[0][0]}: no line from here names the columns {columns.needed}. Map the file's own names "
        "with --columns FIELD=NAME,..., or list the fields of a file with no header with --columns FIELD,..."
    )


def _as_list(lines: Lines, columns: Columns, options: FileOptions) -> Layout:
    listed = (item for item in lines if has_content(item[1]) and not COMMENT.match(item[1]))
    sample, width = list(islice(listed, _SAMPLE_LINES)), len(columns.bare)
    separator = next((each for each in "\t,;|" if 2 * sum(each in line for _, line in sample) > len(sample)), " ")
    if sample:
        _refuse_unknown_header(sample, separator, columns, options)
    if len(columns.shape.bare) == 1 and separator == " ":
        separator = "\n"  # a lone id may have spaces
    rows = (Cells(number, _split_edge(line, separator), line) for number, line in chain(sample, listed))
    return Layout(rows, columns.at(columns.bare), width, separator, is_table=False)


def _by_position(lines: Lines, fields: list[str | None], columns: Columns, options: FileOptions) -> Layout:
    first = list(islice((item for item in lines if item[1].strip(PADDING)), 1))
    fitting = (each for each in "\t,;| " for _, line in first if len(_split(line, each)) == len(fields))
    separator = next(fitting, "\t" if first and "\t" in first[0][1] else ",")
    for number, line in first:
        refuse_header(number, _split(line, separator), [], columns, no_header=options.no_header)
    rows = _csv_rows(chain(first, lines), separator, columns, options)
    return Layout(rows, columns.at(fields), len(fields), separator)


def _header_in(line: str, columns: Columns) -> tuple[str, list[str]] | None:
    """Only an edge list is split at spaces, or a title with the word `user` in it would be a header."""
    for separator in _SEPARATORS + " " * (len(columns.bare) == 2):
        names = _split(line, separator)
        if columns.is_header(names):
            return separator, names
    return None


def _under_header(
    lines: Lines,
    sample: list[tuple[int, str]],
    separator: str,
    names: list[str],
    columns: Columns,
    options: FileOptions,
) -> Layout:
    while not names[-1]:
        names.pop()
    try:
        sources = columns.under(names)
    except Malformed as error:
        raise Malformed(f"line {sample[-1][0]}: {error}") from None
    _refuse_rows_above(sample, separator, len(names))
    return Layout(
        (row for row in _csv_rows(lines, separator, columns, options) if not _repeats(names, row.cells)),
        sources,
        len(names),
        separator,
        names=names,
        title_lines=[above for above, _ in sample[:-1]],
    )


def _refuse_unknown_header(
    sample: list[tuple[int, str]], separator: str, columns: Columns, options: FileOptions
) -> None:
    """A header or a title that was taken for an edge would invent a relation."""
    (number, line), width = sample[0], len(columns.bare)
    first, *others = rows = [_split_edge(text, separator) for _, text in sample]
    refuse_header(number, first, others, columns, no_header=options.no_header)
    if width < len(columns.shape.bare) and len(first) > width:
        raise Malformed(
            f"line {number}: with --set, a list has one id a line, and this has {len(first)} cells. Pass --columns "
            f"{columns.bare[0]}=NAME if it is a header, or list the fields with --columns FIELD,..."
        )
    if options.no_header:
        return
    if width > 1:
        refuse_labelled_edges(sample, rows)
    if _numeric(first, width):
        if width > 1:
            refuse_ragged(sample, rows)
        return
    risk = f"line {number}: {line.strip()[:60]!a} may be a header or a title, but {lacking(first, columns)}"
    if others and (_numeric(others[-1], width) or (width > 1 and len(first) != len(others[-1]))):
        raise Malformed(f"{risk}. If it is a title, start it with `# `. If it is a row, give the file a header")
    if any(mark in sample[-1][1] for mark in ",;|"):
        raise Malformed(f"{risk}. If it is a row, pass --no-header")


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
        and cells[0].strip(PADDING).casefold() == header[0].casefold()
        and squeezed("".join(cells)) == squeezed("".join(header))
    )


def _csv_rows(lines: Lines, separator: str, columns: Columns, options: FileOptions) -> Iterator[Cells]:
    escaped = options.escapes is Escapes.BACKSLASH
    taken: list[str] = []
    first = last = size = 0
    ended = False

    def feed() -> Iterator[str]:
        nonlocal ended, first, last, size
        for last, line in lines:
            if taken or not _is_comment(line, separator, columns):
                first, size = (first, size + len(line)) if taken else (last, len(line))
                if size > REQUEST_BYTES:
                    raise Malformed(
                        f"line {first}: the row is over the limit of {REQUEST_BYTES} characters. "
                        "Is a quote left open? Nothing was loaded"
                    )
                taken.append(line)
                whole = line if line[-1:] in "\r\n" else line + "\n"
                yield _ESCAPE.sub(lambda found: _FOR_CSV_MODULE[found[1]], whole) if escaped else whole
        ended = True

    dialect: dict[str, Any] = {"escapechar": "\\"} if escaped else {}
    if escaped and separator == "\t":
        dialect["quoting"] = csv.QUOTE_NONE
    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True, **dialect)
    while True:
        taken.clear()
        try:
            cells = next(reader)
            if ended:  # the reader's strict mode would catch this, but also refuse a space after a quote
                raise csv.Error("the file ends inside a cell")
            if separator == "\t" and not options.escapes and len(taken) > 1 and any("\t" in cell for cell in cells):
                raise csv.Error("a quote here seems to swallow rows. Pass --escapes backslash or --escapes none")
        except StopIteration:
            return
        except csv.Error as error:
            yield Cells(first, Malformed(f"{error}. Lines up to {last} were skipped: is a quote left open?"), "")
        else:
            if "".join(cells).strip(PADDING):
                yield Cells(first, cells, "".join(taken))


def _split_edge(line: str, separator: str) -> list[str]:
    if separator != "\n" and '"' not in line:
        line = _TRAILING_COMMENT.sub("", line)
    if separator in "\t ":
        separator = "\t" if "\t" in line.strip() else " "
    return _split(line, separator)


def _split(line: str, separator: str) -> list[str]:
    if separator in " \n":
        line = line.strip()
    if '"' in line:
        cells = next(csv.reader([line], delimiter="," if separator == "\n" else separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    return [cell.strip(PADDING) for cell in cells]


def _is_comment(line: str, separator: str, columns: Columns) -> bool:
    """Below a header, `#ann,bob` is a row: an id may start with #, and a text with `# `."""
    if line[:1].isalnum():
        return False
    if line.startswith(("#", "%") if columns.shape.bare else "#") and (separator == " " or separator not in line):
        return True
    return bool(
        (columns.shape.bare and SPACED_COMMENT.match(line)) or _PSQL_FOOTER.fullmatch(line) or _RULE.fullmatch(line)
    )


def _numeric(cells: list[str], width: int) -> bool:
    return len(cells) >= width and all(cell.isdecimal() for cell in cells[:width])

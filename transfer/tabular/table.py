"""The rows of a file: CSV, JSON Lines or a plain list."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO, TypeVar

import msgspec

from feedloom.schemas.fields import decode_json
from feedloom.transfer.tabular.columns import Columns, Shape, squeezed
from feedloom.transfer.tabular.graphs import graph_lines
from feedloom.transfer.tabular.json_keys import JsonKeys
from feedloom.transfer.tabular.layout import PADDING, Layout, find_layout, has_content
from feedloom.transfer.tabular.open_questions import OpenQuestions, Unread
from feedloom.transfer.tabular.options import FileOptions
from feedloom.transfer.tabular.report import ImportReport
from feedloom.transfer.tabular.row import Row
from feedloom.transfer.tabular.source import Lines, check_decoded, read_lines
from feedloom.transfer.tabular.stray_lines import StrayLines
from feedloom_client.errors import InvalidInput, InvalidValue, Malformed

T = TypeVar("T")

_OBJECT = msgspec.json.Decoder(dict[str, Any])
_ID_FIELDS = ("id", "reply_to", "quote_of", "repost_of")


class Table:
    """Read it once. A bad row goes to the report and the rest go on; a fault of the whole file raises."""

    def __init__(self, file: BinaryIO, options: FileOptions, report: ImportReport) -> None:
        self._file, self.options, self.report = file, options, report
        self.fields: set[str] = set()
        """Those met so far."""

    def read(self, shape: Shape, convert: Callable[[Row], Iterable[T]]) -> Iterator[T]:
        for row in self._rows(Columns(shape, self.options)):
            try:
                if "skip" in row.sources and row.is_flagged("skip"):
                    self.report.counts["Rows marked `skip`"] += 1
                    continue
                items = list(convert(row))
            except InvalidInput as error:
                self.report.bad(row.line, error)
            else:
                yield from items

    def lines(self) -> Lines:
        return enumerate(read_lines(self._file, self.options.encoding), 1)

    def _rows(self, columns: Columns) -> Iterator[Row]:
        lines = self.lines()
        if len(columns.shape.bare) == 2:
            lines = graph_lines(lines, columns, self.options)
        # Only a file with a header, or a list, has comments: under `--columns` a row may start with #.
        counts: Callable[[str], object] = str.strip if columns.positions else has_content
        first = next((item for item in lines if counts(item[1])), None)
        if first is None:
            return iter(())
        lines = chain([first], lines)
        if re.match(r'\s*\{\s*"', first[1]):
            return self._json_rows(lines, columns)
        if first[1].startswith("```"):
            raise Malformed(f"line {first[0]}: this is a Markdown fence. Keep only the CSV or JSON that is inside it")
        if re.match(r"\s*(\[\s*\{|[\[{]\s*$)", first[1]):
            raise Malformed(
                f"line {first[0]}: this is JSON, but not one object a line. `jq -c '.[]'` converts an array"
            )
        return self._delimited_rows(find_layout(lines, columns, self.options), columns)

    def _delimited_rows(self, layout: Layout, columns: Columns) -> Iterator[Row]:
        columns.refuse_absent(set(map(squeezed, layout.names)))
        if unread := [name for name in layout.names if name and not columns.field_of(name)]:
            self.report.note(f"Ignoring the columns {', '.join(map(ascii, unread))}")
        if layout.title_lines:
            self.report.note(f"Taking what is above the header, up to line {layout.title_lines[-1]}, for a title")
        self.fields.update(layout.sources)
        questions, strays = OpenQuestions(columns), StrayLines(trusting=self.options.no_header)
        watched, width = questions.watch(layout.names, layout.sources), layout.width
        id_places = [] if layout.names else [layout.sources[name][0].place or 0 for name in columns.bare]
        rows = widest = 0
        for line, cells, written in layout.rows:
            if isinstance(cells, Malformed):
                self.report.bad(line, cells)
                continue
            if layout.is_table and (len(cells) < width or "".join(cells[width:]).strip(PADDING)):
                # What a short row lacks may be the very cell that says it is private or deleted.
                risk = "Is the row cut, or a line break" if len(cells) < width else "Is a separator"
                self.report.bad(line, f"{len(cells)} cells where {width} are expected. {risk} left unquoted?")
                continue
            if id_places and len(cells) >= width:
                strays.see(line, [cells[place].strip(PADDING) for place in id_places], cells, written)
            if not layout.is_table:
                watched = [(place, questions.watch_unnamed(place)) for place in range(width, len(cells))]
                if len(cells) > max(width, widest):
                    widest = len(cells)
                    self.report.note(
                        f"With no header, each line is read as {columns.needed}. Further columns are ignored"
                    )
            elif not cells[-1] and written[-1] not in "\r\n":
                self.report.note(f"line {line} ends with an empty cell and no line break. Was the file cut there?")
            row = Row(line, cells, layout.sources, self.options, self.report, questions, written, layout.separator)
            rows += 1
            yield _shown_to(watched, row)
        strays.finish()
        questions.refuse(rows, widest)

    def _json_rows(self, lines: Lines, columns: Columns) -> Iterator[Row]:
        questions, keys, rows = OpenQuestions(columns), JsonKeys(columns, self.report), 0
        for line, text in lines:
            if not has_content(text):
                continue
            try:
                values = decode_json(_OBJECT, check_decoded(text, "the line").encode())
                if "v" in values and values.get("type", columns.shape.event_type) != columns.shape.event_type:
                    raise InvalidValue("type: this is another kind of event. Load the file with `import events`")
            except InvalidInput as error:
                self.report.bad(line, error)
                continue
            keys.take(line, list(values), questions)
            self.fields.update(keys.sources)
            try:
                cells = keys.cells(list(values.values()))
            except InvalidInput as error:
                self.report.bad(line, error)
            else:
                rows += 1
                yield _shown_to(keys.watched, Row(line, cells, keys.sources, self.options, self.report, questions))
        keys.finish()
        questions.refuse(rows, 0)


def _shown_to(watched: Iterable[tuple[int, Unread]], row: Row) -> Row:
    for place, unread in watched:
        cell, field = row.plain(row.cells[place]), unread.risk.field
        is_copy = field in _ID_FIELDS and any(
            source.place is not None and row.plain(row.cells[source.place]) == cell
            for name in ("id", field)
            for source in row.sources.get(name, ())
        )  # as `id_str` is of `id`
        unread.see(row.line, "" if is_copy or cell.upper() == "NULL" else cell.casefold())
    return row

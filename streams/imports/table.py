"""The rows of a file: CSV, JSON Lines or a plain list."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO, TypeVar

import msgspec

from feedloom.schemas.errors import InvalidInput, InvalidValue, Malformed
from feedloom.schemas.fields import decode_json
from feedloom.streams.imports.columns import Columns, Shape
from feedloom.streams.imports.layout import PADDING, Layout, Lines, find_layout, has_content
from feedloom.streams.imports.options import FileOptions
from feedloom.streams.imports.row import Row
from feedloom.streams.imports.source import check_decoded, read_lines
from feedloom.streams.imports.tally import Tally

T = TypeVar("T")

_OBJECT = msgspec.json.Decoder(dict[str, Any])
_MOST_NAMED_KEYS = 100
_NESTED_FIELDS = ("tags", "interests", "extra")


class Table:
    """Read it once. A bad row goes to the tally and the rest go on; a fault of the whole file raises."""

    def __init__(self, file: BinaryIO, options: FileOptions, tally: Tally) -> None:
        self._file, self.options, self.tally = file, options, tally
        self.fields: set[str | None] = set()
        """Those met so far."""

    def read(self, shape: Shape, convert: Callable[[Row], Iterable[T]]) -> Iterator[T]:
        for row in self._rows(Columns(shape, self.options.columns)):
            try:
                items = list(convert(row))
            except InvalidInput as error:
                self.tally.bad(row.line, error)
            else:
                yield from items

    def lines(self) -> Lines:
        return enumerate(read_lines(self._file, self.options.encoding), 1)

    def _rows(self, columns: Columns) -> Iterator[Row]:
        for field, _ in self.options.values:
            if field not in columns.shape.spellings:
                raise InvalidInput(f"--values: {field!a} is not one of the fields {', '.join(columns.shape.spellings)}")
        lines = self.lines()
        # Only a file with a header, or a list, has comments: under `--columns` a row may start with #.
        counts: Callable[[str], object] = str.strip if columns.positions else has_content
        first = next((item for item in lines if counts(item[1])), None)
        if first is None:
            return iter(())
        lines = chain([first], lines)
        if re.match(r'\s*\{\s*"', first[1]):
            return self._json_rows(lines, columns)
        if re.match(r"\s*(\[\s*\{|[\[{]\s*$)", first[1]):
            raise Malformed(
                f"line {first[0]}: this is JSON, but not one object a line. `jq -c '.[]'` converts an array"
            )
        return self._delimited_rows(find_layout(lines, columns, self.options), columns)

    def _delimited_rows(self, layout: Layout, columns: Columns) -> Iterator[Row]:
        columns.refuse_doubts(layout.fields if layout.is_table else (), layout.ignored)
        if layout.ignored:
            self.tally.note(f"Ignoring the columns {', '.join(map(ascii, layout.ignored))}")
        if layout.title_lines:
            self.tally.note(f"Taking what is above the header, up to line {layout.title_lines[-1]}, for a title")
        self.fields.update(layout.fields)
        places, width = [(index, name) for index, name in enumerate(layout.fields) if name], len(layout.fields)
        for line, cells, written in layout.rows:
            if isinstance(cells, Malformed):
                self.tally.bad(line, cells)
            elif layout.is_table and (len(cells) < width or "".join(cells[width:]).strip(PADDING)):
                # What a short row lacks may be the very cell that says it is private or deleted.
                doubt = "Is the row cut, or a line break" if len(cells) < width else "Is a separator"
                self.tally.bad(line, f"{len(cells)} cells where {width} are expected. {doubt} left unquoted?")
            else:
                if len(cells) > width and not layout.is_table:
                    self.tally.note(
                        f"With no header, each line is read as {columns.needed}. Further columns are ignored"
                    )
                if layout.is_table and not cells[-1] and written[-1] not in "\r\n":
                    self.tally.note(f"line {line} ends with an empty cell and no line break. Was the file cut there?")
                named = {name: cells[index] for index, name in places if index < len(cells)}
                yield Row(line, named, self.options, self.tally, written, layout.separator)

    def _json_rows(self, lines: Lines, columns: Columns) -> Iterator[Row]:
        ignored: set[str] = set()
        names: list[str] = []
        fields: list[str | None] = []
        for line, text in lines:
            if not has_content(text):
                continue
            try:
                values = decode_json(_OBJECT, check_decoded(text, "the line").encode())
                if "v" in values and values.get("type", columns.shape.event_type) != columns.shape.event_type:
                    raise InvalidValue("type: this is another kind of event. Load the file with `import events`")
                if names != list(values):
                    names, fields = list(values), columns.fields_of(list(values))
                    self.fields.update(fields)
                    for name, field in zip(names, fields, strict=True):
                        if not field and name not in ignored and len(ignored) < _MOST_NAMED_KEYS:
                            ignored.add(name)
                            self.tally.note(f"Ignoring the column {name[:100]!a}")
                cells = {
                    field: value if isinstance(value, str) else _as_cell(value, field)
                    for field, value in zip(fields, values.values(), strict=True)
                    if field and value is not None
                }
            except InvalidInput as error:
                self.tally.bad(line, error)
            else:
                yield Row(line, cells, self.options, self.tally)
        columns.refuse_doubts(self.fields, ignored)


def _as_cell(value: object, field: str) -> str:
    if isinstance(value, dict | list) and field not in _NESTED_FIELDS:
        raise InvalidValue(f"{field}: expected one value, not an object or a list")
    return msgspec.json.encode(value).decode()

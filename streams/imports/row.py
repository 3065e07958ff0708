"""One row, whose cells are read as whatever each field holds."""

import re
from dataclasses import dataclass
from datetime import datetime

from feedloom.schemas.errors import InvalidValue, Malformed
from feedloom.schemas.fields import Extra
from feedloom.streams.imports import cells
from feedloom.streams.imports.layout import PADDING
from feedloom.streams.imports.options import Escapes, FileOptions
from feedloom.streams.imports.source import check_decoded
from feedloom.streams.imports.tally import Tally

_NULLS = ("NULL", "\\N")
_LIKE_AN_ESCAPE = re.compile(r"\\[nt\\\n]")
_LIKE_MYSQL = re.compile(r"(^|[,;|])\\N\s*($|[,;|])")


@dataclass(slots=True)
class Row:
    line: int
    cells: dict[str, str]
    options: FileOptions
    tally: Tally
    written: str | None = None
    """The row as it stands in a delimited file. JSON needs no second look."""
    separator: str = ""

    def word(self, field: str) -> str | None:
        """Without padding, or None for a null."""
        word = self.cells.get(field, "").strip(PADDING)
        if not word or self._is_null(word):
            return None
        return word if word.isascii() else check_decoded(word, field)

    def optional(self, field: str) -> str | None:
        """For a field in which no letter case of `null` can be meant."""
        word = self.word(field)
        if word and self.options.values:
            word = self.options.values.get((field, word.casefold()), word)
        return None if not word or word.upper() == "NULL" else word

    def id(self, field: str) -> str:
        return cells.read_id(self.word(field), field)

    def boolean(self, field: str, *, default: bool = False) -> bool:
        return cells.read_boolean(word, field) if (word := self.optional(field)) else default

    def time(self, field: str) -> datetime | None:
        return self.options.times.read(word, field) if (word := self.optional(field)) else None

    def marked(self, *fields: str) -> bool:
        """Whether any of them is true, or has the time at which it became so."""
        return any(
            cells.read_mark(word, field) for field in fields if field in self.cells and (word := self.optional(field))
        )

    def labels(self, field: str) -> list[str] | None:
        return cells.read_labels(self.text(field) or "", field) if self.optional(field) else None

    def json_object(self, field: str) -> Extra:
        return cells.read_object(self.text(field) or "", field) if self.optional(field) else {}

    def text(self, field: str) -> str | None:
        """Padding is kept only inside quotes."""
        if not (cell := self.cells.get(field)):
            return None
        check_decoded(cell, field)
        if self.written is None:
            return cell
        self._refuse_unclear_escapes(cell, field, self.written)
        stripped = cell.strip(PADDING)
        if self._is_null(stripped):
            if stripped == "NULL" and self.options.null is None:
                self.tally.counts["Texts of NULL read as empty (--null '' keeps them)"] += 1
            return None
        return cell if stripped == cell or self._quoted(cell) else stripped

    def _is_null(self, word: str) -> bool:
        nulls = _NULLS[:1] if self.options.escapes is Escapes.BACKSLASH else _NULLS  # an escaped null is empty by now
        null = word in nulls if self.options.null is None else word == self.options.null
        return null and self.written is not None and not self._quoted(word)

    def _quoted(self, cell: str) -> bool:
        return self.written is not None and '"{}"'.format(cell.replace('"', '""')) in self.written

    def _refuse_unclear_escapes(self, cell: str, field: str, written: str) -> None:
        if self.options.escapes is Escapes.BACKSLASH:
            return
        stripped = cell.strip(PADDING)
        quoted = stripped.replace('"', '""')
        if stripped not in written and quoted not in written:
            raise Malformed(f"{field}: its quotes are not CSV's. If the file escapes them, pass --escapes backslash")
        if self.options.escapes is None and _LIKE_AN_ESCAPE.search(cell) and self._may_escape(cell, written):
            raise InvalidValue(
                f"{field}: a backslash here may be an escape. Pass --escapes backslash or --escapes none"
            )

    def _may_escape(self, cell: str, written: str) -> bool:
        """Text formats are unquoted between tabs, and MySQL's outfiles have no header, and their own null."""
        headerless = bool(self.options.columns) and "=" not in self.options.columns
        return headerless or bool(_LIKE_MYSQL.search(written)) or (self.separator == "\t" and not self._quoted(cell))

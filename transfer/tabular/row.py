"""One row, whose cells are read as whatever each field holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from feedloom.transfer.tabular import cells
from feedloom.transfer.tabular.columns import Source, Sources, squeezed
from feedloom.transfer.tabular.layout import PADDING
from feedloom.transfer.tabular.open_questions import OpenQuestions, values_flag
from feedloom.transfer.tabular.options import Escapes, FileOptions
from feedloom.transfer.tabular.report import ImportReport
from feedloom.transfer.tabular.source import check_decoded
from feedloom_client.errors import InvalidValue, Malformed
from feedloom_client.views import Extra

_NULLS = ("NULL", "\\N")
_LIKE_AN_ESCAPE = re.compile(r"\\[nt\\\n]")
_LIKE_MYSQL = re.compile(r"(^|[,;|])\\N\s*($|[,;|])")
_AFFIRMING = re.compile(r"(is)?(public|published|visible|active|live|approved)")


@dataclass(frozen=True)
class Vocabulary:
    """The words of a field."""

    words: tuple[str, ...]
    """From the one that shows the most to the one that shows the least."""
    synonyms: Mapping[str, str]
    null: str | None = None


@dataclass(slots=True)
class Row:
    line: int
    cells: Sequence[str | None]
    sources: Sources
    options: FileOptions
    report: ImportReport
    questions: OpenQuestions
    written: str | None = None
    """The row as it stands in a delimited file. JSON needs no second look."""
    separator: str = ""

    def has(self, *fields: str) -> bool:
        """Whether the row says anything of them, as an empty cell does and JSON's null does not."""
        sources = (source for field in fields for source in self.sources.get(field, ()))
        return any(source.negated or self._cell(source) is not None for source in sources)

    def plain(self, cell: str | None) -> str:
        """Without padding, or empty for a null."""
        word = cell.strip(PADDING) if cell else ""
        return "" if word and self._is_null(word) else word

    def word(self, field: str) -> str | None:
        """From the first of its columns that is filled."""
        for source in self.sources.get(field, ()):
            if word := self.plain(self._cell(source)):
                return word if word.isascii() else check_decoded(word, field)
        return None

    def optional(self, field: str) -> str | None:
        """For a field in which no letter case of `null` can be meant."""
        for source in self.sources.get(field, ()):
            if word := self._translated(source):
                return word
        return None

    def each(self, field: str) -> list[str]:
        """From all of its columns that are filled."""
        return [word for source in self.sources.get(field, ()) if (word := self._translated(source))]

    def keyword(self, field: str, vocabulary: Vocabulary) -> str:
        """Of several columns, the one that shows the least decides. A code is left for the user to explain."""
        words = vocabulary.words
        rank = 0
        for source in self.sources.get(field, ()):
            cell = self._translated(source).casefold()
            if not cell and vocabulary.null and not _AFFIRMING.fullmatch(squeezed(source.column)):
                cell = vocabulary.null
            if (word := vocabulary.synonyms.get(cell, cell)) in words:
                rank = max(rank, words.index(word))
            elif not cell or (cells.is_code(cell) and cell not in source.codes.values()):
                self.questions.ask_code(source.label, cell, words)
            else:
                advice = values_flag([(source.label, [self.plain(self._cell(source))[:40]])])
                raise InvalidValue(f"{field}: expected {', '.join(words)}, not {cell[:40]!a}. Map it with {advice}")
        return words[rank]

    def id(self, field: str) -> str:
        return cells.read_id(self.word(field), field)

    def boolean(self, field: str, *, default: bool = False) -> bool:
        return cells.read_boolean(word, field) if (word := self.optional(field)) else default

    def time(self, field: str) -> datetime | None:
        return self.options.times.read(word, field) if (word := self.optional(field)) else None

    def is_flagged(self, *fields: str) -> bool:
        """Whether any of them is true, or has the time at which it became so."""
        for field in fields:
            for source in self.sources.get(field, ()):
                word = self._translated(source)
                if (bool(word) and cells.read_flag(word, field, by_now=source.negated)) != source.negated:
                    return True
        return False

    def flag(self, field: str) -> bool | None:
        """None if the row leaves it open."""
        return self.is_flagged(field) or (False if self.optional(field) else None)

    def labels(self, field: str) -> list[str] | None:
        return cells.read_labels(self.text(field) or "", field) if self.optional(field) else None

    def json_object(self, field: str) -> Extra:
        return cells.read_object(self.text(field) or "", field) if self.optional(field) else {}

    def text(self, field: str) -> str | None:
        """Padding is kept only inside quotes."""
        return next(filter(None, (self._text(source, field) for source in self.sources.get(field, ()))), None)

    def _cell(self, source: Source) -> str | None:
        if source.place is None:
            return source.constant
        return self.cells[source.place] if source.place < len(self.cells) else None

    def _translated(self, source: Source) -> str:
        word = self.plain(self._cell(source))
        if not word.isascii():
            check_decoded(word, source.label)
        word = source.codes.get(word.casefold(), word) if source.codes else word
        return source.codes.get("", "") if word.upper() == "NULL" else word

    def _text(self, source: Source, field: str) -> str | None:
        if not (cell := self._cell(source)):
            return None
        check_decoded(cell, field)
        if self.written is None or source.constant:
            return cell
        self._refuse_unclear_escapes(cell, field, self.written)
        stripped = cell.strip(PADDING)
        if self._is_null(stripped):
            if stripped == "NULL" and self.options.null is None:
                self.report.counts["Texts of NULL read as empty (--null '' keeps them)"] += 1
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

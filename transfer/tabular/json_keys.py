"""The keys of JSON Lines as columns. Unlike a header, they may change from one line to the next."""

import msgspec

from feedloom.transfer.tabular.columns import Columns, Source, Sources, choice, squeezed
from feedloom.transfer.tabular.open_questions import OpenQuestions, Unread
from feedloom.transfer.tabular.report import ImportReport
from feedloom_client.errors import InvalidInput, InvalidValue, Malformed

_MOST_NAMED_KEYS = 100
_NESTED_FIELDS = ("tags", "interests", "extra")


class JsonKeys:
    def __init__(self, columns: Columns, report: ImportReport) -> None:
        self._columns, self._report = columns, report
        self.sources: Sources = {}
        self.watched: list[tuple[int, Unread]] = []
        self._names: list[str] | None = None
        self._read: set[str] = set()
        self._ignored: set[str] = set()
        self._negated: dict[str, Source] = {}
        self._everywhere: set[str] = set(columns.shape.spellings)

    def take(self, line: int, names: list[str], questions: OpenQuestions) -> None:
        """The keys of the next object."""
        if names == self._names:
            return
        try:
            self._names, self.sources = names, self._columns.under(names)
        except Malformed as error:
            raise Malformed(f"line {line}: {error}") from None
        self.watched = questions.watch(names, self.sources)
        self._everywhere &= self.sources.keys()
        self._negated |= {field: sources[0] for field, sources in self.sources.items() if sources[0].negated}
        for name in names:
            if self._columns.field_of(name):
                self._read.add(squeezed(name))
            elif name not in self._ignored and len(self._ignored) < _MOST_NAMED_KEYS:
                self._ignored.add(name)
                self._report.note(f"Ignoring the column {name[:100]!a}")

    def cells(self, values: list[object]) -> list[str | None]:
        """Only those that are read or watched."""
        cells: list[str | None] = [None] * len(values)
        for place, _ in self.watched:
            cells[place] = _as_cell(values[place])
        for field, sources in self.sources.items():
            for place in (source.place for source in sources if source.place is not None):
                if isinstance(values[place], dict | list) and field not in _NESTED_FIELDS:
                    raise InvalidValue(f"{field}: expected one value, not an object or a list")
                cells[place] = _as_cell(values[place])
        return cells

    def finish(self) -> None:
        self._columns.refuse_absent(self._read)
        for field, source in self._negated.items():
            if field not in self._everywhere:  # some encoders leave out what is false
                raise InvalidInput(
                    f"only some rows have {source.column!a}. If it is false in the others, pass "
                    f"{choice(field, [source])}. Nothing was loaded"
                )


def _as_cell(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()

"""What a file leaves open. It is gathered while the rows are read, so that one refusal can ask it all."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from feedloom.transfer.tabular.columns import Columns, Source, Sources, choice, flag_name, squeezed
from feedloom.transfer.tabular.risky_columns import ANY_OTHER, UNNAMED, RiskyColumn
from feedloom_client.errors import InvalidInput

_MOST_CODES = 12
_MOST_COLUMNS = 100


@dataclass
class Unread:
    """A doubtful column, and what it has held so far."""

    source: Source
    risk: RiskyColumn
    beside: Sequence[Source]
    """The columns that are read as the field that it may hold."""
    read_as: str | None = None
    """The field that it fills if there is no cause for doubt."""
    rows: int = 0
    line: int | None = None
    """The first on which it matters."""
    nested: bool = False
    """It holds objects or lists there, which no field takes."""
    codes: set[str] = field(default_factory=set)

    def see(self, line: int, cell: str) -> None:
        self.rows += 1
        if self.risk.coded and len(self.codes) < _MOST_CODES:
            self.codes.add(cell[:40])
        if self.line is None and not self.risk.harmless(cell):
            self.line, self.nested = line, cell.startswith(("{", "["))


class OpenQuestions:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._unread: dict[str, Unread] = {}
        self._codes: dict[tuple[str, tuple[str, ...]], set[str]] = {}

    def watch(self, names: Sequence[str], sources: Sources) -> list[tuple[int, Unread]]:
        """The doubtful among these columns, each with its place."""
        columns, watched = self._columns, []
        for place, name in enumerate(names):
            if not (columns.is_trusted(name) or columns.is_dismissed(name)) and (risk := self._risk(name, sources)):
                unread = Unread(
                    Source(name, place, risk.negated), risk, sources.get(risk.field, ()), columns.field_of(name)
                )
                watched.append((place, self._unread.setdefault(name, unread)))
        if len(self._unread) > _MOST_COLUMNS:
            raise InvalidInput(f"over {_MOST_COLUMNS} columns may change what a row means. Export fewer columns")
        return watched

    def watch_unnamed(self, place: int) -> Unread:
        name = str(min(place, _MOST_COLUMNS))
        return self._unread.get(name) or self._unread.setdefault(name, Unread(Source("", place), UNNAMED, ()))

    def ask_code(self, label: str, code: str, words: tuple[str, ...]) -> None:
        codes = self._codes.setdefault((label, words), set())
        if len(codes) < _MOST_CODES:
            codes.add(code[:40])

    def refuse(self, rows: int, width: int) -> None:
        """`width` is that of a list with no header."""
        groups: dict[RiskyColumn, list[Unread]] = {}
        for unread in self._unread.values():
            if unread.risk.only_if_codes and len(unread.codes) == _MOST_CODES:
                continue
            if unread.line or (unread.rows < rows and not unread.risk.harmless("")):  # JSON may leave a key out
                groups.setdefault(unread.risk, []).append(unread)
        asked = [
            self._about_unnamed(group[0], width) if risk is UNNAMED else _about_columns(risk, group)
            for risk, group in groups.items()
        ]
        asked += [
            f"`{label}` has codes whose meaning differs between applications. Pass {values_flag([(label, codes)])}, "
            f"where WORD is {_either(words)}"
            for (label, words), codes in self._codes.items()
        ]
        if asked:
            raise InvalidInput("\n  ".join(["nothing was loaded, since the file can be read in several ways:", *asked]))

    def _risk(self, column: str, sources: Sources) -> RiskyColumn | None:
        name, chosen = squeezed(column), self._columns.chosen
        for risk in self._columns.shape.risky_columns:
            if re.fullmatch(risk.names, name) and not any(each in sources for each in risk.unless):
                return None if [] in (chosen.get(risk.field), chosen.get(risk.dismissed_by)) else risk
        return ANY_OTHER if column in self._unread or (column and len(self._unread) < _MOST_COLUMNS // 2) else None

    def _about_unnamed(self, unread: Unread, width: int) -> str:
        bare, place = self._columns.bare, unread.source.place or 0

        def listing(name: str) -> str:
            return ",".join([*bare, *(name if each == place else "" for each in range(len(bare), width))])

        return (
            f"column {place + 1} may {unread.risk.meaning}, as on line {unread.line}. If so, pass --columns "
            f"{listing('skip')} {values_flag([('skip', unread.codes)])}, where WORD is true for a row to leave out, "
            f"or false. If not, pass --columns {listing('')} instead"
        )


def values_flag(codes: Iterable[tuple[str, Iterable[str]]]) -> str:
    return "--values " + shlex.quote(",".join(f"{label}.{code}=WORD" for label, each in codes for code in sorted(each)))


def _about_columns(risk: RiskyColumn, group: list[Unread]) -> str:
    names = [flag_name(unread.source.column) for unread in group]
    flags = choice(risk.field, [*group[0].beside, *(unread.source for unread in group)])
    kept = ",".join(f"{each.read_as}={flag_name(each.source.column)}" for each in group if each.read_as)
    flags += f",{kept}" if kept else ""
    if risk.coded:
        labels = [risk.field if each.read_as else name for name, each in zip(names, group, strict=True)]
        flags += f" {values_flag(zip(labels, (unread.codes for unread in group), strict=True))}"
        flags += f", where WORD is true for `{risk.field}`, or false"
    line = min((unread.line for unread in group if unread.line), default=None)
    found = " and ".join(ascii(unread.source.column[:100]) for unread in group) + (
        f" (see line {line})" if line else ""
    )
    ignore = f"pass --ignore {','.join(names)}"
    if kept:
        others = [name for name, each in zip(names, group, strict=True) if not each.read_as]
        ignore = f"pass --columns {kept}" + (f" --ignore {','.join(others)}" if others else "")
    if any(unread.nested for unread in group):
        return f"{found} may {risk.meaning}. If so, export that as a column `{risk.field}`. Then {ignore}"
    advice = f"{found} may {risk.meaning}. If so, pass {flags}"
    return advice if risk.plain else f"{advice}. If not, {ignore}"


def _either(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}"

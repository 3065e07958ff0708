"""Which column holds which field."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from feedloom.transfer.tabular.options import FileOptions
from feedloom.transfer.tabular.risky_columns import RiskyColumn
from feedloom_client.errors import InvalidInput, Malformed

NOT = "not:"
FLAGS = (
    "deleted",
    "deleted_at",
    "hidden",
    "hidden_at",
    "suspended",
    "suspended_at",
    "locked",
    "private",
    "pending",
    "skip",
)
"""The fields that are true or false, and may be given as the time at which they became true."""


@dataclass(frozen=True)
class Shape:
    """One kind of table."""

    event_type: str
    spellings: Mapping[str, str]
    """Each field, with the other names that it goes by."""
    required: tuple[tuple[str, ...], ...]
    """One field of each group."""
    bare: tuple[str, ...] = ()
    """The columns of a plain list with no header, if this kind can be one."""
    risky_columns: tuple[RiskyColumn, ...] = ()
    likely: Mapping[str, str] = field(default_factory=dict)
    """For a required field, a pattern of the names that are worth suggesting."""
    doubted: tuple[str, ...] = ()
    """Fields whose column is checked like one that is not read, until `--columns` names it."""


class Source(NamedTuple):
    """Where a row has a field."""

    column: str
    place: int | None
    """None for a key that this JSON object lacks, or for a constant."""
    negated: bool = False
    constant: str | None = None
    codes: Mapping[str, str] = {}
    label: str = ""
    """What `--values` calls it."""

    @property
    def spelt(self) -> str:
        return NOT * self.negated + flag_name(self.column)


Sources = Mapping[str, Sequence[Source]]


class Columns:
    """What `--columns`, `--ignore`, `--set` and `--values` say about a shape's fields."""

    def __init__(self, shape: Shape, options: FileOptions) -> None:
        self.shape = shape
        self.constants = {self._field(name, "--set"): value for name, value in options.constants.items()}
        self.positions: list[str | None] | None = None
        self.chosen: dict[str, list[Source]] = {}
        """An empty list says that no column holds the field."""
        self._ignored = {squeezed(name): name for name in options.ignore}
        self._values = options.values
        self._choose([part.strip() for part in options.columns.split(",")] if options.columns.strip() else [])
        self._usual = {
            squeezed(each.removeprefix(NOT)): (name, each.startswith(NOT))
            for name, others in shape.spellings.items()
            for each in (name, *others.split())
        }
        self._named = {
            squeezed(source.column): (name, source.negated) for name, each in self.chosen.items() for source in each
        }
        self._check()

    @property
    def bare(self) -> list[str]:
        return [name for name in self.shape.bare if name not in self.constants]

    @property
    def needed(self) -> str:
        return " and ".join(" or ".join(f"`{name}`" for name in group) for group in self.missing(()))

    def missing(self, fields: Collection[str | None]) -> list[tuple[str, ...]]:
        return [group for group in self.shape.required if not any(n in fields or n in self.constants for n in group)]

    def is_header(self, names: Iterable[str]) -> bool:
        fields = set(map(self.field_of, names)) - {None}
        return bool(fields) and not self.missing(fields)

    def is_known(self, column: str) -> bool:
        """Whether it is the name of a column, even of one that is not to be read."""
        return any(squeezed(column) in names for names in (self._usual, self._named, self._ignored))

    def is_dismissed(self, column: str) -> bool:
        """Whether the user has said that it does not matter."""
        usual, _ = self._usual.get(squeezed(column), ("", False))
        return squeezed(column) in self._ignored or self.chosen.get(usual) == []

    def is_trusted(self, column: str) -> bool:
        """Whether it is read as a field, with no doubt about what it holds."""
        return bool(name := self.field_of(column)) and (name in self.chosen or name not in self.shape.doubted)

    def field_of(self, column: str) -> str | None:
        if named := self._named.get(name := squeezed(column)):
            return named[0]
        usual = self._usual.get(name)
        return usual[0] if usual and usual[0] not in self.chosen and name not in self._ignored else None

    def under(self, names: Sequence[str]) -> Sources:
        """The sources of a row whose cells have these names."""
        found: dict[str, list[Source]] = {}
        places: dict[str, int] = {}
        for place, column in enumerate(names):
            if not (name := self.field_of(column)):
                continue
            if places.setdefault(squeezed(column), place) != place:
                raise Malformed(f"two columns are named {column!a}. Rename one")
            if name not in self.chosen:
                found.setdefault(name, []).append(Source(column, place, self._usual[squeezed(column)][1]))
        for name, (first, *others) in found.items():
            if others:
                raise Malformed(
                    f"the columns {[each.column for each in (first, *others)]!a} mean the same. Pass "
                    f"{choice(name, (first, *others))} to read them all. To read only {first.column!a}, pass "
                    f"--ignore {','.join(flag_name(other.column) for other in others)}"
                )
        for name, sources in self.chosen.items():
            found[name] = [source._replace(place=places.get(squeezed(source.column))) for source in sources]
        return self._completed(found)

    def at(self, fields: Sequence[str | None]) -> Sources:
        """The sources of a row with no header."""
        found: dict[str, list[Source]] = {}
        for place, name in enumerate(fields):
            if name:
                found.setdefault(name, []).append(Source(name, place))
        return self._completed(found)

    def refuse_absent(self, met: Collection[str]) -> None:
        """A misspelt choice could publish what was deleted or private. `met` are squeezed names."""
        for source in (source for sources in self.chosen.values() for source in sources):
            if squeezed(source.column) not in met:
                raise InvalidInput(f"--columns: the file has no column {source.column!a}. Nothing was loaded")

    def _completed(self, found: dict[str, list[Source]]) -> Sources:
        for name, value in self.constants.items():
            if found.get(name):
                column = flag_name(found[name][0].column)
                raise Malformed(
                    f"--set: the column {column!a} already holds `{name}`. Leave out --set {name}, or give that "
                    f"column to another field with --columns FIELD={column}, or pass --ignore {column}"
                )
            found[name] = [Source(name, None, constant=value)]
        return {
            name: [self._coded(name, each, sources) for each in sources] for name, sources in found.items() if sources
        }

    def _coded(self, name: str, source: Source, sources: Sequence[Source]) -> Source:
        """A field's codes are for its column of the same name, if it has one. Any other has codes of its own."""
        own, fields = squeezed(source.column), set(map(squeezed, self.shape.spellings))
        apart = own not in fields and any(squeezed(other.column) == squeezed(name) for other in sources)
        keys = [squeezed(name)] * (not apart) + [own] * (own not in fields)
        codes = {code: word for key in keys for (of, code), word in self._values.items() if squeezed(of) == key}
        return source._replace(
            codes=codes, label=name if len(sources) == 1 or own in fields else flag_name(source.column)
        )

    def _choose(self, parts: list[str]) -> None:
        if parts and not any("=" in part for part in parts):
            self.positions = [self._field(part, "--columns") if part else None for part in parts]
            if self.missing(self.positions):
                raise InvalidInput(f"--columns: it must name {self.needed}")
            return
        for part in parts:
            name, found, column = (each.strip() for each in part.partition("="))
            if not found:
                raise InvalidInput(f"--columns: expected field=column, not {part!a}")
            sources = self.chosen.setdefault(name := self._field(name, "--columns"), [])
            source = Source(column.removeprefix(NOT), None, column.startswith(NOT))
            if source.negated and name not in FLAGS:
                raise InvalidInput(f"--columns: {NOT} is for a field that is true or false, which `{name}` is not")
            if column and all(squeezed(other.column) != squeezed(source.column) for other in sources):
                sources.append(source)

    def _check(self) -> None:
        for name, _ in self._values:
            if not self.is_known(name):
                raise InvalidInput(f"--values: {name!a} is not one of the fields {', '.join(self.shape.spellings)}")
        for name in self._ignored.keys() & self._named.keys():
            raise InvalidInput(f"--ignore: --columns reads {self._ignored[name]!a}. Leave it out of one of them")
        if self.shape.bare and not self.bare:
            raise InvalidInput("--set: it leaves nothing to be read from the file")

    def _field(self, name: str, flag: str) -> str:
        for known in self.shape.spellings:
            if squeezed(known) == squeezed(name):
                return known
        raise InvalidInput(f"{flag}: {name.strip()!a} is not one of the fields {', '.join(self.shape.spellings)}")


def choice(name: str, sources: Iterable[Source]) -> str:
    return "--columns " + ",".join(f"{name}={source.spelt}" for source in sources)


def flag_name(column: str) -> str:
    """A spelling of it that needs no quotes, in a shell or in a list."""
    return re.sub(r"\W+", "_", column)


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())

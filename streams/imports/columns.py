"""Which column holds which field."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from feedloom.schemas.errors import InvalidInput, Malformed

_WEIGHTY_COLUMNS = {
    "delet|remov|trash": ("deleted", "deleted_at"),
    "privat|privacy|^(is)?public$|audience": ("visibility",),
    "draft|^(is)?published$": ("status",),
}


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


class Columns:
    """`choice` is `field=column,...`; or, for a file with no header, the field of each column."""

    def __init__(self, shape: Shape, choice: str = "") -> None:
        self.shape = shape
        parts = [part.strip() for part in choice.split(",")] if choice.strip() else []
        self.positions = None
        self._chosen: dict[str, str] = {}
        if parts and "=" not in choice:
            self.positions = [self._field(part) if part else None for part in parts]
            if not self.suffice(self.positions):
                raise InvalidInput(f"--columns: it must name {self.needed}")
        else:
            for part in parts:
                name, found, column = part.partition("=")
                if not found:
                    raise InvalidInput(f"--columns: expected field=column, not {part!a}")
                self._chosen[self._field(name)] = column.strip()
        usual = {name: others for name, others in shape.spellings.items() if name not in self._chosen}
        self._fields = {squeezed(each): name for name, others in usual.items() for each in (name, *others.split())}
        self._fields |= {squeezed(column): name for name, column in self._chosen.items() if column}

    @property
    def needed(self) -> str:
        return " and ".join(" or ".join(f"`{name}`" for name in group) for group in self.shape.required)

    def field_of(self, column: str) -> str | None:
        return self._fields.get(squeezed(column))

    def suffice(self, fields: Collection[str | None]) -> bool:
        return all(any(name in fields for name in group) for group in self.shape.required)

    def fields_of(self, names: list[str]) -> list[str | None]:
        fields = [self.field_of(name) for name in names]
        if twice := next((name for name in fields if name and fields.count(name) > 1), None):
            same = [name for name, field in zip(names, fields, strict=True) if field == twice]
            raise Malformed(f"the columns {same!a} mean the same. Choose one, as in --columns {twice}={same[0]!a}")
        return fields

    def refuse_doubts(self, fields: Collection[str | None], ignored: Iterable[str]) -> None:
        """A misspelt choice, or a column that was passed over, could publish what was deleted or private."""
        for column in ignored:
            for sign, holders in _WEIGHTY_COLUMNS.items():
                settled = any(name in fields or name in self._chosen for name in holders)
                if holders[0] in self.shape.spellings and not settled and re.search(sign, squeezed(column)):
                    raise InvalidInput(
                        f"the column {column!a} may say which rows must not be shown. Pass --columns "
                        f"{holders[0]}={column!a} (with --values, if need be), or `{holders[0]}=` to ignore it"
                    )
        for name, column in self._chosen.items():
            if column and name not in fields:
                raise InvalidInput(f"--columns: the file has no column {column!a}. Nothing was loaded")

    def _field(self, name: str) -> str:
        for field in self.shape.spellings:
            if squeezed(field) == squeezed(name):
                return field
        raise InvalidInput(f"--columns: {name.strip()!a} is not one of the fields {', '.join(self.shape.spellings)}")


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())

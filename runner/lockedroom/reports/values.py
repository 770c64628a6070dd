"""How any JSON value is laid out for a reader: as fields, a table, a list or text."""

from dataclasses import dataclass
from typing import ClassVar

from lockedroom.common.jsonish import Json, dumps

# Deeper than this, indentation leaves no room, and the rest is shown as JSON.
MAX_DEPTH = 8


@dataclass(frozen=True)
class Scalar:
    kind: ClassVar[str] = "scalar"
    text: str
    #: Marks an absent value, which must look different from a string such as "none".
    is_blank: bool = False


@dataclass(frozen=True)
class Fields:
    kind: ClassVar[str] = "fields"
    fields: list[tuple[str, "Layout"]]


@dataclass(frozen=True)
class Items:
    kind: ClassVar[str] = "items"
    items: list["Layout"]


@dataclass(frozen=True)
class Rows:
    kind: ClassVar[str] = "rows"
    columns: list[str]
    #: A cell is None where its object lacks that field.
    rows: list[list["Layout | None"]]

    def as_items(self) -> Items:
        """Return each row as fields, for where a table does not fit."""
        named = (zip(self.columns, row, strict=True) for row in self.rows)
        return Items([Fields([(name, cell) for name, cell in row if cell]) for row in named])


Layout = Scalar | Fields | Items | Rows


def lay_out(value: object, depth: int = 0) -> Layout:
    if value is None:
        return Scalar("null", is_blank=True)
    if value in ([], {}) or (isinstance(value, str) and not value.strip()):
        return Scalar("(empty)", is_blank=True)
    if isinstance(value, dict) and depth < MAX_DEPTH:
        return Fields([(name, lay_out(each, depth + 1)) for name, each in value.items()])
    if isinstance(value, list) and depth < MAX_DEPTH:
        if columns := _columns_of(value):
            return Rows(columns, [_cells(row, columns, depth + 2) for row in value])
        return Items([lay_out(each, depth + 1) for each in value])
    return Scalar(value if isinstance(value, str) else dumps(value))


def _columns_of(values: list[Json]) -> list[str]:
    """Return the fields of a list of objects, or none if a table of them would be mostly gaps."""
    if not all(isinstance(each, dict) and each for each in values):
        return []
    columns = list(dict.fromkeys(name for each in values for name in each))
    return columns if 2 * sum(map(len, values)) > len(columns) * len(values) else []


def _cells(row: Json, columns: list[str], depth: int) -> list[Layout | None]:
    return [lay_out(row[name], depth) if name in row else None for name in columns]

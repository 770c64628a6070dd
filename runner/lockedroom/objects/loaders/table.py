"""The table that every loader returns, and the limits on its size."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from lockedroom.common.jsonish import Json
from lockedroom.objects.values import MISSING, Value, flatten

MAX_OBJECTS = 5_000_000
MAX_CELLS = 50_000_000
MAX_FIELDS = 2000


class CannotLoad(Exception):
    """One file cannot be loaded. The message gives the cause and the remedy."""


class Ambiguous(Exception):
    def __init__(self, cell: str, readings: str) -> None:
        super().__init__(f"'{cell}' may be {readings}")


class TooLarge(Exception):
    """The case exceeds a size limit, so none of it is loaded."""


@dataclass
class Table:
    # Names for its collection, the preferred first.
    names: list[str]
    file: str | None
    columns: dict[str, list[Value]]
    places: Sequence[int]
    place_name: str = "line"
    key_fields: list[str] = field(default_factory=list)
    # Each is a target table in the same file, and a map from our fields to its own (or None).
    foreign_keys: list[tuple[str, dict[str, str | None]]] = field(default_factory=list)
    # Each column that mixes text with numbers or dates, and an example of that text.
    mixed: dict[str, str] = field(default_factory=dict)
    # Columns of numbers or dates that do not all compare as such.
    misleading: set[str] = field(default_factory=set)
    # Columns whose strings stand for numbers or dates, with those in place of the strings.
    typed: dict[str, list[Value]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Its name in a workbook.
    sheet: str | None = None

    @classmethod
    def of_records(cls, names: list[str], file: str | None, place_name: str) -> Self:
        return cls(names, file, {}, [], place_name)

    def add(self, place: int, record: Json) -> None:
        """Append a record as a row. Call `pad` after the last one."""
        assert isinstance(self.places, list)
        row = len(self.places)
        for name, value in flatten(record):
            # {"a.b": 1, "a": {"b": 2}} gives one name twice.
            while (column := self.columns.get(name)) and len(column) > row:
                name += "~"
            if column is None:
                if len(self.columns) == MAX_FIELDS:
                    raise CannotLoad(
                        f"it has more than {MAX_FIELDS:,} fields. Turn its keys into values"
                    )
                column = self.columns[name] = []
            if len(column) < row:
                require_room(row, len(self.columns))
                column += [MISSING] * (row - len(column))
            column.append(value)
        self.places.append(place)
        require_room(row + 1, len(self.columns))

    def pad(self) -> Self:
        for column in self.columns.values():
            column += [MISSING] * (len(self.places) - len(column))
        return self


def require_room(objects: int, fields: float) -> None:
    if objects > MAX_OBJECTS or objects * fields > MAX_CELLS:
        raise TooLarge(f"more than {MAX_OBJECTS:,} objects or {MAX_CELLS:,} cells")

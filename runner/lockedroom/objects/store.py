"""Collections, stored by column, and the ids of their objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from lockedroom.common.errors import suggest
from lockedroom.common.jsonish import Json
from lockedroom.common.text import shorten
from lockedroom.objects.loaders import strings
from lockedroom.objects.values import MISSING, Value, inside, to_json, to_value, type_names

Rows = Sequence[int]


class ObjectError(Exception):
    """A mistake in a tool call. The message is written for the model."""


@dataclass(frozen=True)
class Problem:
    file: str
    message: str
    level: Literal["error", "note"] = "error"


@dataclass(frozen=True)
class Relation:
    collection: str
    fields: tuple[str, ...]
    target: str
    target_fields: tuple[str, ...]

    def __str__(self) -> str:
        own, other = "+".join(self.fields), "+".join(self.target_fields)
        return f"{self.collection}.{own} -> {self.target}.{other}"


class Column:
    def __init__(
        self, values: list[Value], typed: list[Value] | None = None, *, misleading: bool = False
    ) -> None:
        self.values = values
        # The numbers or dates that its strings stand for. It is still shown as written.
        self.typed = Column(typed, misleading=misleading) if typed else None
        # True if the values look like numbers or dates but do not compare as such.
        self.misleading = misleading
        self.types = type_names(values)
        self.kinds = set(map(type, values))

    @property
    def compared(self) -> "Column":
        """The column to compare, order and sum by."""
        return self.typed or self

    def at(self, rows: Rows) -> list[Value]:
        # Only a whole collection's rows are a range, so a range needs no look-ups.
        return self.values if isinstance(rows, range) else list(map(self.values.__getitem__, rows))


@dataclass(eq=False)
class Collection:
    name: str
    columns: dict[str, Column]
    keys: list[str]
    key_field: str | None
    # None for documents, whose keys are their files.
    file: str | None
    # Each object's line in the file, or its number in a table or an array.
    places: Sequence[int]
    place_name: str
    sheet: str | None = None
    _derived: dict[str, Column] = field(default_factory=dict, init=False)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    def id_of(self, row: int) -> str:
        return self.keys[row] if self.file is None else f"{self.name}:{self.keys[row]}"

    def column(self, name: str) -> Column:
        """Return the column of a stored field, a nested object or a field inside an array."""
        if name in self._derived:
            return self._derived[name]
        parts = {
            other.removeprefix(name + "."): column.values
            for other, column in self.columns.items()
            if other.startswith(name + ".")
        }
        if name in self.columns and not parts:
            return self.columns[name]
        values = self._reassembled(name, parts) if parts else self._in_arrays(name)
        if not parts and values.count(MISSING) == len(values):
            raise ObjectError(
                f"{self.name} has no field '{shorten(name, 80)}'. {suggest(name, self.columns)}"
            )
        typed, misleading = strings.typed_alone(values)
        return self._derived.setdefault(name, Column(values, typed, misleading=misleading))

    def _reassembled(self, name: str, parts: dict[str, list[Value]]) -> list[Value]:
        stored = self.columns.get(name)
        values = list[Value](stored.values if stored else [MISSING] * len(self.keys))
        for row in [row for row, value in enumerate(values) if value is MISSING]:
            found = {k: to_json(part[row]) for k, part in parts.items() if part[row] is not MISSING}
            if found:
                values[row] = to_value(found)
        return values

    def _in_arrays(self, name: str) -> list[Value]:
        for other, column in self.columns.items():
            if name.startswith(other + ".") and "list" in column.types:
                path = name.removeprefix(other + ".").split(".")
                return [tuple(inside(to_json(value), path)) or MISSING for value in column.values]
        return []

    def fields_of(self, row: int, names: Sequence[str] | None = None) -> Json:
        columns = {name: self.column(name) for name in names} if names else self.columns
        values = ((name, column.values[row]) for name, column in columns.items())
        return {name: to_json(value) for name, value in values if value is not MISSING}

    def source_of(self, row: int) -> Json:
        if self.file is None:
            return {"file": self.keys[row]}
        return {"file": self.file, self.place_name: self.places[row]}


@dataclass
class ObjectStore:
    collections: dict[str, Collection] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # The files that could not be loaded. Each also has an entry in `problems`.
    unloaded: list[str] = field(default_factory=list)
    # Each document's collection, by its path.
    documents: dict[str, Collection] = field(default_factory=dict)
    archives: set[str] = field(default_factory=set)

    def case_file(self, name: str) -> str:
        """Return the archive that holds a member, or else `name` itself."""
        folders = (name[:end] for end, letter in enumerate(name) if letter == "/")
        return next(filter(self.archives.__contains__, folders), name) if self.archives else name

    def find(self, object_id: str) -> tuple[Collection, int] | None:
        if collection := self.documents.get(object_id):
            return collection, collection.row_of[object_id]
        name, _, key = object_id.partition(":")
        collection = self.collections.get(name)
        if collection and collection.file and key in collection.row_of:
            return collection, collection.row_of[key]
        return None

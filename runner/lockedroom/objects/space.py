"""Collections, stored by column, and the ids of their objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from lockedroom.errors import suggest
from lockedroom.jsonish import Json
from lockedroom.objects.values import MISSING, Value, to_json, type_names
from lockedroom.text import shorten

Rows = Sequence[int]


class ObjectError(Exception):
    """A mistake in a call, worded for the model."""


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
    def __init__(self, values: list[Value]) -> None:
        self.values = values
        self.types = type_names(values)
        self.kinds = set(map(type, values))

    def at(self, rows: Rows) -> list[Value]:
        # A whole collection's rows are a range, and no part's are.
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

    @cached_property
    def row_of(self) -> dict[str, int]:
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    def id_of(self, row: int) -> str:
        return self.keys[row] if self.file is None else f"{self.name}:{self.keys[row]}"

    def column(self, name: str) -> Column:
        if name not in self.columns:
            raise ObjectError(
                f"{self.name} has no field '{shorten(name, 80)}'. {suggest(name, self.columns)}"
            )
        return self.columns[name]

    def fields_of(self, row: int, names: Sequence[str] | None = None) -> Json:
        values = ((name, self.column(name).values[row]) for name in names or self.columns)
        return {name: to_json(value) for name, value in values if value is not MISSING}

    def source_of(self, row: int) -> Json:
        if self.file is None:
            return {"file": self.keys[row]}
        return {"file": self.file, self.place_name: self.places[row]}


@dataclass
class Space:
    collections: dict[str, Collection] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Each document's collection, by its path.
    documents: dict[str, Collection] = field(default_factory=dict)

    def find(self, object_id: str) -> tuple[Collection, int] | None:
        if collection := self.documents.get(object_id):
            return collection, collection.row_of[object_id]
        name, _, key = object_id.partition(":")
        collection = self.collections.get(name)
        if collection and collection.file and key in collection.row_of:
            return collection, collection.row_of[key]
        return None

"""The values that a cell can hold. Each is hashable, and equal only to values of its own kind."""

import enum
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from lockedroom.common.jsonish import Json
from lockedroom.common.text import well_formed


class Mark(enum.Enum):
    # Booleans are wrapped because Python's True equals 1.
    TRUE = True
    FALSE = False
    MISSING = "missing"

    __hash__ = object.__hash__


@dataclass(frozen=True)
class Nested:
    """An object or an array inside an array, kept as JSON."""

    text: str


MISSING = Mark.MISSING
Value = str | int | float | None | Mark | Nested | tuple[Any, ...]

_TYPE_NAMES = {str: "text", int: "number", float: "number", tuple: "list", Nested: "object"}


def to_value(data: Any, *, in_array: bool = False) -> Value:
    if isinstance(data, bool):
        return Mark(data)
    if isinstance(data, str):
        return well_formed(data)
    if isinstance(data, list) and not in_array:
        return tuple(to_value(item, in_array=True) for item in data)
    if isinstance(data, dict | list):
        return Nested(well_formed(json.dumps(data, ensure_ascii=False)))
    if isinstance(data, float) and not math.isfinite(data):
        return str(data)
    assert data is None or isinstance(data, int | float)
    return data


def to_json(value: Value) -> Any:
    if isinstance(value, tuple):
        return [to_json(item) for item in value]
    if isinstance(value, Nested):
        return json.loads(value.text)
    return value.value if isinstance(value, Mark) else value


def flatten(record: Json, prefix: str = "") -> Iterator[tuple[str, Value]]:
    """Yield a record's fields, giving those of nested objects dotted names."""
    for name, data in record.items():
        if isinstance(data, dict) and data:
            yield from flatten(data, f"{prefix}{name}.")
        else:
            yield well_formed(prefix + name), to_value(data)


def inside(data: Any, path: list[str]) -> Iterator[Value]:
    """Yield the values at `path`, descending into any arrays on the way."""
    if isinstance(data, list):
        for item in data:
            yield from inside(item, path)
    elif not path:
        yield to_value(data, in_array=True)
    elif isinstance(data, dict) and path[0] in data:
        yield from inside(data[path[0]], path[1:])


def elements(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


def type_names(values: Iterable[Value]) -> list[str]:
    """Return the names of the values' types, ignoring missing, null and empty values."""
    kinds = {type(value) for value in set(values) - {MISSING, None, ""}}
    return sorted({_TYPE_NAMES.get(kind, "boolean") for kind in kinds})

"""Helpers for JSON that came from a model or from a user's file."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lockedroom.common.errors import InputError
from lockedroom.common.text import read_text, shorten, well_formed

MAX_DEPTH = 64
MAX_OBJECTS_TRIED = 50

Json = dict[str, Any]


def dumps(value: object) -> str:
    """Serialize to JSON, leaving non-ASCII text unescaped: it is readable and saves tokens."""
    return well_formed(json.dumps(value, ensure_ascii=False))


def storable(value: Any, depth: int = 0) -> Any:
    """Return a copy that is valid JSON in UTF-8. Raises ValueError if it is nested too deeply."""
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {well_formed(key): storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item, depth + 1) for item in value]
    return value


def without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """Build an object, and raise ValueError for a repeated name, where `json` keeps the last."""
    found: Json = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"the name {dumps(shorten(name, 80))} is given twice in one object")
        found[name] = value
    return found


def read_json(path: Path) -> Any:
    """Parse a small JSON file that the user gave. Raises InputError."""
    try:
        return storable(json.loads(read_text(path), object_pairs_hook=without_repeats))
    except json.JSONDecodeError as error:
        rest = shorten(error.doc[error.pos :].partition("\n")[0], 40)
        fault = f"{error}, at {repr(rest) if rest else 'the end of the line'}"
    except (ValueError, RecursionError) as error:
        fault = str(error)
    raise InputError(f"{shorten(str(path), 200)} is not valid JSON: {fault}. Correct it there.")


def objects_in(prose: str) -> Iterator[Json]:
    """Yield the outermost JSON objects found in a text."""
    opening, decoder, position = re.compile(r'\{\s*"'), json.JSONDecoder(strict=False), 0
    for _ in range(MAX_OBJECTS_TRIED):
        if not (start := opening.search(prose, position)):
            return
        try:
            found, position = decoder.raw_decode(prose, start.start())
            yield storable(found)
        except (ValueError, RecursionError):
            position = start.end()


def walk(value: Any) -> Iterator[Any]:
    """Yield `value` and everything inside it, in document order."""
    yield value
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    for item in inner:
        yield from walk(item)


def strings(value: Any) -> Iterator[str]:
    return (item for item in walk(value) if isinstance(item, str))

"""Loading JSON and JSON Lines files."""

import json
from pathlib import PurePosixPath
from typing import Any, TextIO

from lockedroom.common.jsonish import Json
from lockedroom.objects.loaders import strings
from lockedroom.objects.loaders.table import CannotLoad, Table


def load_lines(file: str, text: TextIO) -> list[Table]:
    table = Table.of_records([PurePosixPath(file).stem, file], file, "line")
    for number, line in enumerate(text, 1):
        if line.strip():
            try:
                table.add(number, _as_record(json.loads(line)))
            except ValueError as error:
                reason = getattr(error, "msg", error)
                raise CannotLoad(
                    f"line {number} is not valid JSON ({reason}). Correct it"
                ) from None
    strings.add_types(table.pad())
    return [table]


def load(file: str, text: TextIO) -> list[Table]:
    """Load a JSON file as one or more tables.

    A top-level array is one table. In a top-level object, each array of objects is a table, and the
    remaining fields are another.
    """
    content = text.read()
    try:
        data = json.loads(content)
    except ValueError as error:
        raise CannotLoad(
            f"it is not valid JSON ({error}). Correct it. If it is JSON Lines, name it .jsonl"
        ) from None
    own_names = [PurePosixPath(file).stem, file]
    if not isinstance(data, dict):
        return [_table(own_names, file, data if isinstance(data, list) else [data])]
    arrays = {name: value for name, value in data.items() if _holds_objects(value)}
    rest = {name: value for name, value in data.items() if name not in arrays}
    if len(arrays) == 1 and not rest:
        return [_table(own_names, file, *arrays.values())]
    if len(rest) > 1 and not arrays and _holds_objects(list(rest.values())):
        return [
            _table(
                own_names,
                file,
                [{"_key" if "id" in item else "id": key, **item} for key, item in rest.items()],
            )
        ]
    inner = [
        _table([name, f"{own_names[0]}.{name}", f"{file}.{name}"], file, items)
        for name, items in arrays.items()
    ]
    return inner + ([_table(own_names, file, [rest])] if rest or not inner else [])


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _as_record(item: Any) -> Json:
    return item if isinstance(item, dict) else {"value": item}


def _table(names: list[str], file: str, items: list[Any]) -> Table:
    table = Table.of_records(names, file, "row")
    for number, item in enumerate(items, 1):
        table.add(number, _as_record(item))
    strings.add_types(table.pad())
    return table

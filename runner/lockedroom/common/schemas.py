"""Simplifying JSON Schemas and validation errors before they are shown to a model."""

import json
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json, storable

MAX_ERRORS = 20
MAX_EXPANSIONS = 200


def require_object_schema(schema: Any, name: str) -> Json:
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise InputError(
            f"{name} must describe an object, since the verdict is a tool call's arguments. "
            'Wrap it: {"type": "object", "properties": {"answer": ...}}.'
        )
    return {"type": "object", **schema}


def plain_schema(model: type[BaseModel]) -> Json:
    return simplified(model.model_json_schema())


def simplified(schema: Json) -> Json:
    """Return the schema with its titles removed and its references inlined.

    Titles cost tokens, and some servers cannot follow references.
    """
    definitions = {**schema.get("definitions", {}), **schema.get("$defs", {})}
    expansions = iter(range(MAX_EXPANSIONS))

    def expand(node: Any, parents: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, parents) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("$ref"), str):
            name = node["$ref"].rpartition("/")[2]
            if name in parents or next(expansions, None) is None:
                raise RecursionError
            beside = {k: v for k, v in node.items() if k not in ("$ref", "$defs", "definitions")}
            return expand({**definitions[name], **beside}, (*parents, name))
        return {
            key: expand(value, parents)
            for key, value in node.items()
            if not (node is schema and key in ("$defs", "definitions"))
            # It is the default, and Gemini is reported to refuse the keyword.
            and (key, value) != ("additionalProperties", True)
            and not (key in ("title", "$schema", "$id") and isinstance(value, str))
        }

    try:
        expanded: Json = expand(schema, ())
    except (RecursionError, LookupError, TypeError):
        return {"type": "object", **schema}
    return expanded


def with_strings_parsed(value: Any, schema: Any) -> Any:
    """Parse each JSON string that stands where `schema` takes a list or an object.

    Some models and servers encode nested arguments twice.
    """
    if not isinstance(schema, dict):
        return value
    branches = (each for way in ("anyOf", "oneOf", "allOf") for each in schema.get(way, ()))
    for option in [schema, *(each for each in branches if isinstance(each, dict))]:
        types = option.get("type") or ()
        openings = tuple(mark for kind, mark in (("array", "["), ("object", "{")) if kind in types)
        if isinstance(value, str) and value.lstrip().startswith(openings):
            with suppress(ValueError, RecursionError):
                value = storable(json.loads(value, strict=False))
        if isinstance(value, list):
            value = [with_strings_parsed(item, option.get("items")) for item in value]
        elif isinstance(value, dict) and (fields := option.get("properties")):
            value = {key: with_strings_parsed(item, fields.get(key)) for key, item in value.items()}
    return value


def describe_errors(error: ValidationError) -> list[str]:
    return [
        located(each["loc"], each["msg"].removeprefix("Value error, "))
        for each in error.errors()[:MAX_ERRORS]
    ]


def located(path: tuple[str | int, ...], problem: str) -> str:
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return f"{where.removeprefix('.')}: {problem}." if where else f"{problem}."

"""Loading a verdict's schema, a pydantic model or a JSON Schema, and validating against it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json, dumps, read_json, walk
from lockedroom.common.schemas import describe_errors, plain_schema, require_object_schema
from lockedroom.common.text import shorten

SchemaSource = type[BaseModel] | Mapping[str, Any] | str | os.PathLike[str]


class VerdictSchema(Protocol):
    original: Json
    # The simplified schema that is shown to the model.
    offered: Json

    def problems(self, verdict: Json, seconds: float) -> list[str]: ...


class PydanticSchema:
    def __init__(self, model: type[BaseModel]) -> None:
        self._model = model
        self.original = self.offered = require_object_schema(plain_schema(model), model.__name__)

    def problems(self, verdict: Json, seconds: float) -> list[str]:
        try:
            self._model.model_validate_json(dumps(verdict))
        except ValidationError as error:
            return describe_errors(error)
        return []


class AnySchema:
    """Takes an object of any shape, and expects evidence somewhere in it."""

    def __init__(self) -> None:
        self.original: Json = {
            "type": "object",
            "properties": {"source": {}, "quote": {}, "computations": {}, "searches": {}},
        }
        self.offered = self.original

    def problems(self, verdict: Json, seconds: float) -> list[str]:
        return []


def load_schema(source: SchemaSource) -> VerdictSchema:
    """Load a schema from a pydantic model, a dict or a JSON file.

    Raises InputError if it is not a valid schema for an object.
    """
    if isinstance(source, type) and issubclass(source, BaseModel):
        return PydanticSchema(source)
    # jsonschema loads slowly, and most runs have a built-in schema.
    from lockedroom.verdicts.json_schema import JsonSchema

    if isinstance(source, Mapping):
        return JsonSchema(dict(source), "The schema")
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"schema= cannot be {shorten(repr(source), 80)}. Give a subclass of pydantic's "
            "BaseModel, a JSON Schema as a dict, or the path of one."
        )
    return JsonSchema(read_json(Path(source)), str(source))


def expects_citations(schema: VerdictSchema) -> bool:
    described = (node.get("properties") for node in walk(schema.offered) if isinstance(node, dict))
    names = {
        name.lower()
        for each in described
        if isinstance(each, dict)
        for name, about in each.items()
        if not (isinstance(about, dict) and about.get("type") in ("number", "integer", "object"))
    }
    return {"source", "quote"} <= names


def expects_computations(schema: VerdictSchema) -> bool:
    return _has_list(schema, "computations", "command")


def expects_searches(schema: VerdictSchema) -> bool:
    return _has_list(schema, "searches", "terms")


def _has_list(schema: VerdictSchema, name: str, entry_field: str) -> bool:
    described = (node.get("properties") for node in walk(schema.offered) if isinstance(node, dict))
    lists = [each[name] for each in described if isinstance(each, dict) and name in each]
    return any(each == {} or entry_field in dumps(each).lower() for each in lists)


def top_fields(schema: Json) -> set[str]:
    """Return the top-level fields that a verdict may have, in any of the schema's alternatives."""
    branches = [each for way in ("allOf", "anyOf", "oneOf") for each in schema.get(way, ())]
    inner = (top_fields(branch) for branch in branches if isinstance(branch, dict))
    return set(schema.get("properties", ())).union(*inner)

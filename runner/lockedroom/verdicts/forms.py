"""The shape that a verdict must have: a pydantic model or a JSON Schema."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import jsonschema
import referencing
from pydantic import BaseModel, ValidationError
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from lockedroom.errors import InputError
from lockedroom.jsonish import Json, dumps, storable, walk
from lockedroom.schemas import MAX_ERRORS, describe_errors, located, plain_schema, simplified
from lockedroom.text import read_text, shorten

SchemaSource = type[BaseModel] | Mapping[str, Any] | str | os.PathLike[str]


class Form(Protocol):
    schema: Json
    # The schema as a model is shown it.
    offered: Json

    def problems(self, verdict: Json) -> list[str]: ...


class ModelForm:
    def __init__(self, model: type[BaseModel]) -> None:
        self._model = model
        self.schema = self.offered = _of_an_object(plain_schema(model), model.__name__)

    def problems(self, verdict: Json) -> list[str]:
        try:
            self._model.model_validate_json(dumps(verdict))
        except ValidationError as error:
            return describe_errors(error)
        return []


class SchemaForm:
    def __init__(self, schema: Any, name: str) -> None:
        self.schema = _of_an_object(schema, name)
        dialect: Any = jsonschema.Draft202012Validator
        if isinstance(schema.get("$schema"), str):
            dialect = jsonschema.validators.validator_for(schema, default=dialect)
        try:
            dialect.check_schema(schema)
        except jsonschema.SchemaError as error:
            problem = located(tuple(error.path), shorten(error.message, 200))
            raise InputError(f"{name} is not a valid JSON Schema. {problem}") from None
        _require_local_references(schema, name)
        self.offered = simplified(self.schema)
        # An empty registry: the library's default one fetches any address that a $ref names.
        self._validator = dialect(self.schema, registry=referencing.Registry())

    def problems(self, verdict: Json) -> list[str]:
        try:
            errors = list(self._validator.iter_errors(verdict))[:MAX_ERRORS]
        except OverflowError:
            return ["A number is too large."]
        except (Unresolvable, RecursionError):
            raise InputError("The schema has a $ref that leads nowhere, or to itself.") from None
        return [located(tuple(error.path), shorten(error.message, 300)) for error in errors]


def load_form(source: SchemaSource) -> Form:
    """Raises InputError."""
    if isinstance(source, type):
        return ModelForm(source)
    if isinstance(source, Mapping):
        return SchemaForm(dict(source), "The schema")
    try:
        schema = storable(json.loads(read_text(Path(source))))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}. Correct it there.") from None
    return SchemaForm(schema, str(source))


def expects_citations(schema: Json) -> bool:
    described = (node.get("properties") for node in walk(schema) if isinstance(node, dict))
    return any(isinstance(each, dict) and {"source", "quote"} <= each.keys() for each in described)


def _of_an_object(schema: Any, name: str) -> Json:
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise InputError(
            f"{name} must describe an object, since the verdict is a tool call's arguments. "
            'Wrap it: {"type": "object", "properties": {"answer": ...}}.'
        )
    return {"type": "object", **schema}


def _require_local_references(schema: Json, name: str) -> None:
    resolver = referencing.Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for node in walk(schema):
        if isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
            try:
                resolver.lookup(reference)
            except (Unresolvable, ValueError):
                raise InputError(
                    f"{name} refers to '{reference}', which is not inside it. Nothing is ever "
                    "fetched: copy that definition into $defs."
                ) from None

"""A verdict's schema that was given as a JSON Schema."""

import json
import subprocess
import sys
from typing import Any

import jsonschema
import referencing
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.common.schemas import MAX_ERRORS, located, require_object_schema, simplified
from lockedroom.common.text import shorten
from lockedroom.verdicts import validating

VALIDATION_TIMEOUT = 20


class JsonSchema:
    def __init__(self, schema: Any, name: str) -> None:
        self.original = require_object_schema(schema, name)
        dialect = validating.dialect_of(schema)
        try:
            dialect.check_schema(schema)
        except jsonschema.SchemaError as error:
            problem = located(tuple(error.path), shorten(error.message, 200))
            raise InputError(f"{name} is not a valid JSON Schema. {problem}") from None
        if not schema.keys() & {*dialect.VALIDATORS, "$schema"}:
            raise InputError(
                f"{name} is not a JSON Schema: any verdict would fit it. If it is an example, "
                'describe its fields instead: {"type": "object", "properties": {"answer": ...}}.'
            )
        _require_local_references(schema, name)
        self.offered = simplified(self.original)

    def problems(self, verdict: Json, seconds: float) -> list[str]:
        """Validate the verdict, and return one message for each error.

        It runs in a child process with a timeout, since a `pattern` or a `$ref` can take years to
        check.
        """
        try:
            checked = subprocess.run(
                [sys.executable, "-P", validating.__file__],
                input=json.dumps([self.original, verdict, MAX_ERRORS]).encode(),
                capture_output=True,
                timeout=min(seconds, VALIDATION_TIMEOUT),
            )
        except subprocess.TimeoutExpired:
            return ["Checking it against the schema took too long. Use shorter values."]
        if checked.returncode == validating.BROKEN_REFERENCE:
            raise InputError("The schema has a $ref that leads nowhere, or to itself.")
        if checked.returncode:
            return ["It could not be checked against the schema. Use plainer values."]
        errors = json.loads(checked.stdout)
        return [located(tuple(path), shorten(message, 300)) for path, message in errors]


def _require_local_references(schema: Json, name: str) -> None:
    specification = specification_with(str(schema.get("$schema")), default=DRAFT202012)
    root = specification.create_resource(schema)
    pending = [(root, referencing.Registry().resolver_with_root(root))]
    while pending:
        resource, resolver = pending.pop()
        # The library mistakes a list in draft 7's `dependencies` for a schema.
        inside = (inner for inner in resource.subresources() if isinstance(inner.contents, dict))
        pending += [(inner, resolver.in_subresource(inner)) for inner in inside]
        if reference := resource.contents.get("$ref"):
            try:
                resolver.lookup(reference)
            except (Unresolvable, ValueError, AttributeError):
                raise InputError(
                    f"{name} refers to '{reference}', which is not inside it. Nothing is ever "
                    "fetched: copy that definition into $defs."
                ) from None

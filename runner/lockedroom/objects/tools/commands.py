"""Reading an object tool's call from the text of a computation's command."""

import json
import re

from pydantic import ValidationError

from lockedroom.common.errors import suggest
from lockedroom.common.jsonish import Json, storable, without_repeats
from lockedroom.common.schemas import describe_errors
from lockedroom.common.text import shorten
from lockedroom.objects import ObjectError
from lockedroom.objects.tools.arguments import OPERATORS
from lockedroom.objects.tools.session import ObjectCall
from lockedroom.tools.toolbox import unknown_tool

_FORM = 'Write one operator and its JSON arguments, such as count {"ids": "#3"}.'
_NAME = re.compile(r"[\s,]*(\w+)\s*=\s*")


def parse_call(command: str) -> ObjectCall:
    """Parse `count {"ids": "#3"}`, `count({...})` or `count ids="#3"`. Raises ObjectError."""
    found = re.match(r"\s*(\w+)", command)
    if not found:
        raise ObjectError(f"The command names no operator. {_FORM}")
    name, rest = found[1], command[found.end() :].strip()
    if name not in OPERATORS:
        raise ObjectError(f"{unknown_tool(name, OPERATORS)} {_FORM}")
    if rest.startswith("(") and rest.endswith(")"):
        rest = rest[1:-1].strip()
    try:
        given = storable(strict_json().decode(rest) if rest.startswith("{") else _named(rest))
    except (ValueError, RecursionError) as error:
        raise ObjectError(f"The arguments cannot be read ({error}). {_FORM}") from None
    model = OPERATORS[name][0]
    # An argument that did nothing would mislead the reader, as a `where` given to `count` would.
    for extra in sorted(given.keys() - model.model_fields.keys()):
        hint = suggest(extra, model.model_fields)
        raise ObjectError(f"{name} has no argument '{shorten(extra, 80)}'. {hint}")
    try:
        return ObjectCall(
            name, model.model_validate({k: v for k, v in given.items() if v is not None})
        )
    except ValidationError as error:
        raise ObjectError(f"Bad arguments. {' '.join(describe_errors(error))}") from None


def strict_json(parse_float: type = float) -> json.JSONDecoder:
    """Return a decoder that refuses a repeated name, of which only the last would count."""
    return json.JSONDecoder(
        object_pairs_hook=without_repeats, parse_float=parse_float, strict=False
    )


def _named(text: str) -> Json:
    pairs, position = [], 0
    while position < len(text):
        if not (name := _NAME.match(text, position)):
            raise ValueError(f"expected name=value at '{shorten(text[position:], 40)}'")
        value, position = strict_json().raw_decode(text, name.end())
        pairs.append((name[1], value))
    return without_repeats(pairs)

"""Rewriting tools' schemas into the forms that providers take.

What a provider refuses is moved into a description. The host still checks the original schema.
"""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lockedroom.common.jsonish import Json, dumps
from lockedroom.common.schemas import with_strings_parsed
from lockedroom.models.base import Message, ToolSpec
from lockedroom.records.turns import Turn

_CHOICES = ("anyOf", "oneOf")
# Anthropic or OpenAI refuses each of these at the top.
_NOT_AT_TOP = (*_CHOICES, "allOf", "not", "enum", "const")
# The keywords that Gemini takes.
_BASIC = {
    *("type", "description", "default", "enum", "anyOf", "properties", "required", "items"),
    *("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "pattern"),
}
# The keywords that hold schemas: by name, and otherwise.
_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_INNER = (
    *(*_CHOICES, "allOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "contains", "additionalProperties"),
)


class OfferedTools:
    """Tools as one model is offered them.

    With `basic`, their schemas keep to the keywords that every server takes. With `plain_names`,
    a property that Anthropic would refuse, such as "Total price", goes by another name.
    """

    def __init__(self, tools: Sequence[ToolSpec], *, basic: bool, plain_names: bool) -> None:
        self._aliases: dict[str, str] = {}
        self.specs = []
        for tool in tools:
            schema = _rewritten(tool.parameters, self._renamed) if plain_names else tool.parameters
            schema = _rewritten(_as_object(schema), _basic if basic else _with_items)
            self.specs.append(replace(tool, parameters=schema))

    def as_sent(self, message: Message) -> Message:
        """Return a message of the history, with the names that the model knows."""
        if not (self._aliases and isinstance(message, Turn)):
            return message
        return self._with_names(message, self._aliases)

    def as_meant(self, turn: Turn) -> Turn:
        """Return the model's turn, with the original names."""
        if not self._aliases:
            return turn
        return self._with_names(turn, {alias: name for name, alias in self._aliases.items()})

    def _with_names(self, turn: Turn, names: Mapping[str, str]) -> Turn:
        schemas = {spec.name: spec.parameters for spec in self.specs}
        calls = []
        for call in turn.calls:
            arguments = with_strings_parsed(call.arguments, schemas.get(call.name))
            calls.append(call.model_copy(update={"arguments": _with_keys(arguments, names)}))
        return turn.model_copy(update={"calls": calls})

    def _renamed(self, node: Json) -> Json:
        if "properties" in node:
            node["properties"] = {
                self._alias(name): inner if self._alias(name) == name else _noted(inner, name)
                for name, inner in node["properties"].items()
            }
        if isinstance(node.get("required"), list):
            node["required"] = [self._alias(name) for name in node["required"]]
        return node

    def _alias(self, name: str) -> str:
        if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
            return name
        # The digest keeps "Fee ($)" apart from "Fee (€)".
        words, digest = re.findall(r"[A-Za-z0-9]+", name), hashlib.sha256(name.encode()).hexdigest()
        return self._aliases.setdefault(name, f"{'_'.join(words)[:55]}_{digest[:6]}")


def _rewritten(node: Any, change: Callable[[Json], Json]) -> Any:
    """Return a copy with `change` applied to each schema in it, the outer ones first."""
    if isinstance(node, list):
        return [_rewritten(each, change) for each in node]
    if not isinstance(node, dict):
        return node
    changed = change(dict(node))
    for keyword, inner in changed.items():
        if keyword in _NAMED:
            changed[keyword] = {name: _rewritten(each, change) for name, each in inner.items()}
        elif keyword in _INNER:
            changed[keyword] = _rewritten(inner, change)
    return changed


def _as_object(schema: Json) -> Json:
    """Return a schema with one list of properties at its top, in place of any branches."""
    properties, required = _fields_of(schema, schema)
    merged = schema | {"type": "object", "properties": properties}
    if required:
        merged["required"] = required
    return _described(merged, [name for name in (*_NOT_AT_TOP, "$ref") if name in schema])


def _fields_of(node: Any, root: Json, followed: tuple[str, ...] = ()) -> tuple[Json, list[str]]:
    """Return the properties of any of a schema's branches, and those that it always requires."""
    if not isinstance(node, dict):
        return {}, []
    properties, required = dict(node.get("properties", {})), list(node.get("required") or [])
    always = list(node.get("allOf", []))
    if (reference := node.get("$ref")) and reference not in followed:
        followed += (reference,)
        definitions = root.get("definitions", {}) | root.get("$defs", {})
        always.append(definitions.get(reference.rpartition("/")[2]))
    for branches in (*([each] for each in always), *(node[n] for n in _CHOICES if n in node)):
        fields = [_fields_of(branch, root, followed) for branch in branches]
        required += [name for name in fields[0][1] if all(name in each for _, each in fields)]
        for name in dict.fromkeys(name for each, _ in fields for name in each):
            forms = list({dumps(f[name]): f[name] for f, _ in fields if name in f}.values())
            properties.setdefault(name, forms[0] if len(forms) == 1 else {"anyOf": forms})
    return properties, list(dict.fromkeys(required))


def _with_items(node: Json) -> Json:
    """OpenAI and Gemini refuse an array that does not describe its items."""
    return {"items": {}} | node if node.get("type") == "array" else node


def _basic(node: Json) -> Json:
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if isinstance(node.get("const"), str):
        node |= {"type": "string", "enum": [node.pop("const")]}
    if isinstance(kinds := node.get("type"), list):
        about = {name: node.pop(name) for name in ("description", "default") if name in node}
        forms = [{"type": kind} if kind == "null" else node | {"type": kind} for kind in kinds]
        return about | {"anyOf": forms}
    moved = [name for name in node if name not in _BASIC]
    if not all(isinstance(value, str) for value in node.get("enum", ())):
        moved.append("enum")
    if not isinstance(node.get("items", {}), dict):
        moved.append("items")
    if not set(node.get("required") or ()) <= node.get("properties", {}).keys():
        moved.append("required")
    if "properties" in node:
        # `true` is a schema too.
        fields = node["properties"].items()
        node["properties"] = {name: each if isinstance(each, dict) else {} for name, each in fields}
    return _with_items(_described(node, moved))


def _described(node: Json, keywords: Sequence[str]) -> Json:
    if not keywords:
        return node
    rule = f"It must also fit this JSON Schema: {dumps({name: node[name] for name in keywords})}"
    kept = {name: value for name, value in node.items() if name not in keywords}
    return kept | {"description": f"{node.get('description', '')} {rule}".strip()}


def _noted(node: Any, name: str) -> Json:
    schema = node if isinstance(node, dict) else {}
    about = f"Stands for {dumps(name)}. {schema.get('description', '')}"
    return schema | {"description": about.strip()}


def _with_keys(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {names.get(key, key): _with_keys(inner, names) for key, inner in value.items()}
    return [_with_keys(each, names) for each in value] if isinstance(value, list) else value

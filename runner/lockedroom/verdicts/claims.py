"""Splitting a verdict of any shape into its claims.

A claim is an object that has a place for evidence, or stands in a list beside one that has. What
is left of the verdict is a claim too, and may rest on the evidence of the others.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lockedroom.common.jsonish import Json, dumps

_CITATION_FIELDS = {"source", "quote", "page"}
# The fields that the host checks, in each list whose entries are not citations.
_CHECKED_FIELDS = {"computations": {"command", "output"}, "searches": {"terms", "within"}}
_NAMES_EVIDENCE = re.compile("evidence|citation|source|support|quote", re.IGNORECASE)
# These read well with no label.
_PROSE_FIELDS = {"answer", "explanation", "text", "claim", "statement"}
# Stands for a value that held nothing but evidence and other claims.
_TAKEN = object()

FieldPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Statement:
    """A claim as the verdict makes it, before it is checked."""

    text: str
    #: The part of the verdict that holds its evidence.
    support: Json
    #: The part whose figures and quotations must be in that evidence.
    wording: object = None
    question: str | None = None
    #: The source of any quote in `support` that names none.
    source: object = None
    #: How the agent gets from the evidence to the claim. It proves nothing.
    argument: Sequence[str] = ()
    #: It says that the files have no answer.
    is_not_found: bool = False


def split_into_claims(verdict: Json, schema: Json, question: str | None) -> list[Statement]:
    splitter = _Splitter(question)
    rest = splitter.rest_of_object(verdict, schema, (), None)
    if splitter.found and not rest:
        return splitter.found
    # With nothing but quotes, those are the answer.
    return [Statement(_as_text(rest or verdict), verdict, rest, question), *splitter.found]


class _Splitter:
    def __init__(self, question: str | None) -> None:
        self._question = question
        self.found: list[Statement] = []

    def rest_of_object(self, node: Json, schema: Any, path: FieldPath, source: object) -> Json:
        """Return the object without its evidence, and take out the claims inside it."""
        source = _lower_keys(node).get("source", source)
        described, is_citation = _properties(schema), _is_citation(node, schema)
        rest = {}
        for name, value in node.items():
            is_ours = is_citation and name.lower() in _CITATION_FIELDS
            is_empty_extra = name.lower() in ("claims", "explanation") and not value
            if is_ours or is_empty_extra or _is_confidence(name, value):
                continue
            inner = described.get(name) or _keyword(schema, "additionalProperties")
            if _is_evidence(name, value, inner):
                value = _remarks_in(name, value) or _TAKEN
            else:
                value = self._rest_of(value, inner, (*path, name), source)
            if value is not _TAKEN:
                rest[name] = value
        return rest

    def _rest_of(
        self, node: Any, schema: Any, path: FieldPath, source: object, is_claim: bool = False
    ) -> Any:
        if isinstance(node, list) and node:
            items = _keyword(schema, "items")
            are_claims = path[-1] == "claims" or any(_has_place(each, items) for each in node)
            rests = [
                self._rest_of(each, items, (*path, n), source, are_claims)
                for n, each in enumerate(node)
            ]
            return [rest for rest in rests if rest is not _TAKEN] or _TAKEN
        if not (isinstance(node, dict) and node):
            return node
        position = len(self.found)
        rest = self.rest_of_object(node, schema, path, source)
        # An object of nulls has nothing to cite. The claim around it answers for that.
        says_something = any(value is not None for value in rest.values())
        if says_something and (is_claim or _has_place(node, schema)):
            text = _as_text(rest) if path[:-1] == ("claims",) else _labelled(path, rest)
            self.found.insert(position, Statement(text, node, rest, self._question, source))
            return _TAKEN
        return rest or (_TAKEN if len(self.found) > position else node)


def _has_place(node: object, schema: Any) -> bool:
    if not isinstance(node, dict):
        return False
    described = _properties(schema)
    return _is_citation(node, schema) or any(
        _is_evidence(name, node.get(name), described.get(name)) for name in [*node, *described]
    )


def _is_citation(node: Json, schema: Any) -> bool:
    """Whether it has a quote of its own, or a place for one. A number of that name is a price."""
    given, described = _lower_keys(node), _lower_keys(_properties(schema))
    if given.get("quote") is not None:
        return isinstance(given["quote"], str | list)
    return "quote" in given | described and "source" in given | described


def _is_evidence(name: str, value: object, schema: Any) -> bool:
    """Whether a field holds citations, computations or searches, or is the empty place for them."""
    if name.lower() in ("evidence", "citations", "computations", "searches"):
        return isinstance(value, list | dict | None)
    entries = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
    shapes = entries or [_properties(_keyword(schema, "items")) or _properties(schema)]
    return all(
        isinstance(each, dict)
        and "quote" in (names := _lower_keys(each).keys())
        and (names <= _CITATION_FIELDS or _NAMES_EVIDENCE.search(name))
        for each in shapes
    )


def _is_confidence(name: str, value: object) -> bool:
    """Whether it is a number or a level such as "very high". A sentence could make a claim."""
    return name.lower() == "confidence" and len(str(value).split()) <= 2


def _remarks_in(name: str, value: object) -> list[object]:
    """Return all in a field of evidence that the host does not check. The reader will see it."""
    checked = _CHECKED_FIELDS.get(name.lower(), _CITATION_FIELDS)
    remarks = (
        {key: said for key, said in entry.items() if key.lower() not in checked}
        if isinstance(entry, dict)
        else entry
        for entry in (value if isinstance(value, list) else [value])
    )
    return list(filter(None, remarks))


def _as_text(fields: Json) -> str:
    return "\n".join(
        value
        if isinstance(value, str) and name.lower() in _PROSE_FIELDS
        else f"{name}: {value if isinstance(value, str) else dumps(value)}"
        for name, value in fields.items()
    )


def _labelled(path: FieldPath, fields: Json) -> str:
    label = " ".join(str(part + 1) if isinstance(part, int) else part for part in path)
    return f"{label}: {_as_text(fields)}"


def _lower_keys(node: Json) -> Json:
    return {name.lower(): value for name, value in node.items()}


def _alternatives(schema: Any) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
        for way in ("allOf", "anyOf", "oneOf"):
            for branch in schema.get(way, ()):
                yield from _alternatives(branch)


def _properties(schema: Any) -> Json:
    return {k: v for each in _alternatives(schema) for k, v in each.get("properties", {}).items()}


def _keyword(schema: Any, name: str) -> Any:
    return next((each[name] for each in _alternatives(schema) if name in each), None)

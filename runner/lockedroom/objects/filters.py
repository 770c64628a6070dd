"""The `where` filter. It uses MongoDB's operators, but null does not match a missing field."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import re2

from lockedroom.common.errors import suggest
from lockedroom.common.jsonish import Json, dumps, walk
from lockedroom.objects.loaders.cells import typed, without_placeholders
from lockedroom.objects.loaders.table import Ambiguous
from lockedroom.objects.store import Collection, Column, ObjectError, Rows
from lockedroom.objects.values import MISSING, Nested, Value, elements, to_value, type_names

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", "$in", "$nin", "$exists", "$regex", "$not", *_ORDERINGS)


def select(collection: Collection, rows: Rows, where: Json) -> Rows:
    for name, condition in where.items():
        if name in ("$and", "$or", "$nor"):
            rows = _combine(collection, rows, name, condition)
        else:
            rows = _apply_condition(collection.column(name), rows, name, condition)
    return rows


def compared_by_alphabet(collection: Collection, where: Json) -> Iterator[str]:
    """Yield the fields that `where` compares as text, though they look like numbers or dates."""
    for name, condition in where.items():
        if name in ("$and", "$or", "$nor"):
            for part in condition:
                yield from compared_by_alphabet(collection, part)
        elif collection.column(name).misleading and any(
            isinstance(node, dict) and node.keys() & _ORDERINGS for node in walk(condition)
        ):
            yield name


def matcher(pattern: object) -> Callable[[Value], Any]:
    """Compile `pattern` to a search function. RE2 runs in linear time, whatever the pattern."""
    options = re2.Options()
    options.log_errors = False
    try:
        search = re2.compile(f"(?m){pattern}", options).search
    except re2.error as error:
        reason = (
            error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        )
        raise ObjectError(
            f"Bad pattern: {reason}. It is RE2: no lookaround, no backreferences."
        ) from None
    return lambda value: (
        search(as_searchable(value)) if isinstance(value, str | Nested | int | float) else None
    )


def as_searchable(value: Value) -> str:
    return value.text if isinstance(value, Nested) else str(value)


def keep(column: Column, rows: Rows, test: Callable[[Value], Any]) -> list[int]:
    """Return the rows whose value, or an element of it, passes `test`.

    Each distinct value is tested once.
    """
    values = column.at(rows)
    passing = {value for value in set(values) if any(map(test, elements(value)))}
    return _where(rows, map(passing.__contains__, values))


def without(rows: Rows, unwanted: Iterable[int]) -> list[int]:
    return list(itertools.filterfalse(set(unwanted).__contains__, rows))


def _where(rows: Rows, flags: Iterable[object]) -> list[int]:
    return list(itertools.compress(rows, flags))


def _combine(collection: Collection, rows: Rows, name: str, parts: Any) -> Rows:
    if not isinstance(parts, list) or not parts or not all(isinstance(p, dict) for p in parts):
        raise ObjectError(f"{name} takes a list of conditions.")
    if name == "$and":
        for part in parts:
            rows = select(collection, rows, part)
        return rows
    found = {row for part in parts for row in select(collection, rows, part)}
    return sorted(found) if name == "$or" else without(rows, found)


def _apply_condition(column: Column, rows: Rows, field: str, condition: Any) -> Rows:
    if condition == {}:
        raise ObjectError(f"The condition on '{field}' is empty. Give a value or an operator.")
    for name, operand in condition.items() if isinstance(condition, dict) else [("$eq", condition)]:
        if name in ("$ne", "$nin", "$not"):
            opposite = {"$ne": {"$eq": operand}, "$nin": {"$in": operand}, "$not": operand}[name]
            rows = without(rows, _apply_condition(column, rows, field, opposite))
        elif name in ("$eq", "$in"):
            if name == "$in" and not isinstance(operand, list):
                raise ObjectError("$in and $nin take a list.")
            rows = _filter_in(column, rows, field, operand if name == "$in" else [operand])
        elif name in _ORDERINGS:
            rows = _filter_by_comparison(column, rows, field, _ORDERINGS[name], operand)
        elif name == "$exists":
            if operand not in (True, False):
                raise ObjectError("$exists takes true or false.")
            test = operator.is_not if operand else operator.is_
            rows = _where(rows, map(test, column.at(rows), itertools.repeat(MISSING)))
        elif name == "$regex":
            flags = f"(?{condition['$options']})" if condition.get("$options") else ""
            rows = keep(column, rows, matcher(f"{flags}{operand}"))
        elif name != "$options" or "$regex" not in condition:
            raise ObjectError(f"There is no operator '{name}'. {suggest(name, _OPERATORS)}")
    return rows


def _filter_in(column: Column, rows: Rows, field: str, operands: list[Any]) -> Rows:
    wanted = set(map(to_value, operands))
    if column.typed:
        # Text still finds a value as it is written, since the value may be an identifier.
        if not any(isinstance(value, str | tuple) for value in wanted):
            return _filter_in(column.typed, rows, field, operands)
        found = {
            row for each in (column, column.typed) for row in _rows_holding(each, rows, wanted)
        }
        return _where(rows, map(found.__contains__, rows))
    _require_comparable(column, field, wanted)
    return _rows_holding(column, rows, wanted)


def _rows_holding(column: Column, rows: Rows, wanted: set[Value]) -> Rows:
    if "list" in column.types:
        return _where(
            rows, (v in wanted or not wanted.isdisjoint(elements(v)) for v in column.at(rows))
        )
    return _where(rows, map(wanted.__contains__, column.at(rows)))


def _filter_by_comparison(
    column: Column, rows: Rows, field: str, compare: Callable[[Any, Any], bool], bound: Any
) -> Rows:
    if isinstance(bound, bool) or not isinstance(bound, str | int | float):
        raise ObjectError(f"{dumps(bound)} has no order. Compare with a number or a text.")
    if column.typed:
        column, bound = column.typed, _typed_bound(bound)
    _require_comparable(column, field, {bound})
    kinds = (str,) if isinstance(bound, str) else (int, float)
    if column.kinds.issubset(kinds):
        return _where(rows, map(compare, column.at(rows), itertools.repeat(bound)))
    if "list" in column.types:
        return keep(column, rows, lambda value: type(value) in kinds and compare(value, bound))
    return _where(rows, [type(v) in kinds and compare(v, bound) for v in column.at(rows)])


def _typed_bound(bound: str | float) -> Value:
    """Read a bound such as "1000" or "25 Mar 2024" as the strings of its column were read."""
    if not isinstance(bound, str) or not bound:
        return bound
    try:
        return typed({bound}, None).get(bound, bound)
    except Ambiguous as doubt:
        raise ObjectError(f"{doubt}. Give a number, or a date such as 2024-02-01.") from None


def _require_comparable(column: Column, field: str, operands: set[Value]) -> None:
    """Raise ObjectError if the operands' type can never match the column's.

    An empty result would wrongly suggest that there is no such object.
    """
    given = type_names(operands)
    if given and column.types and "list" not in column.types and not set(given) & set(column.types):
        held = " or ".join(column.types)
        raise ObjectError(f"'{field}' holds {held} values, and cannot match a {given[0]} value.")
    if given == ["text"] and column.types == ["number", "text"]:
        stored = {value for value in column.values if isinstance(value, str) and value}
        sought = {value for value in operands if isinstance(value, str) and value}
        if without_placeholders(sought) and not without_placeholders(stored):
            raise ObjectError(f"'{field}' holds numbers and placeholders. Compare with a number.")

"""Ordering objects by a field, and finding its sum, minimum and maximum."""

import decimal
from collections import Counter
from functools import cached_property
from typing import Any

from lockedroom.common.jsonish import Json
from lockedroom.common.text import shorten
from lockedroom.objects.loaders import cells, dates, strings
from lockedroom.objects.store import Collection, ObjectError, Rows
from lockedroom.objects.values import MISSING, Value, elements, to_json, to_value, type_names

_ABSENT = (MISSING, None, "")
# Enough digits to add any floats without rounding.
_EXACT = decimal.Context(prec=1000)


class Measure:
    """One field of a set, as quantities: its numbers or, if it has none, its dates or text."""

    def __init__(self, collection: Collection, rows: Rows, field: str) -> None:
        column = collection.column(field).compared
        self._field = field
        self._values = column.values
        self._types = column.types
        self._has_lists = "list" in column.types
        self._is_misleading = column.misleading
        self._rows = rows
        if column.misleading:
            # The cells that kept the column from having a type may be outside this set.
            typed, _ = strings.typed_alone(column.at(rows), assume_dot=False)
            if typed:
                self._values = column.values.copy()
                for row, value in zip(rows, typed, strict=True):
                    self._values[row] = value
                self._types, self._is_misleading = type_names(typed), False
        if self._has_lists:
            self._types = type_names(item for value in self._values for item in elements(value))

    def in_order(self, *, descending: bool) -> tuple[list[int], list[Value]]:
        """Return the sorted rows and their quantities. Rows without a quantity come last."""
        pick = max if descending else min
        best: dict[int, Any] = {}
        for row in self._rows:
            found: list[Any] = [v for v in elements(self._values[row]) if v in self._quantities]
            if found:
                best[row] = pick(found)
        order = sorted(best, key=best.__getitem__, reverse=descending)
        return order + [row for row in self._rows if row not in best], [best[n] for n in order]

    def aggregate(self, name: str, rows: Rows) -> tuple[Value, Json]:
        """Return the `sum`, `min` or `max` of some rows, and how many values were skipped."""
        if name == "sum" and self._types and "number" not in self._types:
            raise self._unusable("summed") if self._is_misleading else self._not_numbers()
        counts = self._counts(rows)
        usable: dict[Any, int] = {
            value: count for value, count in counts.items() if value in self._quantities
        }
        missing = sum(counts[value] for value in _ABSENT)
        others = counts.total() - missing - sum(usable.values())
        skipped = {"missing": missing, "notNumbers": others}
        if not usable:
            return None, skipped
        if name == "sum":
            return _exact_sum(usable), skipped
        return (min if name == "min" else max)(usable), skipped

    @cached_property
    def warning(self) -> Json:
        """A note for the result, if the values are ordered alphabetically."""
        if all(not isinstance(value, str) or dates.is_iso(value) for value in self._quantities):
            return {}
        return {"note": f"'{self._field}' is text, and was ordered by the alphabet."}

    def _counts(self, rows: Rows) -> Counter[Value]:
        values = map(self._values.__getitem__, rows)
        if self._has_lists:
            return Counter(item for value in values for item in elements(value) or [MISSING])
        return Counter(values)

    @cached_property
    def _quantities(self) -> set[Value]:
        distinct = self._counts(self._rows)
        if "number" in self._types:
            return {value for value in distinct if isinstance(value, int | float)}
        if self._types and "text" not in self._types:
            raise self._not_numbers()
        texts = {value for value in distinct if isinstance(value, str) and value}
        real = cells.without_placeholders(texts)
        if all(map(dates.is_iso, real)):
            return set(real)
        if self._is_misleading:
            raise self._unusable("put in order")
        return set(texts)

    def _not_numbers(self) -> ObjectError:
        return ObjectError(f"'{self._field}' holds {' or '.join(self._types)} values, not numbers.")

    def _unusable(self, action: str) -> ObjectError:
        texts = {value for value in self._counts(self._rows) if isinstance(value, str) and value}
        example = cells.stray_text(cells.without_placeholders(texts)) or min(texts, default="")
        return ObjectError(
            f"'{self._field}' cannot be {action}: values such as '{shorten(example, 40)}' keep it "
            "as text. If only some are like that, leave them out with `list` first."
        )


def summarise(measures: dict[str, Measure], rows: Rows) -> Json:
    """Return each named aggregate of the rows, and the values that each had to skip."""
    found = {name: measure.aggregate(name, rows) for name, measure in measures.items()}
    summary = {name: to_json(value) for name, (value, _) in found.items()}
    skipped = {name: counts for name, (_, counts) in found.items() if any(counts.values())}
    return summary | {"skipped": skipped} if skipped else summary


def _exact_sum(counts: dict[Value, int]) -> Value:
    """Add numbers as the decimals that they were written as, so that 0.1 and 0.2 give 0.3."""
    with decimal.localcontext(_EXACT):
        terms = (decimal.Decimal(repr(value)) * count for value, count in counts.items())
        total = sum(terms, decimal.Decimal())
        is_whole = abs(total) < 10**100 and total == int(total)
    return int(total) if is_whole else to_value(float(total))

"""The seven query operators. Each returns JSON, in which every set reports its full size."""

import hashlib
import heapq
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lockedroom.common.errors import suggest
from lockedroom.common.jsonish import Json, dumps
from lockedroom.common.text import shorten
from lockedroom.objects import filters
from lockedroom.objects.joining import Join, fields_to_match, sides
from lockedroom.objects.measuring import Measure, summarise
from lockedroom.objects.store import Collection, Column, ObjectError, ObjectStore, Rows
from lockedroom.objects.values import MISSING, Value, elements, to_json

# A handle, a collection's name, an id, or a list of any of these.
Ids = str | Sequence[str]

# An alias, because the method `Operators.list` shadows the built-in inside that class.
Shown = list[Json]

IDS_SHOWN = 50
IDS_SHOWN_OF_PART = 5
SMALL_SET = 10
SMALL_SET_CHARS = 6000
GROUPS_SHOWN = 30
MATCHES_SHOWN = 10
AROUND_MATCH = 80


@dataclass(frozen=True)
class ObjectSet:
    # Rows are in the collection's order unless `list` ordered them, each once.
    parts: dict[Collection, Rows]

    def __len__(self) -> int:
        return sum(map(len, self.parts.values()))

    def first(self, count: int) -> list[tuple[Collection, int]]:
        return [(each, row) for each, rows in self.parts.items() for row in rows[:count]][:count]

    def only(self) -> tuple[Collection, Rows]:
        if len(self.parts) != 1:
            found = ", ".join(collection.name for collection in self.parts) or "none"
            raise ObjectError(f"This needs objects of one collection, and was given: {found}.")
        return next(iter(self.parts.items()))


class Operators:
    """Runs queries on an ObjectStore, and keeps each resulting set under a handle.

    Handles are numbered in call order, so the same calls give the same results.
    """

    def __init__(self, store: ObjectStore, max_chars: int) -> None:
        self._store = store
        self._max_chars = max_chars
        self._handles: dict[str, ObjectSet] = {}

    def copy(self) -> "Operators":
        """Return a copy with the same handles. Its calls do not affect this one."""
        other = Operators(self._store, self._max_chars)
        other._handles = self._handles.copy()
        return other

    def list(
        self,
        collection: Ids,
        where: Json | None = None,
        *,
        order_by: str | None = None,
        descending: bool = False,
        limit: int | None = None,
        fields: Sequence[str] | None = None,
    ) -> Json:
        source, rows = self.resolve(collection).only()
        if descending and not order_by:
            raise ObjectError("`descending` needs `order_by`, the field to order by.")
        for name in fields or ():
            source.column(name)
        rows = filters.select(source, rows, where or {})
        extra: Json = {"matched": len(rows)} if limit else {}
        if order_by:
            measure = Measure(source, rows, order_by)
            rows, ranks = measure.in_order(descending=descending)
            extra |= measure.warning
            if limit and limit < len(ranks) and ranks[limit] == ranks[limit - 1]:
                extra["tiesLeftOut"] = ranks[limit:].count(ranks[limit])
            if len(ranks) < len(rows):
                extra["unordered"] = len(rows) - len(ranks)
        if doubtful := next(filters.compared_by_alphabet(source, where or {}), None):
            extra["note"] = f"'{doubtful}' is text, and was compared by the alphabet."
        if limit:
            # Not a range, which to a Column means every row.
            rows = [*rows[:limit]]
        answer = self._describe(source, rows) | extra
        if fields or limit:
            return answer | {"objects": self._show_some(ObjectSet({source: rows}), fields)}
        return answer | self._fields_if_small(source, rows)

    def grep(self, collection: Ids, pattern: str, fields: Sequence[str] | None = None) -> Json:
        source, rows = self.resolve(collection).only()
        search = filters.matcher(pattern)
        textual = [
            name for name, column in source.columns.items() if {"text", "list"} & {*column.types}
        ]
        names = fields or textual
        found = sorted(
            {row for name in names for row in filters.keep(source.column(name), rows, search)}
        )
        matches = [
            {"id": source.id_of(row), "field": name, "text": _match_context(value, *match.span())}
            for row in found[: min(MATCHES_SHOWN, self._max_chars // 600)]
            for name in names
            for value in elements(source.column(name).values[row])[:20]
            if (match := search(value))
        ]
        answer = {**self._describe(source, found), "firstMatches": matches[:MATCHES_SHOWN]}
        if not (found or fields) and len(textual) < len(source.columns):
            answer["note"] = "Only text was searched. To search numbers, name them in `fields`."
        return answer | self._fields_if_small(source, found)

    def get(self, id: Ids, fields: Sequence[str] | None = None) -> Json:
        if isinstance(id, str) and (found := self._store.find(id)):
            return self._show(*found, fields)
        wanted = self.resolve(id)
        shown = self._show_some(wanted, fields)
        return {"objects": shown, "total": len(wanted), "truncated": len(shown) < len(wanted)}

    def group(
        self,
        ids: Ids,
        key: str | None = None,
        *,
        order_by: str = "total",
        descending: bool = True,
        **aggregates: str | None,
    ) -> Json:
        """Split a set by `key`, or keep it whole. `sum`, `min` and `max` each name a field."""
        source, rows = self.resolve(ids).only()
        measures = {name: Measure(source, rows, of) for name, of in aggregates.items() if of}
        note: Json = {}
        for name in sorted(measures.keys() - {"sum"}):
            note |= measures[name].warning
        if key is None:
            if not measures:
                raise ObjectError("Give a `key` to split by, or a field as `sum`, `min` or `max`.")
            return summarise(measures, rows) | {"count": len(rows)} | note
        if order_by != "total" and order_by not in measures:
            raise ObjectError(f"To order by {order_by}, give a field as `{order_by}`.")
        column = source.column(key)
        groups = _split(column, rows)
        ranks: dict[Value, Any] = {
            value: len(part)
            if order_by == "total"
            else measures[order_by].aggregate(order_by, part)[0]
            for value, part in groups.items()
        }
        count = max(1, min(GROUPS_SHOWN, self._max_chars // (400 + 100 * len(measures))))
        ranked = [value for value in groups if ranks[value] is not None]
        first = (heapq.nlargest if descending else heapq.nsmallest)(
            count, ranked, key=ranks.__getitem__
        )
        shown = [
            _label(column, value, groups[value][0])
            | summarise(measures, groups[value])
            | self._describe(source, groups[value], IDS_SHOWN_OF_PART)
            for value in (first + [value for value in groups if ranks[value] is None])[:count]
        ]
        is_cut = len(shown) < len(groups)
        return {"groups": shown, "total": len(groups), "truncated": is_cut} | note

    def count(self, ids: Ids) -> Json:
        size = len(self.resolve(ids))
        return {"count": size, "total": size}

    def sample(self, ids: Ids, n: int) -> Json:
        """Pick `n` objects at random. The set is the seed, so it always gives the same sample."""
        source, rows = self.resolve(ids).only()
        seed = hashlib.sha256(f"{source.name} {len(rows)} {[*rows[:100]]}".encode()).digest()
        chosen = sorted(random.Random(seed).sample(rows, min(n, len(rows))))
        answer = {**self._describe(source, chosen), "sampledFrom": len(rows)}
        return answer | self._fields_if_small(source, chosen)

    def join(self, left_ids: Ids, right_collection: Ids, on: str | dict[str, str]) -> Json:
        left, left_rows = self.resolve(left_ids).only()
        right, right_rows = self.resolve(right_collection).only()
        fields = fields_to_match(self._store, left, right, on)
        join = Join.of(*sides(left, left_rows, right, right_rows, fields))
        alone = join.left.rows_without(join.left_keys)
        found = join.right.rows_with(join.right_keys)
        answer = {
            **self._describe(right, found),
            "unmatched": len(alone),
            "leftWithPartner": self._describe(
                left, join.left.rows_with(join.left_keys), IDS_SHOWN_OF_PART
            ),
            "leftWithoutPartner": self._describe(left, alone, IDS_SHOWN_OF_PART),
        }
        if not join.left_keys and join.left.types != join.right.types:
            answer["note"] = f"The fields' types differ: {join.left.types} and {join.right.types}."
        if join.left.is_misleading or join.right.is_misleading:
            answer["note"] = "A field's numbers or dates stayed as written, and may not match."
        if "" in join.left_keys:
            answer["note"] = (
                'Empty fields matched each other. To stop that, first list {"$ne": ""}.'
            )
        return answer | self._fields_if_small(right, found)

    def resolve(self, ids: Ids) -> ObjectSet:
        if isinstance(ids, str):
            return self._resolve_one(ids)
        parts: dict[Collection, set[int]] = defaultdict(set)
        for name in dict.fromkeys(ids):
            for collection, rows in self._resolve_one(name).parts.items():
                parts[collection].update(rows)
        return ObjectSet({collection: sorted(rows) for collection, rows in parts.items()})

    def _resolve_one(self, name: str) -> ObjectSet:
        collections = self._store.collections
        if name in self._handles:
            return self._handles[name]
        if name in collections:
            return ObjectSet({collections[name]: range(len(collections[name].keys))})
        if found := self._store.find(name):
            return ObjectSet({found[0]: [found[1]]})
        near = collections.get(name.partition(":")[0]) or collections.get(name.rpartition("/")[0])
        if near and near.keys:
            example = f"Ids look like {near.id_of(0)}."
            raise ObjectError(f"There is no object '{shorten(name, 80)}'. {example}")
        raise ObjectError(
            f"There is no collection, handle or id '{shorten(name, 80)}'. "
            + suggest(name, collections)
        )

    def _describe(self, collection: Collection, rows: Rows, most: int = IDS_SHOWN) -> Json:
        handle = f"#{len(self._handles) + 1}"
        self._handles[handle] = ObjectSet({collection: rows})
        ids = [collection.id_of(row) for row in rows[:most]]
        while len(dumps(ids)) > self._max_chars // 2 and ids:
            ids.pop()
        return {"ids": ids, "total": len(rows), "truncated": len(ids) < len(rows), "handle": handle}

    def _fields_if_small(self, collection: Collection, rows: Rows) -> Json:
        """Show a small set's objects, all or none, to save a call to `get`."""
        if not 0 < len(rows) <= SMALL_SET:
            return {}
        shown = [self._show(collection, row, None) for row in rows]
        fits = len(dumps(shown)) <= min(SMALL_SET_CHARS, self._max_chars // 3)
        return {"objects": shown} if fits else {}

    def _show_some(self, wanted: ObjectSet, names: Sequence[str] | None) -> Shown:
        shown: Shown = []
        room = self._max_chars
        for collection, row in wanted.first(IDS_SHOWN):
            one = self._show(collection, row, names)
            room -= len(dumps(one))
            if room < 0 and shown:
                break
            shown.append(one)
        return shown

    def _show(self, collection: Collection, row: int, names: Sequence[str] | None) -> Json:
        fields = collection.fields_of(row, names)
        shown: Json = {
            "id": collection.id_of(row),
            "fields": fields,
            "source": collection.source_of(row),
        }
        if len(dumps(fields)) > self._max_chars:
            long = sum(len(dumps(value)) > 200 for value in fields.values())
            cut = {
                name: _truncate(value, self._max_chars // max(long, 1))
                for name, value in fields.items()
            }
            shown |= {"fields": cut, "truncated": True}
        return shown


def _split(column: Column, rows: Rows) -> dict[Value, list[int]]:
    groups: dict[Value, list[int]] = defaultdict(list)
    pairs = zip(rows, column.compared.at(rows), strict=True)
    if "list" in column.types:
        for row, value in pairs:
            for element in dict.fromkeys(elements(value) or [value]):
                groups[element].append(row)
    else:
        for row, value in pairs:
            groups[value].append(row)
    return groups


def _label(column: Column, value: Value, row: int) -> Json:
    """Name a group by its value, as one of its rows writes it."""
    if value is MISSING:
        return {"missing": True}
    spellings = zip(
        elements(column.compared.values[row]), elements(column.values[row]), strict=True
    )
    written = next((text for typed, text in spellings if typed == value), value)
    return {"value": _truncate(to_json(written), 200)}


def _truncate(value: object, most: int) -> object:
    text = value if isinstance(value, str) else dumps(value)
    return (
        value if len(text) <= most else f"{text[:most]} [... {len(text) - most:,} more characters]"
    )


def _match_context(value: Value, start: int, end: int) -> str:
    text = filters.as_searchable(value)
    return text[max(0, start - AROUND_MATCH) : min(end, start + AROUND_MATCH) + AROUND_MATCH]

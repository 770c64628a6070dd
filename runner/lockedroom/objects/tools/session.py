"""Running the object tools' calls, and remembering which call made each handle."""

import copy
import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from lockedroom.common.jsonish import Json, dumps
from lockedroom.objects import ObjectStore, Operators
from lockedroom.tools.toolbox import Arguments

MAX_FILES_READ = 1000
LEFT_SETS = ("leftWithPartner", "leftWithoutPartner")
_SET_ARGUMENTS = ("collection", "id", "ids", "left_ids", "right_collection")


@dataclass(frozen=True)
class ObjectCall:
    name: str
    arguments: Arguments

    def __str__(self) -> str:
        return f"{self.name} {dumps(self.arguments.model_dump(exclude_defaults=True))}"

    def inputs(self, arguments: Iterable[str] = _SET_ARGUMENTS) -> list[str]:
        """Return the handles, collections and ids that it was given."""
        given = (getattr(self.arguments, name, []) for name in arguments)
        return [name for each in given for name in ([each] if isinstance(each, str) else each)]


@dataclass(frozen=True)
class Origin:
    """Where a handle came from."""

    call: ObjectCall
    #: Which of the call's sets it is. Empty for the main one.
    part: str
    #: The caller decided its size, by listing ids or giving a limit, so the size is no finding.
    is_picked: bool


class Session:
    def __init__(self, store: ObjectStore, max_chars: int) -> None:
        self._store = store
        self._operators = Operators(store, max_chars)
        self.origins: dict[str, Origin] = {}

    def copy(self) -> Self:
        """Return a copy with the same handles. Its calls do not affect this session."""
        other = copy.copy(self)
        other._operators, other.origins = self._operators.copy(), self.origins.copy()
        return other

    def run(self, call: ObjectCall) -> Json:
        """Run a call. Raises ObjectError."""
        answer: Json = getattr(self._operators, call.name)(**dict(call.arguments))
        is_picked = self.any_picked(call.inputs())
        for part, each in sets_in(answer):
            if call.name == "join" and not part:
                picked = self._picks_partners(call)
            else:
                picked = is_picked or self._sets_size(call, answer)
            self.origins[each["handle"]] = Origin(call, part, picked)
        return answer

    def any_picked(self, names: Iterable[str]) -> bool:
        """Return whether any name is an id, or a handle of a set whose size the caller decided."""
        return any(
            self.origins[name].is_picked
            if name in self.origins
            else name not in self._store.collections
            for name in names
        )

    def handles_behind(self, call: ObjectCall) -> list[str]:
        """Return the handles that a call uses, directly or through others, the oldest first."""
        found: set[str] = set()
        waiting = call.inputs()
        while waiting:
            if (name := waiting.pop()) in self.origins and name not in found:
                found.add(name)
                waiting += self.origins[name].call.inputs()
        return sorted(found, key=lambda handle: int(handle[1:]))

    def files_read(self, call: ObjectCall, answer: Json) -> list[str]:
        """Return the files of a call's tables, and of the documents it searched or showed."""
        given = dict(call.arguments)
        if call.name in ("grep", "group", "join") or given.get("where") or given.get("order_by"):
            return self.files_of(call.inputs())
        tables = [name for name in call.inputs() if not self._has_documents(name)]
        return self.files_of(tables + objects_shown(answer))

    def files_of(self, names: Iterable[str]) -> list[str]:
        """Return the case files that hold these handles, collections and ids."""
        files: set[str] = set()
        for name in set(names):
            for collection, rows in self._operators.resolve(name).parts.items():
                files.update([collection.file] if collection.file else map(collection.id_of, rows))
        return heapq.nsmallest(MAX_FILES_READ, set(map(self._store.case_file, files)))

    def _has_documents(self, name: str) -> bool:
        return any(collection.file is None for collection in self._operators.resolve(name).parts)

    def _sets_size(self, call: ObjectCall, answer: Json) -> bool:
        """Return whether a call's own arguments gave the size of its result."""
        if call.name == "sample":
            return bool(answer["total"] < answer["sampledFrom"])
        if call.name != "list":
            return False
        source, _ = self._operators.resolve(call.inputs()).only()
        on_key = dict(call.arguments)["where"].get(source.key_field)
        lists_keys = isinstance(on_key, dict) and "$in" in on_key and answer["total"] > 0
        return lists_keys or bool(answer["total"] < answer.get("matched", 0))

    def _picks_partners(self, join: ObjectCall) -> bool:
        """Return whether the caller decided the size of a join's right-hand set.

        One person's calls are a finding. A picked set that is joined to itself is not.
        """
        left, right = join.inputs(["left_ids"]), join.inputs(["right_collection"])
        source, _ = self._operators.resolve(left).only()
        target, _ = self._operators.resolve(right).only()
        on = dict(join.arguments)["on"]
        named = {on} if isinstance(on, str) else set(on.values())
        if isinstance(on, dict) and on.keys() != {"left", "right"}:
            named |= on.keys()
        finds_itself = source is target and named == {source.key_field}
        return self.any_picked(right) or (finds_itself and self.any_picked(left))


def sets_in(answer: Json) -> Iterator[tuple[str, Json]]:
    """Yield each set in a result, with a label that says which one it is."""
    if "handle" in answer:
        yield "", answer
    yield from ((name, answer[name]) for name in LEFT_SETS if name in answer)
    for group in answer.get("groups", ()):
        yield f"the group {dumps(group['value']) if 'value' in group else 'with no value'}", group


def objects_shown(answer: Json) -> list[str]:
    """Return the ids of the objects whose fields a result shows."""
    return [each["id"] for each in answer.get("objects", [answer] if "fields" in answer else [])]

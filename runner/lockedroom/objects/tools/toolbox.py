"""The `objects` tool set."""

from functools import partial

from lockedroom.common.jsonish import Json
from lockedroom.common.logs import log
from lockedroom.common.settings import SandboxSettings
from lockedroom.common.text import counted, shorten
from lockedroom.objects import ObjectError, ObjectStore
from lockedroom.objects.store import Column
from lockedroom.objects.tools.arguments import OPERATORS
from lockedroom.objects.tools.computations import Recomputed, recompute
from lockedroom.objects.tools.session import ObjectCall, Session, objects_shown, sets_in
from lockedroom.records.results import ToolResult
from lockedroom.tools.toolbox import Arguments, Tool, Toolbox

MAX_LISTED = 200
MAX_FIELDS_LISTED = 60
MAX_PROBLEMS_LISTED = 20
_MISLEADING = ": $gt and $lt go by the alphabet, not by size or time"


class ObjectToolbox(Toolbox):
    def __init__(self, store: ObjectStore, settings: SandboxSettings) -> None:
        self.store = store
        self._session = Session(store, settings.max_output)
        tools = [
            Tool(name, about, arguments, partial(_run, self._session, name))
            for name, (arguments, about) in OPERATORS.items()
        ]
        super().__init__(tools, briefing=describe_objects(store))

    def recompute(self, command: str, output: str) -> Recomputed:
        """Run a call again, with this run's handles, and compare it with a claimed output."""
        return recompute(self._session, command, output)


def _run(session: Session, name: str, given: Arguments, _seconds: float) -> ToolResult:
    call = ObjectCall(name, given)
    try:
        answer = session.run(call)
    except ObjectError as error:
        return ToolResult.error(str(error), files_read=[])
    return ToolResult.of(
        answer,
        truncated=answer.get("truncated", False),
        touched=_ids_in(answer),
        files_read=session.files_read(call, answer),
    )


def _ids_in(answer: Json) -> list[str]:
    listed = [object_id for _, each in sets_in(answer) for object_id in each["ids"]]
    return list(dict.fromkeys(listed + objects_shown(answer)))


def _describe_type(column: Column) -> str:
    types = " or ".join(column.compared.types) or "empty"
    if column.typed:
        types = "text, compared as " + ("ISO dates or times" if types == "text" else types)
    return types + (_MISLEADING if column.misleading else "")


def describe_objects(store: ObjectStore) -> str:
    """Describe the data's shape without its content, and warn the user of problems."""
    lines = [
        "The files have been loaded as objects. Every set that a tool returns has a handle, which "
        "any tool takes in place of the set. Cite an object by its id, and quote its fields as "
        "`get` shows them; one quote may span several. A small set comes with its fields.\n\n"
        "To back a count or a sum, cite the call in the verdict's `computations`, and "
        'the host runs it again: [{"command": "count {\\"ids\\": \\"#3\\"}", "output": "42"}]. '
        "The output is the bare count or sum, or the result's JSON, in which you may leave out "
        "fields but no item of a list.\n\nCollections:"
    ]
    for collection in list(store.collections.values())[:MAX_LISTED]:
        fields = [
            f"{shorten(name, 60)} ({_describe_type(column)})"
            for name, column in collection.columns.items()
        ]
        size = counted(len(collection.keys), "object")
        lines.append(f"- {collection.name}, {size}: {', '.join(_first(fields, MAX_FIELDS_LISTED))}")
    if len(store.collections) > MAX_LISTED:
        lines.append(f"- and {len(store.collections) - MAX_LISTED:,} more")
    relations = [f"- {relation}" for relation in store.relations]
    lines += ["Relations:", *_first(relations, MAX_LISTED)] if relations else []
    unloaded = [f"- {file}" for file in store.unloaded]
    lines += (
        ["Files that could not be loaded:", *_first(unloaded, MAX_PROBLEMS_LISTED)]
        if unloaded
        else []
    )
    for problem in _first([f"{p.file}: {p.message}" for p in store.problems], MAX_PROBLEMS_LISTED):
        log.warning(problem)
    return "\n".join(lines)


def _first(items: list[str], most: int) -> list[str]:
    return items if len(items) <= most else [*items[:most], f"and {len(items) - most:,} more"]

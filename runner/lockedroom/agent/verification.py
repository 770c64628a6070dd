"""Checking a verdict that any agent or person wrote, with no model."""

import dataclasses
import json
import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lockedroom.agent.outcome import Outcome, ending
from lockedroom.agent.spec import RunSpec
from lockedroom.agent.toolsets import open_toolbox
from lockedroom.cases import Case, CaseSource, open_case
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json, read_json, storable
from lockedroom.common.settings import RunSettings
from lockedroom.documents.collecting import open_sources
from lockedroom.records.events import DocumentsEvent, Event, RulingEvent
from lockedroom.records.trace import Trace
from lockedroom.verdicts.builtin import Answer, DetectiveVerdict
from lockedroom.verdicts.recomputing import make_verifier
from lockedroom.verdicts.schema import AnySchema, PydanticSchema, SchemaSource
from lockedroom.verdicts.task import Task, make_task

VerdictSource = Mapping[str, Any] | str | os.PathLike[str]


def check_verdict(
    source: CaseSource,
    given: VerdictSource,
    schema: SchemaSource | None,
    options: Mapping[str, Any],
) -> Trace:
    """Return the check as the trace of a run with no steps, which is kept only in memory."""
    settings, verdict, began = RunSettings.of(options), _load(given), time.time()
    with ExitStack() as stack:
        case = stack.enter_context(open_case(source, settings))
        task = _task_for(case, verdict, settings.question, schema)
        sources = stack.enter_context(open_sources(case, settings))
        toolbox = (
            stack.enter_context(open_toolbox(sources, settings))
            if settings.tools == "objects"
            else None
        )
        verification = make_verifier(sources, task, settings, toolbox).verify(
            verdict, settings.deadline
        )
        events: list[Event] = [
            RunSpec(case, task, settings).start_event(),
            DocumentsEvent(read=sources.count_read(), unread=sources.unread),
            RulingEvent(step=0, call_id=None, ruling=verification),
        ]
    trace = Trace(Path(os.devnull), events)
    trace.append(ending(trace, task, " ".join(verification.problems) or None))
    for event in trace.events:
        event.time = began if event is events[0] else time.time()
    return trace


def outcome_of(trace: Trace) -> Outcome:
    return Outcome.of(trace).model_copy(update={"trace": None})


def _load(given: VerdictSource) -> Json:
    name = "The verdict" if isinstance(given, Mapping) else str(given)[:200]
    try:
        if isinstance(given, Mapping):
            verdict = storable(json.loads(json.dumps(dict(given))))
        else:
            verdict = read_json(Path(given))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}. Correct it there.") from None
    if not isinstance(verdict, dict):
        raise InputError(
            f'{name} is not an object. Write {{"answer": ..., "evidence": [{{"source": ..., '
            '"quote": ...}]}.'
        )
    # What `investigate --json` printed. Its own findings are not taken on trust.
    is_result = {"status", "citations"} <= verdict.keys() and isinstance(
        verdict.get("verdict"), dict
    )
    return dict(verdict["verdict"] if is_result else verdict)


def _task_for(case: Case, verdict: Json, question: str | None, schema: SchemaSource | None) -> Task:
    """Use the given schema or the case's own. Otherwise go by the verdict's shape."""
    if case.manifest or schema is not None:
        task = make_task(case, question, schema)
        if task.kind == "custom" or (task.kind == "detective" and "evidenceChain" in verdict):
            return task
        task = task if task.kind == "question" else dataclasses.replace(task, key=None)
    else:
        task = Task("question", None, question, AnySchema(), None)
    if "evidenceChain" in verdict:
        return Task("detective", None, task.question, PydanticSchema(DetectiveVerdict), None)
    is_builtin = not PydanticSchema(Answer).problems(verdict, 0)
    return dataclasses.replace(
        task, kind="question" if is_builtin else "custom", schema=AnySchema()
    )

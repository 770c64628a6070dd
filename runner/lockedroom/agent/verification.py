"""Checking a verdict or a text that any agent or person wrote."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lockedroom.agent.fact_checking import check_text
from lockedroom.agent.outcome import Outcome, ending
from lockedroom.agent.run import Run
from lockedroom.agent.spec import RunSpec
from lockedroom.cases import CaseSource, open_case
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json, read_json, storable
from lockedroom.common.settings import RunSettings, flag_of
from lockedroom.documents.prose_files import read_prose
from lockedroom.models import providers
from lockedroom.records.events import RulingEvent
from lockedroom.records.trace import Trace
from lockedroom.records.writer import Listener
from lockedroom.verdicts.schema import SchemaSource
from lockedroom.verdicts.tasks import task_for_verdict

VerdictSource = Mapping[str, Any] | str | os.PathLike[str]


def check_verdict(
    source: CaseSource,
    given: VerdictSource,
    schema: SchemaSource | None,
    options: Mapping[str, Any],
    trace_path: Path | None = None,
    listener: Listener | None = None,
) -> Trace:
    """Return the check as a trace. Unless an agent ran, it has no steps and is only in memory."""
    settings = RunSettings.of(options)
    if isinstance(given, str | os.PathLike):
        text = read_prose(Path(given), settings)
        if text is not None:
            if schema is not None or settings.question:
                raise InputError(f"{given} is a text, so leave out --schema and --question.")
            _refuse_unused(options, trace_path, has_agent=bool(settings.model))
            return check_text(source, Path(given), text, settings, trace_path, listener)
    _refuse_unused(options, trace_path, has_agent=False)
    verdict = _load(given)
    endpoint = providers.resolve(settings) if settings.model else None
    judge = providers.resolve_judge(settings, endpoint)
    if settings.base_url and not (endpoint or judge):
        raise InputError("--base-url needs --model too: the name that the server has for it.")
    with open_case(source, settings) as case:
        task = task_for_verdict(case, verdict, settings.question, schema)
        with Run(RunSpec(case, task, settings).judged_by(judge)) as run:
            run.trace = trace = Trace(Path(os.devnull), [])
            trace.add(run.spec.first_event())
            run.record_documents()
            ruling = run.verifier().verify(verdict, settings.deadline)
    trace.add(RulingEvent(step=0, call_id=None, ruling=ruling))
    trace.add(ending(trace, task, " ".join(ruling.problems) or None))
    return trace


def outcome_of(trace: Trace) -> Outcome:
    is_on_disk = trace.path != Path(os.devnull)
    return Outcome.of(trace).model_copy(update={"trace": trace.path if is_on_disk else None})


def _refuse_unused(options: Mapping[str, Any], trace_path: Path | None, *, has_agent: bool) -> None:
    given = {**options, "trace": trace_path}
    for name in ("max_steps", "max_tokens", "max_cost", "trace"):
        if given.get(name) is not None and not has_agent:
            raise InputError(f"{flag_of(name)} is only for a text, with --model. Leave it out.")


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

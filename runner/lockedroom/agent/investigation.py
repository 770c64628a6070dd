"""Choosing the model, the case and the task from what the user gave."""

import dataclasses
import os
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lockedroom.agent import resume
from lockedroom.agent.budget import REJECTED_TOO_OFTEN, is_out_of_tries
from lockedroom.agent.executor import Approver
from lockedroom.agent.judging import had_judge
from lockedroom.agent.outcome import Outcome
from lockedroom.agent.run import Run
from lockedroom.agent.spec import RunSpec
from lockedroom.cases import Case, CaseSource, open_case
from lockedroom.common import bundled
from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.common.settings import CHECKS_VERSION, PathLike, RunSettings
from lockedroom.models import prices, providers
from lockedroom.models.base import Model
from lockedroom.models.providers import Endpoint
from lockedroom.models.rate_limit import RateLimiter
from lockedroom.models.recorded import RecordedModel
from lockedroom.models.secrets import real_keys
from lockedroom.records.events import TurnEvent
from lockedroom.records.trace import Trace, read_trace
from lockedroom.records.writer import Listener
from lockedroom.runtime.workspace import WorkOutputs
from lockedroom.verdicts.schema import SchemaSource
from lockedroom.verdicts.tasks import make_task, task_recorded_in

HOW_TO_NAME_A_MODEL = (
    "Name one with --model (MODEL= for make), such as gemini/gemini-3.8-flash or ollama/qwen3."
)


class Investigation:
    """An open case that takes questions. `Conversation` is its public face."""

    def __init__(
        self,
        source: CaseSource | None,
        options: Mapping[str, Any],
        *,
        trace: PathLike | None,
        resume_from: PathLike | None,
        approve: Approver | None,
        outputs: WorkOutputs,
        listener: Listener | None = None,
    ) -> None:
        if approve is not None and not callable(approve):
            raise InputError("approve= takes a function, which is given each ToolCall.")
        self._options = options
        self._trace_path = None if trace is None else Path(trace)
        self._approve = approve
        self._outputs = outputs
        self._listener = listener
        self._earlier = None if resume_from is None else read_trace(Path(resume_from))
        self._run: Run | None = None
        self._is_closed = False
        self._answering = threading.Lock()
        with ExitStack() as stack:
            if earlier := self._earlier:
                settings = _settings_to_resume(earlier, options)
                self._case = stack.enter_context(resume.case_of(earlier, settings, source))
                _require_same_files(earlier, self._case)
                if approve is None:
                    _refuse_without("approve", earlier)
            else:
                settings = RunSettings.of(options)
                stands_in = source is None
                source = settings.workspace if stands_in else source
                if source is None:
                    raise InputError(
                        "Name a case to investigate, a --workspace, or a trace to --resume."
                    )
                self._case = stack.enter_context(open_case(source, settings, stands_in=stands_in))
            self._settings = settings
            is_live = settings.model or settings.base_url
            self._endpoint = providers.resolve(settings) if is_live else None
            self._stack = stack.pop_all()

    @property
    def needs_question(self) -> bool:
        """Whether `ask` has nothing to work on unless it is given a question."""
        if self._run:
            return True
        if self._options.get("question") is not None:
            return False
        return self._earlier.is_finished if self._earlier else self._case.manifest is None

    def require_model(self) -> None:
        """Raise InputError if there is no model to take a follow-up."""
        if self._endpoint is None:
            raise InputError(
                "A follow-up needs a model, since a recording answers only its own question. "
                + HOW_TO_NAME_A_MODEL
            )

    def ask(
        self, question: str | None, schema: SchemaSource | None, *, is_last: bool = False
    ) -> Outcome:
        """Answer a question. With `is_last`, the sandbox is not kept for another."""
        if self._is_closed:
            raise InputError("This conversation is closed. Open another, with resume= its trace.")
        if not self._answering.acquire(blocking=False):
            raise InputError("This conversation is still answering. Ask one question at a time.")
        try:
            spec = self._next_spec(question, schema)
            if self._run is None:
                spec, self._model = choose_model(spec, self._endpoint, self._options.get("tools"))
                self._stack.callback(self._model.close)
            spec = spec.judged_by(providers.resolve_judge(spec.settings, self._endpoint))
            self._run = self._run or self._stack.enter_context(Run(spec, self._approve))
            self._run.spec = spec
            try:
                return self._run.answer(self._model, is_last=is_last)
            except BaseException:
                self.close()
                raise
        finally:
            self._answering.release()

    def close(self) -> None:
        self._is_closed = True
        self._stack.close()

    def _next_spec(self, question: str | None, schema: SchemaSource | None) -> RunSpec:
        """Decide whether this is a first question, a follow-up, or the rest of an earlier run."""
        if self._run:
            if question is None:
                raise InputError('A follow-up needs a question, as in ask("Who else knew?").')
            earlier: Trace | None = self._run.trace
            is_follow_up = True
        else:
            question = self._options.get("question") if question is None else question
            earlier = self._earlier
            is_follow_up = earlier is not None and _is_follow_up(earlier, question)
        settings = self._settings
        if question is not None:
            checked = RunSettings.of({"question": question}).question
            settings = settings.model_copy(update={"question": checked})
        if is_follow_up:
            self.require_model()
            settings = _with_current_checks(settings, self._options)
        elif earlier:
            _require_resumable(earlier, settings, schema)
        if earlier and not is_follow_up and schema is None:
            task = task_recorded_in(earlier.start, self._case)
        else:
            task = make_task(self._case, settings.question, schema)
        as_code = {"approve": self._approve is not None, "schema": isinstance(schema, type)}
        return RunSpec(
            self._case,
            task,
            settings,
            self._trace_path,
            self._listener,
            given_as_code=[name for name, is_code in as_code.items() if is_code],
            earlier=earlier,
            # An open sandbox already has them.
            outputs=WorkOutputs() if self._run else self._outputs,
            is_follow_up=is_follow_up,
        )


def choose_model(
    run: RunSpec,
    endpoint: Endpoint | None,
    wanted_tools: str | None,
    limiter: RateLimiter | None = None,
) -> tuple[RunSpec, Model]:
    """Return the model, and the run as that model needs it.

    With no endpoint, the model is the case's recording. Raises InputError if none fits the run.
    """
    if endpoint is None:
        return _replay_recording(run, wanted_tools)
    if run.settings.max_cost:
        prices.require_price(endpoint)
        spent = run.earlier.current.all(TurnEvent) if run.earlier and not run.is_follow_up else []
        if any(event.turn.usage.cost is None for event in spent):
            log.warning("Some earlier steps have no price, so --max-cost does not count them.")
    from lockedroom.models.remote import RemoteModel

    run = dataclasses.replace(run, secrets=real_keys(endpoint), limiter=limiter)
    return run, RemoteModel(endpoint, limiter)


def _recording_of(case: Case) -> Trace | None:
    path = bundled.RECORDINGS / f"{case.identity.name}.jsonl"
    return read_trace(path) if case.bundled and path.exists() else None


def _replay_recording(run: RunSpec, wanted_tools: str | None) -> tuple[RunSpec, Model]:
    recording = _recording_of(run.case)
    if recording is None:
        name = run.case.identity.name
        raise InputError(f"{name} has no recorded run, so it needs a model. {HOW_TO_NAME_A_MODEL}")
    start, tools = recording.start, recording.settings["tools"]
    if (start.kind, start.question, tools) != (
        run.task.kind,
        run.task.question,
        wanted_tools or tools,
    ):
        raise InputError(
            f"The recorded run of {start.case.name} has its own question and --tools {tools}, "
            f"so this needs a model. {HOW_TO_NAME_A_MODEL}"
        )
    settings = run.settings.model_copy(update={"tools": tools})
    judge = recording if settings.judge and had_judge(recording) else None
    turns = [event.turn for event in recording.all(TurnEvent)]
    run = dataclasses.replace(run, settings=settings, replayed=True, judge=judge)
    return run, RecordedModel(turns)


def _settings_to_resume(earlier: Trace, options: Mapping[str, Any]) -> RunSettings:
    if earlier.start.program:
        raise InputError(f"{earlier.path} is the run of another agent. Start that agent again.")
    settings = resume.settings_of(earlier, options)
    if settings.tools != earlier.settings.get("tools"):
        raise InputError("A resumed run keeps its --tools. Start a new run to change it.")
    return settings


def _with_current_checks(settings: RunSettings, given: Mapping[str, Any]) -> RunSettings:
    """A new question gets today's checks, even in a trace that began with older ones."""
    if settings.checks_version == CHECKS_VERSION:
        return settings
    current = RunSettings.of({name: given.get(name) for name in ("judge", "strict")})
    names = {"judge", "strict", "checks_version"}
    return settings.model_copy(update=current.model_dump(include=names))


def _is_follow_up(earlier: Trace, question: str | None) -> bool:
    """Whether `question` is a new one. The last one again only goes on with it."""
    if question in (None, earlier.start.question):
        return False
    if not earlier.is_finished:
        raise InputError(
            f"{earlier.path} stopped in the middle of a question. Finish that with --resume "
            "alone, and then ask your --question."
        )
    return True


def _why_it_is_over(earlier: Trace) -> str | None:
    if earlier.end and earlier.end.status == "accepted":
        return f"already has {'an accepted' if earlier.end.judged else 'its'} verdict."
    if earlier.is_finished and earlier.has_final_ruling:
        return "already has its result."
    if earlier.end and earlier.end.abstained:
        return "ended with an abstention."
    if earlier.is_finished and is_out_of_tries(earlier):
        return f"cannot go on. {REJECTED_TOO_OFTEN}"
    return None


def _require_resumable(earlier: Trace, settings: RunSettings, schema: SchemaSource | None) -> None:
    if reason := _why_it_is_over(earlier):
        raise InputError(f"{earlier.path} {reason} To ask more, give a new --question.")
    if earlier.start.replayed and settings.model:
        raise InputError(f"{earlier.path} is a replay. Start a new run to use a model.")
    if not isinstance(schema, type):
        _refuse_without("schema", earlier)


def _refuse_without(name: str, earlier: Trace) -> None:
    """Raise InputError if the earlier run was given this argument, which a trace cannot store."""
    if name in earlier.start.given_as_code:
        raise InputError(f"That run was made with --{name} ({name}= in Python). Give it again.")


def _require_same_files(earlier: Trace, case: Case) -> None:
    itself = os.path.relpath(earlier.path.resolve(), case.identity.source)
    if changes := resume.case_changes(earlier.start.case, case.identity, may_be_new=itself):
        listed = "; ".join(changes[:5])
        raise InputError(f"The case is not as it was: {listed}. Restore it, or start a new run.")

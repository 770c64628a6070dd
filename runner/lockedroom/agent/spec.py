"""What defines a run, and how its trace, its sources and its tools are set up from that."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from lockedroom.agent import prompts
from lockedroom.agent.executor import Approver, ToolExecutor
from lockedroom.agent.outcome import ending
from lockedroom.agent.toolsets import open_toolbox
from lockedroom.cases import Case
from lockedroom.common.errors import InputError, SandboxError, describe_error
from lockedroom.common.jsonish import Json
from lockedroom.common.settings import RunSettings
from lockedroom.documents.catalog import Sources
from lockedroom.documents.collecting import open_sources
from lockedroom.models import providers
from lockedroom.models.secrets import real_keys
from lockedroom.records.environment import ShellIdentity
from lockedroom.records.events import (
    FOLLOW_UP_FORMAT,
    DocumentsEvent,
    PromptEvent,
    ResumeEvent,
    ShellEvent,
    StartEvent,
)
from lockedroom.records.trace import Trace
from lockedroom.records.turns import ToolCall
from lockedroom.records.writer import Listener, TraceWriter, new_trace_path
from lockedroom.runtime.base import IsolationBroken
from lockedroom.runtime.workspace import WorkOutputs
from lockedroom.tools.toolbox import Toolbox
from lockedroom.verdicts.recomputing import make_verifier
from lockedroom.verdicts.task import Task

installed_version = functools.cache(version)
_OF_EACH_QUESTION = {
    "lockedroom",
    "settings",
    "kind",
    "question",
    "questions",
    "verdict_schema",
    "replayed",
    "given_as_code",
}


class NothingToRead(InputError):
    """A row of a review has no text, so no model is asked about it."""


@dataclass(frozen=True)
class RunSpec:
    """Everything that defines one run, apart from its model."""

    case: Case
    task: Task
    settings: RunSettings
    trace_path: Path | None = None
    listener: Listener | None = None
    replayed: bool = False
    given_as_code: Sequence[str] = ()
    # The trace of the run that this one continues.
    earlier: Trace | None = None
    outputs: WorkOutputs = field(default_factory=WorkOutputs)
    # The agent, if it is not ours.
    program: Sequence[str] = ()
    secrets: Sequence[str] = field(default_factory=real_keys, repr=False)
    # `task` is a new question, which comes after those in `earlier`.
    is_follow_up: bool = False
    # Set by `opened_early`, which also closes them.
    early_sources: Sources | None = None
    early_toolbox: Toolbox | None = None

    def __post_init__(self) -> None:
        self.outputs.check()
        needs_sandbox = self.settings.workspace or self.outputs != WorkOutputs()
        if needs_sandbox and self.settings.tools in ("objects", "none"):
            raise InputError(
                f"--tools {self.settings.tools} has no /workspace. "
                "Use --tools shell, or leave out --workspace, --patch and --save."
            )

    @contextmanager
    def recording(self) -> Iterator[TraceWriter]:
        with self.open_trace() as trace, self.recording_in(trace):
            yield trace

    def open_trace(self) -> TraceWriter:
        path = self.trace_path or (self.earlier and self.earlier.path)
        return TraceWriter(
            path or new_trace_path(self.case.identity.name),
            secrets=self.secrets,
            listener=self.listener,
            earlier=self.earlier,
        )

    @contextmanager
    def recording_in(self, trace: TraceWriter) -> Iterator[None]:
        """Write this run's first event, and its end if the block raises."""
        before = len(trace.events)
        try:
            trace.add(self._first_event())
            yield
        except BaseException as error:
            # Until then, the trace's outcome is not this run's.
            if len(trace.events) > before:
                vars(error)["trace"] = trace.path
                # If the disk is full or the output is closed, the first error says so.
                with suppress(InputError, OSError):
                    trace.add(ending(trace, self.task, describe_error(error), failed=True))
            raise

    @contextmanager
    def opened_early(self) -> Iterator["RunSpec"]:
        """Yield this run with its sources and sandbox open, before its trace and clock start."""
        with ExitStack() as stack:
            sources, toolbox = stack.enter_context(open_sources(self.case, self.settings)), None
            if self.settings.tools in ("shell", "files"):
                # If the fault lasts, the run meets it again and records it.
                with suppress(SandboxError):
                    toolbox = stack.enter_context(open_toolbox(sources, self.settings))
            yield replace(self, early_sources=sources, early_toolbox=toolbox)

    @contextmanager
    def sources(self, trace: TraceWriter) -> Iterator[Sources]:
        """Open the case's sources, and record what became of its documents."""
        early = self.early_sources
        with nullcontext(early) if early else open_sources(self.case, self.settings) as sources:
            if sources.items or sources.unread:
                trace.add(DocumentsEvent(read=sources.count_read(), unread=sources.unread))
            if self.task.kind == "review" and not sources.has_text():
                raise NothingToRead("It holds no text.")
            yield sources

    @contextmanager
    def executor(
        self, trace: TraceWriter, approve: Approver | None = None
    ) -> Iterator[ToolExecutor]:
        with ExitStack() as stack:
            try:
                sources = stack.enter_context(self.sources(trace))
                toolbox = self.early_toolbox or stack.enter_context(
                    open_toolbox(sources, self.settings)
                )
            except IsolationBroken as error:
                identity = ShellIdentity(name=self.settings.shell, versions={}, checks=error.checks)
                trace.add(ShellEvent(shell=identity))
                raise
            parts = toolbox.sandbox
            if parts:
                trace.add(ShellEvent(shell=parts.backend.identity))
            may_run = functools.partial(_may_run, trace, approve)
            verifier = make_verifier(sources, self.task, self.settings, toolbox, may_run)
            executor = ToolExecutor(toolbox, self.task, verifier, trace)
            executor.restore()
            if parts:
                stack.enter_context(parts.saving_work(self.outputs))
            yield executor

    def system_prompt(self, executor: ToolExecutor, steps: int | None) -> str:
        has_workspace = self.settings.workspace and self.settings.tools == "shell"
        about_case = prompts.describe_case(executor.verifier.sources, self.settings.tools)
        briefings = [
            about_case,
            executor.toolbox.briefing,
            prompts.ABOUT_WORKSPACE if has_workspace else "",
        ]
        return prompts.system_prompt(
            self.task, "\n\n".join(filter(None, briefings)), steps, self.settings
        )

    def brief(self, trace: TraceWriter, executor: ToolExecutor) -> None:
        """Tell the model its task, unless the trace already has."""
        if trace.has_follow_up:
            briefing = [PromptEvent(role="user", text=prompts.follow_up(self.task, self.settings))]
        else:
            system = self.system_prompt(executor, self.settings.max_steps)
            briefing = [
                PromptEvent(role="system", text=system),
                PromptEvent(role="user", text=prompts.opening(self.task)),
            ]
        for event in briefing[len(trace.current.all(PromptEvent)) :]:
            trace.add(event)

    def _first_event(self) -> StartEvent | ResumeEvent:
        if self.earlier is None:
            return self.start_event()
        if not self.is_follow_up:
            return ResumeEvent(settings=public_settings(self.settings))
        # What describes the case stays as the first question recorded it.
        new = self.start_event().model_dump(include=_OF_EACH_QUESTION)
        return self.earlier.start.model_copy(update=new | {"format": FOLLOW_UP_FORMAT})

    def start_event(self) -> StartEvent:
        return StartEvent(
            lockedroom=installed_version("lockedroom"),
            settings=public_settings(self.settings),
            case=self.case.identity,
            kind=self.task.kind,
            question=self.task.question,
            verdict_schema=self.task.schema.original,
            replayed=self.replayed,
            given_as_code=list(self.given_as_code),
            program=list(self.program),
            questions=dict(self.task.questions),
        )


def _may_run(trace: Trace, approve: Approver | None, command: str) -> bool:
    """Ask the approver about a verdict's command, unless it has allowed that very one before."""
    call = ToolCall(id="computation", name="bash", arguments={"command": command})
    if approve is None or any(
        (each.tool, each.arguments) == ("bash", call.arguments) for each in trace.calls
    ):
        return True
    return approve(call) is True and call.arguments == {"command": command}


def public_settings(settings: RunSettings) -> Json:
    address = settings.base_url and providers.public_address(settings.base_url)
    return {**settings.model_dump(mode="json"), "base_url": address}

"""Setting up a run: its trace, its sources, its tools and its verifier."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Self

from lockedroom.agent import prompts
from lockedroom.agent.budget import Budget
from lockedroom.agent.executor import Approver, ToolExecutor
from lockedroom.agent.judging import RemoteJudge, findings_that_hold
from lockedroom.agent.loop import Agent
from lockedroom.agent.outcome import Outcome, ending
from lockedroom.agent.spec import RunSpec
from lockedroom.agent.toolsets import open_toolbox
from lockedroom.common.errors import InputError, SandboxError, describe_error
from lockedroom.documents.catalog import Sources
from lockedroom.documents.collecting import open_sources
from lockedroom.models.base import Model
from lockedroom.records.environment import ShellIdentity
from lockedroom.records.events import DocumentsEvent, PromptEvent, ShellEvent
from lockedroom.records.trace import Trace
from lockedroom.records.turns import ToolCall
from lockedroom.records.writer import TraceWriter, new_trace_path
from lockedroom.runtime.base import IsolationBroken
from lockedroom.tools.toolbox import Toolbox
from lockedroom.verdicts.judge import Judge, RecordedJudge
from lockedroom.verdicts.recomputing import make_verifier
from lockedroom.verdicts.results_seen import ResultsSeen
from lockedroom.verdicts.verifier import Verifier

MAX_MEMBERS_LISTED = 5000


class NothingToRead(InputError):
    """A row of a review has no text, so no model is asked about it."""


class Run:
    """Opens each part of a run when it is first used, and keeps it for follow-up questions.

    Our agent, an MCP client, another program, `verify` and `replay` all work through one.
    """

    def __init__(self, spec: RunSpec, approve: Approver | None = None) -> None:
        #: A follow-up replaces it.
        self.spec = spec
        self._approve = approve
        self.seen = ResultsSeen(has_all_text=spec.settings.tools == "none")
        self._parts = ExitStack()
        self._saving_work = ExitStack()
        self._has_begun = False

    @cached_property
    def trace(self) -> Trace:
        spec = self.spec
        path = spec.trace_path or (spec.earlier and spec.earlier.path)
        case, workspace = spec.case.identity, spec.settings.workspace
        name = os.path.basename(workspace) if workspace and not case.source else case.name
        writer = TraceWriter(
            path or new_trace_path(name),
            secrets=spec.secrets,
            listener=spec.listener,
            earlier=spec.earlier,
        )
        return self._parts.enter_context(writer)

    @cached_property
    def sources(self) -> Sources:
        return self._parts.enter_context(open_sources(self.spec.case, self.spec.settings))

    @cached_property
    def toolbox(self) -> Toolbox:
        return self._parts.enter_context(open_toolbox(self.sources, self.spec.settings))

    def verifier(self) -> Verifier:
        settings = self.spec.settings
        toolbox = self.toolbox if settings.tools == "objects" else None
        return make_verifier(
            self.sources, self.spec.task, settings, toolbox, self._may_run, self.seen, self._judge()
        )

    def open_early(self) -> None:
        """Open the sources and any sandbox now, before the trace and its clock start."""
        _ = self.sources
        if self.spec.settings.tools in ("shell", "files"):
            # If the fault lasts, the run meets it again and records it.
            with suppress(SandboxError):
                _ = self.toolbox

    @contextmanager
    def recording(self) -> Iterator[Trace]:
        """Write the question's first event. If the block raises, save the work and record why."""
        trace, before = self.trace, len(self.trace.events)
        try:
            trace.add(self.spec.first_event())
            with self._saving_work:
                yield trace
                # With no error, the work may go on in a follow-up.
                self._saving_work = self._saving_work.pop_all()
        except BaseException as error:
            # Record the error only if this run wrote an event.
            if len(trace.events) > before:
                vars(error)["trace"] = trace.path
                # If the disk is full or the output is closed, the first error says so.
                with suppress(InputError, OSError):
                    trace.add(ending(trace, self.spec.task, describe_error(error), failed=True))
            raise

    def record_documents(self) -> None:
        """Record what became of the case's documents."""
        sources = self.sources
        if sources.items or sources.unread:
            members = sources.members()
            listed = members if len(members) <= MAX_MEMBERS_LISTED else None
            read = sources.count_read()
            self.trace.add(DocumentsEvent(read=read, unread=sources.unread, members=listed))
        if self.spec.task.needs_text and not sources.has_text():
            raise NothingToRead("It holds no text.")

    def executor(self) -> ToolExecutor:
        """Return the executor for this question. The first also restores a resumed sandbox."""
        if self._has_begun:
            return ToolExecutor(self.toolbox, self.verifier(), self.trace)
        try:
            self.record_documents()
            box = self.toolbox.sandbox
        except IsolationBroken as error:
            shell = ShellIdentity(name=self.spec.settings.shell, versions={}, checks=error.checks)
            self.trace.add(ShellEvent(shell=shell))
            raise
        if box:
            self.trace.add(ShellEvent(shell=box.backend.identity))
        executor = ToolExecutor(self.toolbox, self.verifier(), self.trace)
        executor.restore()
        if box and self.spec.saves_work:
            self._saving_work.enter_context(box.saving_work(self.spec.outputs))
        self._has_begun = True
        return executor

    def briefing(self) -> str:
        """Describe the case and the tools."""
        settings = self.spec.settings
        briefings = [prompts.describe_case(self.sources, settings.tools), self.toolbox.briefing]
        if settings.workspace and settings.tools == "shell":
            briefings.append(prompts.ABOUT_WORKSPACE)
        return "\n\n".join(filter(None, briefings))

    def answer(self, model: Model, *, is_last: bool = True) -> Outcome:
        """Run our agent on the question. An error is written to the trace, and then raised.

        With `is_last`, the work is saved before the trace ends, so a failure to can be resumed.
        """
        with self.recording() as trace:
            executor = self.executor()
            self._brief()
            budget = Budget(self.spec.settings, trace)
            reason = Agent(model, executor, budget, trace, self._approve).run()
            if is_last:
                self.save_work()
            trace.add(ending(trace, self.spec.task, reason))
        return Outcome.of(trace)

    def save_work(self) -> None:
        self._saving_work.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._parts:
            self.save_work()

    def _judge(self) -> Judge | None:
        judge = self.spec.judge
        if isinstance(judge, Trace):
            return RecordedJudge(findings_that_hold(judge, self.spec.case.identity))
        return RemoteJudge(judge, self.spec.limiter, self.trace) if judge else None

    def _brief(self) -> None:
        """Tell the model its task, unless the trace already has."""
        task, settings, trace = self.spec.task, self.spec.settings, self.trace
        if trace.has_follow_up:
            text = prompts.follow_up(task, settings, has_judge=self.spec.judge is not None)
            briefing = [PromptEvent(role="user", text=text)]
        else:
            has_judge = self.spec.judge is not None
            text = prompts.system_prompt(task, self.briefing(), settings, has_judge=has_judge)
            briefing = [
                PromptEvent(role="system", text=text),
                PromptEvent(role="user", text=prompts.opening(task)),
            ]
        for event in briefing[len(trace.current.all(PromptEvent)) :]:
            trace.add(event)

    def _may_run(self, command: str) -> bool:
        """Ask the approver about a verdict's command, unless it has allowed that one before."""
        call = ToolCall(id="computation", name="bash", arguments={"command": command})
        if self._approve is None or any(
            (each.tool, each.arguments) == ("bash", call.arguments) for each in self.trace.calls
        ):
            return True
        return self._approve(call) is True and call.arguments == {"command": command}

"""Setting a run up, recording it, and ending its trace whatever happens."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from lockedroom.agent import prompts
from lockedroom.agent.budget import Budget
from lockedroom.agent.desk import Approver, Desk
from lockedroom.agent.loop import Agent
from lockedroom.agent.outcome import Outcome, ending
from lockedroom.cases import Case
from lockedroom.errors import LockedRoomError
from lockedroom.jsonish import Json
from lockedroom.models import Model, providers
from lockedroom.settings import RunSettings
from lockedroom.shells import IsolationBroken, ShellIdentity
from lockedroom.tools import open_toolbox
from lockedroom.traces.events import Resumed, ShellOpened, Started, Told
from lockedroom.traces.trace import Trace
from lockedroom.traces.writer import Listener, TraceWriter, new_trace_path
from lockedroom.verdicts import Referee, Task

installed_version = functools.cache(version)


@dataclass
class Run:
    case: Case
    task: Task
    settings: RunSettings
    trace_path: Path | None = None
    listener: Listener | None = None
    replayed: bool = False
    given_as_code: Sequence[str] = ()
    # The trace of the run that this one continues.
    earlier: Trace | None = None
    secrets: list[str] = field(default_factory=providers.secrets, repr=False)

    def investigate(self, model: Model, approve: Approver | None = None) -> Outcome:
        """Raises LockedRoomError, after writing it to the trace."""
        with self.recording() as trace:
            with self.desk(trace) as desk:
                self._brief(trace, desk)
                reason = Agent(model, desk, Budget(self.settings, trace), trace, approve).run()
            trace.add(ending(trace, self.task, reason))
            return Outcome.of(trace)

    @contextmanager
    def recording(self) -> Iterator[TraceWriter]:
        path = self.trace_path or (self.earlier and self.earlier.path)
        with TraceWriter(
            path or new_trace_path(self.case.identity.name),
            secrets=self.secrets,
            listener=self.listener,
            earlier=self.earlier,
        ) as trace:
            trace.add(
                Resumed(settings=public_settings(self.settings))
                if self.earlier
                else self._started()
            )
            try:
                yield trace
            except BaseException as error:
                reason = "Interrupted." if isinstance(error, KeyboardInterrupt) else str(error)
                trace.add(ending(trace, self.task, reason or repr(error), failed=True))
                if isinstance(error, LockedRoomError | KeyboardInterrupt):
                    vars(error)["trace"] = trace.path
                raise

    @contextmanager
    def desk(self, trace: TraceWriter) -> Iterator[Desk]:
        with ExitStack() as stack:
            try:
                opened = open_toolbox(self.settings.tools, self.case, self.settings)
                toolbox = stack.enter_context(opened)
            except IsolationBroken as error:
                identity = ShellIdentity(name=self.settings.shell, versions={}, checks=error.checks)
                trace.add(ShellOpened(shell=identity))
                raise
            if toolbox.shell:
                trace.add(ShellOpened(shell=toolbox.shell.identity))
            desk = Desk(
                toolbox, self.task, Referee(self.case, self.task.form, toolbox.space), trace
            )
            desk.restore()
            yield desk

    def _brief(self, trace: TraceWriter, desk: Desk) -> None:
        system = prompts.system_prompt(self.task, desk.toolbox.briefing, self.settings.max_steps)
        briefing = [
            Told(role="system", text=system),
            Told(role="user", text=prompts.opening(self.task)),
        ]
        for event in briefing[len(trace.all(Told)) :]:
            trace.add(event)

    def _started(self) -> Started:
        return Started(
            lockedroom=installed_version("lockedroom"),
            settings=public_settings(self.settings),
            case=self.case.identity,
            kind=self.task.kind,
            question=self.task.question,
            verdict_schema=self.task.form.schema,
            replayed=self.replayed,
            given_as_code=list(self.given_as_code),
        )


def public_settings(settings: RunSettings) -> Json:
    address = settings.base_url and providers.public_address(settings.base_url)
    return {**settings.model_dump(mode="json"), "base_url": address}

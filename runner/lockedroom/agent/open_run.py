"""Running the agent on a `RunSpec`, and ending its trace whatever happens."""

from contextlib import ExitStack, closing

from lockedroom.agent.budget import Budget
from lockedroom.agent.executor import Approver, ToolExecutor
from lockedroom.agent.loop import Agent
from lockedroom.agent.outcome import Outcome, ending
from lockedroom.agent.spec import RunSpec
from lockedroom.models.base import Model
from lockedroom.records.writer import TraceWriter


class OpenRun:
    """A trace and a sandbox, which open for the first question and stay open for the next."""

    def __init__(self, model: Model, approve: Approver | None) -> None:
        self._model = model
        self._approve = approve
        self._file = ExitStack()
        self._sandbox = ExitStack()
        self._executor: ToolExecutor | None = None
        self.trace: TraceWriter | None = None

    def answer(self, run: RunSpec, *, is_last: bool) -> Outcome:
        """Run the agent on one question. An error closes the sandbox, and ends the trace.

        With `is_last`, the work is saved before the trace ends, so a failure to can be resumed.
        """
        trace = self.trace = self.trace or self._file.enter_context(run.open_trace())
        with run.recording_in(trace):
            with self._sandbox:
                if self._executor:
                    executor = self._executor.for_task(run.task)
                else:
                    opening = run.executor(trace, self._approve)
                    executor = self._sandbox.enter_context(opening)
                run.brief(trace, executor)
                budget = Budget(run.settings, trace)
                reason = Agent(self._model, executor, budget, trace, self._approve).run()
                if not is_last:
                    self._executor, self._sandbox = executor, self._sandbox.pop_all()
            trace.add(ending(trace, run.task, reason))
        return Outcome.of(trace)

    def close(self) -> None:
        with self._file:
            self._sandbox.close()


def run_in_batch(run: RunSpec, model: Model) -> Outcome:
    """Run the agent on one question, and start no container that it may not need.

    An error is written to the trace, and then raised.
    """
    with closing(OpenRun(model, None)) as opened:
        return opened.answer(run, is_last=True)

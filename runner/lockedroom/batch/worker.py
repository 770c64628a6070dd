"""One run of a batch, on whichever machine."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from lockedroom.agent.budget import is_out_of_tries
from lockedroom.agent.investigation import choose_model
from lockedroom.agent.outcome import Outcome
from lockedroom.agent.run import NothingToRead, Run
from lockedroom.agent.spec import RunSpec
from lockedroom.batch.folder import TRACES
from lockedroom.cases import Case
from lockedroom.cases.parts import Part, open_part
from lockedroom.common.declarations import Trait
from lockedroom.common.errors import InputError, LockedRoomError
from lockedroom.common.logs import log, run_id
from lockedroom.common.settings import RunSettings, settings_with
from lockedroom.models.base import ContextOverflow, ModelRefused
from lockedroom.models.providers import Endpoint
from lockedroom.models.rate_limit import RateLimiter, Stopped
from lockedroom.records.environment import Unread
from lockedroom.records.findings import Ruling
from lockedroom.records.trace import Trace, read_trace
from lockedroom.verdicts.tasks.question import Task

#: Why a run was cut short, where that was neither the model's doing nor a fault of infrastructure.
Obstacle = Literal["stopped", "did_not_fit", "no_text"]
_OBSTACLES: dict[type[Exception], Obstacle] = {
    Stopped: "stopped",
    ContextOverflow: "did_not_fit",
    NothingToRead: "no_text",
}


@dataclass(frozen=True)
class RunRequest:
    """A run to make, or to finish. It is pickled for Ray."""

    id: str
    #: One of the names in the batch's cases.
    case: str
    settings: RunSettings
    #: None for a recorded model.
    endpoint: Endpoint | None
    make_task: Callable[[Case], Task]
    #: Show only this much of the case.
    part: Part | None = None
    judge: Endpoint | None = None

    @property
    def trace(self) -> Path:
        return Path(TRACES, f"{self.id}.jsonl")

    def open(self, case: Case) -> AbstractContextManager[Case]:
        """Open what this run may see of its case."""
        if self.part:
            return open_part(case, self.part)
        return nullcontext(replace(case, has_other_readers=True))


@dataclass(frozen=True)
class RunResult:
    id: str
    outcome: Outcome
    obstacle: Obstacle | None = None
    seconds: float = 0
    unread: list[Unread] = field(default_factory=list)
    #: The best ruling on a verdict, if there was one.
    ruling: Ruling | None = None
    #: How many tool calls were run.
    calls: int = 0
    #: The model was told to give its verdict at once.
    was_hurried: bool = False

    @property
    def failed_on_infrastructure(self) -> bool:
        return self.outcome.status == "error" and self.obstacle is None


def safe_name(name: str) -> str:
    """Return a readable piece of a run's id, which is a file's name."""
    return re.sub(r"[^A-Za-z0-9.]+", "_", name)[:40]


def short_hash(*texts: str, length: int = 8) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:length]


@contextmanager
def prepared(
    request: RunRequest, case: Case, folder: Path, limiter: RateLimiter
) -> Iterator[Callable[[], RunResult]]:
    """Open a run's sandbox, and yield a function that makes the run or goes on from its trace.

    The run's own failure, even in opening, is a result.
    """
    path = folder / request.trace
    run_id.set(request.id)

    def result(failure: Exception | None) -> RunResult:
        if isinstance(failure, ModelRefused):
            limiter.stop(str(failure))
        elif failure and not isinstance(failure, LockedRoomError | Stopped):
            log.debug(f"run {request.id} failed unexpectedly: {failure!r}")
        return describe(request, _read_or_set_aside(path), failure)

    def perform(job: Callable[[], object]) -> RunResult:
        try:
            limiter.delay()
            job()
        except Exception as error:
            return result(error)
        return result(None)

    with ExitStack() as stack:
        try:
            job = _get_ready(request, case, path, limiter, stack)
            finish = partial(perform, job) if job else partial(result, None)
        except Exception as error:
            finish = partial(result, error)
        yield finish


def _get_ready(
    request: RunRequest, case: Case, path: Path, limiter: RateLimiter, stack: ExitStack
) -> Callable[[], object] | None:
    """Open all that the run needs on `stack`. Return what makes it, or None if it is finished."""
    earlier = _read_or_set_aside(path)
    if earlier and not earlier.steps:
        # Nothing in it was paid for, and its settings or its case may have changed since.
        path.unlink()
        earlier = None
    if earlier and (earlier.has_follow_up or _is_finished(earlier, request.settings)):
        return None
    limiter.delay()
    shown = stack.enter_context(request.open(case))
    task = request.make_task(shown)
    spec = RunSpec(shown, task, request.settings, path, earlier=earlier, saves_work=False)
    spec, model = choose_model(spec, request.endpoint, spec.settings.tools, limiter)
    stack.callback(model.close)
    run = stack.enter_context(Run(spec.judged_by(request.judge)))
    run.open_early()
    return partial(run.answer, model)


def describe(request: RunRequest, trace: Trace | None, failure: Exception | None) -> RunResult:
    """Return the result that a trace holds. A follow-up that was added to it is no part of that."""
    trace = trace and trace.by_question()[0]
    outcome = Outcome.of(trace) if trace else Outcome(status="error")
    obstacle = next((name for kind, name in _OBSTACLES.items() if isinstance(failure, kind)), None)
    if failure:
        outcome.status, outcome.reason = "no_verdict" if obstacle else "error", str(failure)
    elif trace and _stalled(trace):
        outcome.status, outcome.correct = "error", None
        outcome.reason = "The endpoint left a request unanswered for most of the deadline."
    if trace is None:
        return RunResult(request.id, outcome, obstacle)
    outcome.trace = request.trace
    seconds = round(trace.seconds, 3)
    return RunResult(
        request.id,
        outcome,
        obstacle,
        seconds,
        trace.unread,
        trace.best_ruling,
        len(trace.calls),
        trace.was_hurried,
    )


def _is_finished(trace: Trace, settings: RunSettings) -> bool:
    """Whether going on could change nothing. A run that used up a budget may have a new one."""
    if trace.end is None or trace.end.status == "error" or _stalled(trace):
        return False
    is_settled = trace.end.status == "accepted" or trace.end.abstained or is_out_of_tries(trace)
    return is_settled or all(
        trace.settings[name] == getattr(settings, name) for name in settings_with(Trait.BUDGET)
    )


def _stalled(trace: Trace) -> bool:
    """A run that spent its time waiting for one reply says nothing about the model."""
    if trace.end is None or trace.end.status == "accepted" or trace.end.abstained:
        return False
    return bool(trace.end.time - trace.events[-2].time > max(1, trace.settings["deadline"] / 2))


def _read_or_set_aside(path: Path) -> Trace | None:
    try:
        return read_trace(path)
    except InputError:
        # Killed before its first line was whole, or damaged since. It is kept, out of the way.
        if path.exists():
            path.replace(path.with_suffix(".unreadable"))
        return None

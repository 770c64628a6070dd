"""Running many requests at once, on this machine or on Ray, under shared limits."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from pathlib import Path
from queue import SimpleQueue

from lockedroom.batch.folder import trace_with_steps
from lockedroom.batch.turns import Turns
from lockedroom.batch.worker import RunRequest, RunResult, prepared
from lockedroom.cases import Case
from lockedroom.common.errors import InputError, ModelError, SandboxError, require_extra
from lockedroom.common.logs import log
from lockedroom.common.settings import RunSettings
from lockedroom.common.text import counted
from lockedroom.models import prices, providers
from lockedroom.models.providers import Endpoint
from lockedroom.models.rate_limit import OUT_OF_MONEY, OUT_OF_TOKENS, RateLimiter, SharedRateLimiter
from lockedroom.models.spending import Spending
from lockedroom.records.turns import Usage
from lockedroom.runtime.session import SandboxSession

# After Ctrl-C, replies that are already paid for get this long to arrive.
WIND_DOWN = 3
BUDGET_FLAGS = {OUT_OF_TOKENS: "--total-tokens", OUT_OF_MONEY: "--max-cost"}


@dataclass
class Batch:
    folder: Path
    jobs: int = 4
    total_tokens: int | None = None
    ray: str | None = None
    #: The cap for the whole batch. It is not in the runs' settings, so a rerun may raise it.
    max_cost: float | None = None
    #: The flag of the budget that ran out, if one did.
    used_up: str | None = None
    #: The reason for each run that failed on infrastructure.
    failures: list[str | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.max_cost = RunSettings.of({"max_cost": self.max_cost}).max_cost
        for name, value in (("jobs", self.jobs), ("total_tokens", self.total_tokens or 1)):
            if not isinstance(value, int) or value < 1:
                raise InputError(f"{name} cannot be {value!r}. Give a whole number from 1 up.")

    def endpoint(self, settings: RunSettings) -> Endpoint | None:
        """Return the endpoint that `settings` name, if any. Raises InputError."""
        endpoint = providers.resolve(settings) if settings.model or settings.base_url else None
        if endpoint and self.max_cost:
            prices.require_price(endpoint)
        return endpoint

    def judge(self, settings: RunSettings, agent: Endpoint | None) -> Endpoint | None:
        """Return the judge's endpoint, if there is a judge. Raises InputError."""
        judge = providers.resolve_judge(settings, agent)
        if judge and self.max_cost:
            prices.require_price(judge)
        return judge

    def run(
        self,
        requests: Sequence[RunRequest],
        cases: Mapping[str, Case],
        spent: Usage,
        record: Callable[[RunResult], None],
    ) -> None:
        """Perform the requests, and `record` each result on this thread as it comes.

        `spent` is what the folder's other runs have used. Raises ModelError if the endpoint
        refuses the key or the model.
        """
        if not requests:
            return
        # Counted before any run starts, or the first would spend what the last has already used.
        begun = (trace_with_steps(self.folder / request.trace) for request in requests)
        spent = sum((trace.usage for trace in begun if trace), spent)
        if self.max_cost and spent.total_tokens and (spent.cost is None or spent.cost_is_partial):
            log.warning("Some earlier runs have no price, so --max-cost does not count them.")
        spending = Spending(self.total_tokens, self.max_cost, spent)
        start = self._on_ray if self.ray else self._in_threads
        with start(requests, cases, spending) as (limiter, results):
            for result in results:
                record(result)
                if result.failed_on_infrastructure:
                    self.failures.append(result.outcome.reason)
            reason = limiter.stopped()
        self.used_up = BUDGET_FLAGS.get(reason or "")
        if reason and not self.used_up:
            raise ModelError(f"{reason} Every run was stopped; the same command resumes them.")

    def raise_failures(self) -> None:
        """Raise SandboxError if any run failed on infrastructure."""
        if self.failures:
            raise SandboxError(
                f"{counted(len(self.failures), 'run')} failed on infrastructure. "
                f"Run this again to retry. The first: {self.failures[0]}"
            )

    @contextmanager
    def _on_ray(
        self, requests: Sequence[RunRequest], cases: Mapping[str, Case], spending: Spending
    ) -> Iterator[tuple[RateLimiter, Iterator[RunResult]]]:
        if requests[0].settings.workspace:
            raise InputError("Ray's nodes cannot see --workspace. Leave out one of the two.")
        require_extra("ray", "ray")
        from lockedroom.batch import cluster

        with cluster.joined(str(self.ray), spending) as limiter:
            yield limiter, cluster.dispatch(requests, cases, self.folder, self.jobs, limiter)

    @contextmanager
    def _in_threads(
        self, requests: Sequence[RunRequest], cases: Mapping[str, Case], spending: Spending
    ) -> Iterator[tuple[RateLimiter, Iterator[RunResult]]]:
        _try_each_shell(requests, cases)
        limiter = SharedRateLimiter(spending)
        turns = Turns(self.jobs)
        finished: SimpleQueue[RunResult | BaseException] = SimpleQueue()

        def work(number: int, request: RunRequest) -> None:
            with ExitStack() as stack:
                with turns.opening:
                    run = prepared(request, cases[request.case], self.folder, limiter)
                    perform = stack.enter_context(run)
                with turns.turn(number):
                    finished.put(perform())

        def results() -> Iterator[RunResult]:
            for _ in requests:
                if isinstance(result := finished.get(), BaseException):
                    raise result
                yield result

        # Its threads are daemons, so that a run stuck in a long call cannot hold up an exit.
        with ThreadPool(turns.threads) as pool:
            tasks = [
                pool.apply_async(work, numbered, error_callback=finished.put)
                for numbered in enumerate(requests)
            ]
            try:
                yield limiter, results()
                for task in tasks:
                    task.get()
            except BaseException:
                limiter.stop("Interrupted.")
                turns.release_all()
                deadline = time.monotonic() + WIND_DOWN
                for task in tasks:
                    task.wait(max(0, deadline - time.monotonic()))
                raise


def _try_each_shell(requests: Sequence[RunRequest], cases: Mapping[str, Case]) -> None:
    """Open one sandbox of each kind, so that a broken engine fails once and not in every run."""
    with_shell = (request for request in requests if request.settings.tools in ("shell", "files"))
    for request in {request.settings.shell: request for request in with_shell}.values():
        case = None if request.part else cases[request.case]
        SandboxSession(case, request.settings).close()

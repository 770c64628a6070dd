"""Running somebody else's agent program in the sandbox, with the gateway as its only way out."""

import posixpath
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from lockedroom.agent import prompts
from lockedroom.agent.outcome import Outcome, ending
from lockedroom.agent.run import Run
from lockedroom.agent.spec import RunSpec
from lockedroom.cases import Case, open_case
from lockedroom.cases.opening import empty_case
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.common.logs import log
from lockedroom.common.settings import WORKSPACE, RunSettings, deadline_message
from lockedroom.common.text import well_formed
from lockedroom.documents.catalog import Sources
from lockedroom.gateway.allowance import Allowance, overspending
from lockedroom.gateway.replies import object_in
from lockedroom.gateway.server import Gateway
from lockedroom.gateway.upstream import Upstream
from lockedroom.models import prices, providers
from lockedroom.models.apis import APIS
from lockedroom.models.providers import Endpoint
from lockedroom.models.secrets import real_keys
from lockedroom.models.spending import Spending
from lockedroom.programs.checking import check_patch
from lockedroom.programs.job import Job
from lockedroom.programs.outcome import CheckResult, ProgramOutcome
from lockedroom.programs.recipe import fill
from lockedroom.records.events import RulingEvent, ShellEvent
from lockedroom.runtime import ExecResult
from lockedroom.runtime.base import environment
from lockedroom.runtime.process import Process
from lockedroom.runtime.project import Project, screened_folder
from lockedroom.runtime.session import SandboxSession
from lockedroom.runtime.work.contents import patched
from lockedroom.runtime.work.store import SavedWork
from lockedroom.verdicts.tasks import make_task
from lockedroom.verdicts.tasks.question import NO_TASK

VERDICT_PATH = "/tmp/lockedroom-verdict.json"
MAX_VERDICT = 1 << 20
# How long a program may go on after a call was refused for lack of budget.
WIND_DOWN = 3
# The least time that a verdict gets to be checked in.
MIN_TIME_TO_VERIFY = 30


class Console(Protocol):
    """Starts the program, and connects its streams to the user's."""

    def start(
        self, box: SandboxSession, argv: Sequence[str], cwd: str | None, env: dict[str, str]
    ) -> Process: ...

    def close(self) -> None:
        """Wait for the last of the output, and restore the terminal."""


def run_program(
    job: Job, options: Mapping[str, Any], console: Console, resume: str | None = None
) -> ProgramOutcome:
    """Set the project up, run the program, and check its patch and any verdict."""
    resumed = None if resume is None else SavedWork.open(resume)
    settings = job.settings(options, resumed)
    endpoint = providers.resolve(settings) if settings.model or settings.base_url else None
    if endpoint and settings.max_cost is not None:
        prices.require_price(endpoint)
    values = {}
    if job.agent and endpoint:
        values = job.agent.api[job.agent.choose_api(endpoint, settings.api)]
    wants_verdict = settings.question is not None or job.schema is not None
    with ExitStack() as stack:
        if resumed:
            resumed.lock()
            stack.callback(resumed.unlock)
            # That verdict was for the earlier run.
            resumed.record.home.pop(Path(VERDICT_PATH).name, None)
        case = stack.enter_context(_open_case(job, settings, wants_verdict))
        spec = RunSpec(
            case,
            make_task(case, settings.question, job.schema) if wants_verdict else NO_TASK,
            settings,
            job.trace,
            outputs=job.outputs,
            secrets=real_keys(endpoint),
            program=job.argv(values),
        )
        judge = providers.resolve_judge(settings, endpoint) if wants_verdict else None
        original = stack.enter_context(screened_folder(settings))
        project = Project(original, is_set_up=job.setup is not None, kept_out=job.kept_out)
        run = stack.enter_context(Run(spec.judged_by(judge)))
        with run.recording():
            if wants_verdict or settings.extract:
                run.record_documents()
            else:
                run.sources = Sources(case)
            return _Program(job, run, console, endpoint, values).execute(project, resumed)


def _open_case(
    job: Job, settings: RunSettings, wants_verdict: bool
) -> AbstractContextManager[Case]:
    source = job.case
    # A coding agent has no use for a second, read-only copy of the project.
    if source is None and (wants_verdict or settings.extract or not job.agent):
        source = settings.workspace
    if source is None and wants_verdict:
        raise InputError("A verdict is checked against files. Name a case or a --workspace.")
    if source is None:
        return empty_case()
    return open_case(source, settings, stands_in=job.case is None)


@dataclass
class _Program:
    job: Job
    run: Run
    console: Console
    endpoint: Endpoint | None
    #: What the agent's recipe sets for the API that was chosen.
    values: Mapping[str, str]

    @property
    def _wants_verdict(self) -> bool:
        return self.run.spec.task is not NO_TASK

    def execute(self, project: Project, resumed: SavedWork | None) -> ProgramOutcome:
        case, settings = self.run.sources.case, self.run.spec.settings
        if self.job.setup:
            from lockedroom.runtime.docker.setup import set_up

            # Resumed work is added only in the sandbox, so the set-up never sees it.
            image = set_up(self.job.setup, project.original.root, settings)
            settings = settings.model_copy(update={"image": image, "packages": ()})
        with SandboxSession(case, settings, resumed=resumed, project=project) as box:
            self.run.trace.add(ShellEvent(shell=box.backend.identity))
            deadline = time.monotonic() + settings.deadline
            result, reason = self._run_in(box, deadline)
            verdict = _read_verdict(box) if self._wants_verdict else None
        if result.exit_code and not reason:
            reason = f"The program exited with status {result.exit_code}."
        work, check = box.workspace.finished, None
        if self.job.check and work:
            check = check_patch(self.job.check, case, settings, project, work)
        outcome = self._conclude(verdict, reason, result, check, deadline)
        if work and work.path.exists():
            outcome.work, outcome.changed = work.id, [well_formed(name) for name in patched(work)]
        return outcome

    def _run_in(self, box: SandboxSession, deadline: float) -> tuple[ExecResult, str | None]:
        """Return how the program ended and, if its budget ran out, why."""
        settings = self.run.spec.settings
        env = _task_variables(self.run) if self._wants_verdict else {}
        with box.saving_work(self.run.spec.outputs, with_home=True), ExitStack() as running:
            gateway = None
            if self.endpoint:
                gateway = running.enter_context(self._gateway(box, self.endpoint, deadline))
                env |= gateway.environment | _agent_variables(self.endpoint)
            values = {**env, **self.values}
            if agent := self.job.agent:
                env |= {name: fill(text, values) for name, text in agent.env.items()}
                _fill_home(box, {name: fill(text, values) for name, text in agent.home.items()})
            running.callback(self.console.close)
            cwd = WORKSPACE if settings.workspace else None
            process = self.console.start(box, self.job.argv(values), cwd, env | settings.env)
            running.callback(process.kill)
            reason = _await_end(process, gateway, deadline, settings)
            result = process.result()
        for note in result.notes:
            log.warning(note)
        if gateway and gateway.failure:
            raise gateway.failure
        return result, reason

    @contextmanager
    def _gateway(
        self, box: SandboxSession, endpoint: Endpoint, deadline: float
    ) -> Iterator[Gateway]:
        allowance = Allowance(self.run.spec.settings, endpoint, deadline)
        with closing(Upstream(endpoint, self.run.spec.settings.api)) as upstream:
            gateway = Gateway(
                box, upstream, allowance, self.run.trace, allow_hosted=self.job.allow_hosted
            )
            with closing(gateway):
                yield gateway

    def _conclude(
        self,
        verdict: Json | str | None,
        reason: str | None,
        result: ExecResult,
        check: CheckResult | None,
        deadline: float,
    ) -> ProgramOutcome:
        trace, task = self.run.trace, self.run.spec.task
        settings = self.run.spec.settings
        # Before the judge's request, which may go over.
        overspent = overspending(Spending(settings.max_tokens, settings.max_cost, trace.usage))
        reason = overspent or reason
        problems = [verdict] if isinstance(verdict, str) else []
        if isinstance(verdict, dict):
            seconds = max(deadline - time.monotonic(), MIN_TIME_TO_VERIFY)
            ruling = self.run.verifier().verify(verdict, seconds)
            trace.add(RulingEvent(step=trace.steps, call_id=None, ruling=ruling))
            problems = ruling.problems
        check_failure = check.summary() if check and check.exit_code else None
        end = ending(
            trace, task, " ".join(filter(None, [reason, check_failure, *problems])) or None
        )
        trace.add(end.model_copy(update={"exit_code": result.exit_code}))
        lacks_verdict = self._wants_verdict and end.status != "accepted"
        return ProgramOutcome(
            **dict(Outcome.of(trace)),
            succeeded=not (result.exit_code or overspent or check_failure or lacks_verdict),
            exit_code=result.exit_code,
            check=check,
            output=result.stderr.decode(errors="replace"),
            asked_for=task.kind if self._wants_verdict else None,
        )


def _await_end(
    process: Process, gateway: Gateway | None, deadline: float, settings: RunSettings
) -> str | None:
    """Wait for the program, and end it if its budget runs out. Return why, if it did."""
    limit = deadline
    while (left := limit - time.monotonic()) > 0:
        try:
            process.wait(min(0.2, left))
        except TimeoutError:
            if gateway and gateway.exhausted:
                limit = min(limit, time.monotonic() + WIND_DOWN)
        else:
            return gateway.exhausted if gateway else None
    process.kill()
    return (gateway.exhausted if gateway else None) or deadline_message(settings)


def _task_variables(run: Run) -> dict[str, str]:
    about_case = prompts.describe_case(run.sources, "shell")
    return {
        "LOCKEDROOM_PROMPT": prompts.program_prompt(
            run.spec.task, about_case, VERDICT_PATH, has_judge=run.spec.judge is not None
        ),
        "LOCKEDROOM_VERDICT": VERDICT_PATH,
    }


def _agent_variables(endpoint: Endpoint) -> dict[str, str]:
    """Return the model's name, and what LiteLLM and mini-swe-agent need to start offline."""
    return {
        "LOCKEDROOM_MODEL": endpoint.model,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "MSWEA_CONFIGURED": "1",
        "MSWEA_MODEL_NAME": f"{APIS[endpoint.api].sdk}/{endpoint.model}",
        "MSWEA_COST_TRACKING": "ignore_errors",
    }


def _fill_home(box: SandboxSession, files: Mapping[str, str]) -> None:
    """Write the agent's settings, apart from those that resumed work has brought back."""
    for name, text in files.items():
        path = posixpath.join(environment(box.settings)["HOME"], name)
        if box.exec(["test", "-e", path]).exit_code:
            box.write_bytes(path, text.encode())


def _read_verdict(box: SandboxSession) -> Json | str:
    """Return the verdict that the program wrote, or why there is none."""
    try:
        content, size = box.backend.read(VERDICT_PATH, 0, MAX_VERDICT)
    except OSError as error:
        return f"The program wrote no verdict to $LOCKEDROOM_VERDICT ({error.strerror})."
    verdict = None if size > MAX_VERDICT else object_in(content)
    return "The verdict is not a JSON object of up to 1 MB." if verdict is None else verdict

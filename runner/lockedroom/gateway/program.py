"""Running somebody else's agent program in the sandbox, with the gateway as its only way out."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field

from lockedroom.agent import prompts
from lockedroom.agent.outcome import Outcome, ending
from lockedroom.agent.run import Run
from lockedroom.agent.spec import RunSpec
from lockedroom.cases import CaseSource, open_case
from lockedroom.cases.opening import empty_case
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.common.logs import log
from lockedroom.common.settings import WORKSPACE, PathLike, RunSettings, deadline_message
from lockedroom.documents.catalog import Sources
from lockedroom.gateway.allowance import Allowance
from lockedroom.gateway.replies import object_in
from lockedroom.gateway.server import Gateway
from lockedroom.gateway.upstream import Upstream
from lockedroom.models import prices, providers
from lockedroom.models.apis import APIS
from lockedroom.models.providers import Endpoint
from lockedroom.models.secrets import real_keys
from lockedroom.records.events import RulingEvent, ShellEvent, TaskKind
from lockedroom.runtime.process import Process
from lockedroom.runtime.session import SandboxSession
from lockedroom.runtime.work.store import SavedWork
from lockedroom.runtime.workspace import WorkOutputs
from lockedroom.verdicts.schema import AnySchema, SchemaSource
from lockedroom.verdicts.tasks import make_task
from lockedroom.verdicts.tasks.question import CustomTask

VERDICT_PATH = "/tmp/lockedroom-verdict.json"
MAX_VERDICT = 1 << 20
# How long a program may go on after a call was refused for lack of budget.
WIND_DOWN = 3
# The least time that a verdict gets to be checked in.
MIN_TIME_TO_VERIFY = 30
NO_TASK = CustomTask(AnySchema())


class Console(Protocol):
    """Starts the program, and connects its streams to the user's."""

    def start(
        self, box: SandboxSession, argv: Sequence[str], cwd: str | None, env: dict[str, str]
    ) -> Process: ...

    def close(self) -> None:
        """Wait for the last of the output, and restore the terminal."""


class ProgramOutcome(Outcome):
    #: The program's exit status. None if it never ran.
    exit_code: int | None = None
    #: The kind of verdict that was asked for, if any.
    asked_for: TaskKind | None = Field(default=None, exclude=True)


def run_program(
    source: CaseSource | None,
    argv: Sequence[str],
    options: Mapping[str, Any],
    console: Console,
    *,
    schema: SchemaSource | None = None,
    trace: PathLike | None = None,
    outputs: WorkOutputs,
    allow_hosted: bool = False,
    resume: str | None = None,
) -> ProgramOutcome:
    """Run `argv` in a sandbox, record its model calls, and check any verdict that is asked for."""
    resumed = None if resume is None else SavedWork.open(resume)
    settings = RunSettings.of(_with_options_of(resumed, options) if resumed else options)
    endpoint = providers.resolve(settings) if settings.model or settings.base_url else None
    if endpoint and settings.max_cost is not None:
        prices.require_price(endpoint)
    wants_verdict = settings.question is not None or schema is not None
    source = settings.workspace if source is None else source
    if source is None and wants_verdict:
        raise InputError("A verdict is checked against files. Name a case or a --workspace.")
    with ExitStack() as stack:
        if resumed:
            resumed.lock()
            stack.callback(resumed.unlock)
            # That verdict was for the earlier run.
            resumed.record.home.pop(Path(VERDICT_PATH).name, None)
        case = stack.enter_context(empty_case() if source is None else open_case(source, settings))
        spec = RunSpec(
            case,
            make_task(case, settings.question, schema) if wants_verdict else NO_TASK,
            settings,
            Path(trace) if trace else None,
            outputs=outputs,
            secrets=real_keys(endpoint),
            program=argv,
        )
        judge = providers.resolve_judge(settings, endpoint) if wants_verdict else None
        run = stack.enter_context(Run(spec.judged_by(judge)))
        with run.recording():
            if wants_verdict or settings.extract:
                run.record_documents()
            else:
                run.sources = Sources(case)
            return _Program(run, console, endpoint, allow_hosted, resumed).execute()


def _with_options_of(work: SavedWork, options: Mapping[str, Any]) -> dict[str, Any]:
    if work.record.folder is None:
        raise InputError(f"Work {work.id} had no --workspace, so it cannot be resumed.")
    if Path(options.get("workspace") or work.record.folder).resolve() != Path(work.record.folder):
        raise InputError(f"Work {work.id} is on {work.record.folder}. Leave out --workspace.")
    return {**work.record.options, **options, "workspace": work.record.folder}


@dataclass
class _Program:
    run: Run
    console: Console
    endpoint: Endpoint | None
    allow_hosted: bool
    resumed: SavedWork | None

    @property
    def _wants_verdict(self) -> bool:
        return self.run.spec.task is not NO_TASK

    def execute(self) -> ProgramOutcome:
        settings = self.run.spec.settings
        with SandboxSession(self.run.sources.case, settings, resumed=self.resumed) as box:
            self.run.trace.add(ShellEvent(shell=box.backend.identity))
            deadline = time.monotonic() + settings.deadline
            exit_code, reason = self._run_in(box, deadline)
            verdict = _read_verdict(box) if self._wants_verdict else None
        if exit_code and not reason:
            reason = f"The program exited with status {exit_code}."
        return self._conclude(verdict, reason, exit_code, deadline)

    def _run_in(self, box: SandboxSession, deadline: float) -> tuple[int, str | None]:
        """Return the program's exit status and, if its budget ran out, why."""
        settings = self.run.spec.settings
        env = _task_variables(self.run) if self._wants_verdict else {}
        with box.saving_work(self.run.spec.outputs, with_home=True), ExitStack() as running:
            gateway = None
            if self.endpoint:
                gateway = running.enter_context(self._gateway(box, self.endpoint, deadline))
                env |= gateway.environment | _agent_variables(self.endpoint)
            running.callback(self.console.close)
            cwd = WORKSPACE if settings.workspace else None
            process = self.console.start(box, self.run.spec.program, cwd, env | settings.env)
            running.callback(process.kill)
            reason = _await_end(process, gateway, deadline, settings)
            result = process.result()
        for note in result.notes:
            log.warning(note)
        if gateway and gateway.failure:
            raise gateway.failure
        return result.exit_code, reason

    @contextmanager
    def _gateway(
        self, box: SandboxSession, endpoint: Endpoint, deadline: float
    ) -> Iterator[Gateway]:
        allowance = Allowance(self.run.spec.settings, endpoint, deadline)
        with closing(Upstream(endpoint, self.run.spec.settings.api)) as upstream:
            gateway = Gateway(
                box, upstream, allowance, self.run.trace, allow_hosted=self.allow_hosted
            )
            with closing(gateway):
                yield gateway

    def _conclude(
        self, verdict: Json | str | None, reason: str | None, exit_code: int, deadline: float
    ) -> ProgramOutcome:
        trace, task = self.run.trace, self.run.spec.task
        problems = [verdict] if isinstance(verdict, str) else []
        if isinstance(verdict, dict):
            seconds = max(deadline - time.monotonic(), MIN_TIME_TO_VERIFY)
            ruling = self.run.verifier().verify(verdict, seconds)
            trace.add(RulingEvent(step=trace.steps, call_id=None, ruling=ruling))
            problems = ruling.problems
        end = ending(trace, task, " ".join(filter(None, [reason, *problems])) or None)
        trace.add(end.model_copy(update={"exit_code": exit_code}))
        asked_for = task.kind if self._wants_verdict else None
        return ProgramOutcome(**dict(Outcome.of(trace)), exit_code=exit_code, asked_for=asked_for)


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


def _read_verdict(box: SandboxSession) -> Json | str:
    """Return the verdict that the program wrote, or why there is none."""
    try:
        content, size = box.backend.read(VERDICT_PATH, 0, MAX_VERDICT)
    except OSError as error:
        return f"The program wrote no verdict to $LOCKEDROOM_VERDICT ({error.strerror})."
    verdict = None if size > MAX_VERDICT else object_in(content)
    return "The verdict is not a JSON object of up to 1 MB." if verdict is None else verdict

"""Running what is left of an evaluation's plan."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from lockedroom.agent.investigation import choose_model
from lockedroom.agent.outcome import Outcome
from lockedroom.agent.spec import RunSpec, public_settings
from lockedroom.batch.folder import OutputFolder, require_outside
from lockedroom.batch.runner import Batch
from lockedroom.batch.worker import RunRequest, RunResult
from lockedroom.cases import Case, CaseSource, open_case
from lockedroom.common.jsonish import Json
from lockedroom.common.progress import Report
from lockedroom.common.stored import with_checks_of
from lockedroom.evaluation import store
from lockedroom.evaluation.plan import Job, Plan, fingerprint, name_cases, warn_of_copies
from lockedroom.evaluation.store import Header, Result
from lockedroom.records.events import RulingEvent
from lockedroom.records.trace import read_trace
from lockedroom.verdicts.schema import SchemaSource, load_schema
from lockedroom.verdicts.tasks import make_task
from lockedroom.verdicts.tasks.question import Task

# These vary within an evaluation, and are part of each run's id.
AXES = ("model", "shell", "tools")


def evaluate(
    plan: Plan,
    sources: Sequence[CaseSource],
    schema_source: SchemaSource | None,
    batch: Batch,
    progress: Report,
) -> int:
    """Run the jobs that have no result yet. Return how many were left when a budget ran out."""
    for source in sources:
        require_outside(batch.folder, source)
    if earlier := store.read_header(batch.folder):
        plan = replace(plan, settings=with_checks_of(earlier.settings, plan.settings))
    with ExitStack() as stack:
        opened = [stack.enter_context(open_case(source, plan.settings)) for source in sources]
        cases = name_cases(opened, earlier)
        fingerprints = {name: fingerprint(case) for name, case in cases.items()}
        warn_of_copies(fingerprints)
        schema = None if schema_source is None else load_schema(schema_source).original
        jobs = {job.id: job for job in plan.jobs(list(cases))}
        requests = _requests(list(jobs.values()), cases, schema, batch)

        folder = stack.enter_context(OutputFolder(batch.folder, store.KIND))
        shared = {k: v for k, v in public_settings(plan.settings).items() if k not in AXES}
        header = Header(
            settings=shared | {"schema": schema},
            cases=fingerprints,
            sources={name: case.identity.source for name, case in cases.items()},
        )
        store.agree_on(folder, header)
        done, spent = store.reopen(folder, set(jobs))
        done &= jobs.keys()

        def record(result: RunResult) -> None:
            if result.obstacle != "stopped":
                job = jobs[result.id]
                task = make_task(cases[job.case], job.settings.question, schema)
                refusals = _right_refusals(result.outcome, task, batch.folder)
                folder.append_result(_scored(result, job, cases[job.case], refusals))
                done.add(result.id)
                progress(len(done), len(jobs))

        progress(len(done), len(jobs))
        batch.run([each for each in requests if each.id not in done], cases, spent, record)
        return len(jobs) - len(done)


def _requests(
    jobs: list[Job], cases: Mapping[str, Case], schema: Json | None, batch: Batch
) -> list[RunRequest]:
    """Build the requests. A fault that would affect every run is raised before any starts."""
    by_model = {job.settings.model: job.settings for job in jobs}
    endpoints = {model: batch.endpoint(settings) for model, settings in by_model.items()}
    judges = {model: batch.judge(by_model[model], each) for model, each in endpoints.items()}
    requests = []
    for job in jobs:
        case, settings = cases[job.case], job.settings
        task_for = partial(make_task, question=settings.question, source=schema)
        if job.repeat == 1:
            task = task_for(case)
            if settings.model is None:
                choose_model(RunSpec(case, task, settings), None, settings.tools)
        endpoint, judge = endpoints[settings.model], judges[settings.model]
        requests.append(RunRequest(job.id, job.case, settings, endpoint, task_for, judge=judge))
    return requests


def _right_refusals(outcome: Outcome, task: Task, folder: Path) -> int:
    """Count from the trace, since the outcome hides a right answer that was later changed."""
    if outcome.correct is None or outcome.trace is None:
        return 0
    rulings = (event.ruling for event in read_trace(folder / outcome.trace).all(RulingEvent))
    refused = (each.verdict for each in rulings if each.well_formed and not each.accepted)
    return sum(bool(task.is_correct(verdict)) for verdict in refused)


def _scored(result: RunResult, job: Job, case: Case, right_refusals: int) -> Result:
    outcome, settings = result.outcome, job.settings
    wanted = set(case.manifest.evidence) if case.manifest and outcome.correct is not None else set()
    cited = {citation.file for citation in outcome.citations if citation.status != "unsupported"}
    reproduced = (each for each in outcome.computations if each.status == "reproduced")
    cited |= {file for each in reproduced for file in each.files_read}
    return Result(
        **dict(outcome),
        run=job.id,
        case=job.case,
        files=case.identity.files,
        model=settings.model,
        shell=settings.shell,
        tools=settings.tools,
        repeat=job.repeat,
        settings=public_settings(settings),
        seconds=result.seconds,
        did_not_fit=result.obstacle == "did_not_fit",
        evidence_recall=len(wanted & cited) / len(wanted) if wanted else None,
        right_refusals=right_refusals,
    )

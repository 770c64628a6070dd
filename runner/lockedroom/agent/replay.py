"""A trace's tool calls, run again with no model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, field_serializer

from lockedroom.agent import resume
from lockedroom.agent.judging import had_judge
from lockedroom.agent.outcome import Outcome, status_of
from lockedroom.agent.run import Run
from lockedroom.agent.spec import RunSpec
from lockedroom.cases import CaseSource
from lockedroom.common.jsonish import Json, dumps
from lockedroom.records.events import ResultEvent, Status
from lockedroom.records.findings import Findings
from lockedroom.records.trace import Trace
from lockedroom.verdicts.tasks import task_recorded_in
from lockedroom.verdicts.verifier import Verifier


class Difference(BaseModel):
    step: int
    tool: str
    arguments: Json
    recorded: Json
    now: Json

    @field_serializer("recorded", "now")
    def _as_the_model_saw_it(self, data: Json) -> str:
        return dumps(data)


class CheckedAnswer(Findings):
    """One question's recorded verdict, with the result of checking it again."""

    question: str | None
    recorded_status: Status
    status: Status
    verdict: Json | None
    problems: list[str]
    correct: bool | None


class Replay(CheckedAnswer):
    """The replay as a whole, with the answer to the trace's last question."""

    replayed: bool = True
    shell: str
    calls: int
    differences: list[Difference]
    case_changes: list[str]
    earlier_answers: list[CheckedAnswer]

    @property
    def holds(self) -> bool:
        """The last answer is accepted, and so is each earlier one that was at the time."""
        return self.status == "accepted" and all(
            each.status == "accepted"
            for each in self.earlier_answers
            if each.recorded_status == "accepted"
        )


def replay(trace: Trace, options: Mapping[str, Any], moved_to: CaseSource | None = None) -> Replay:
    settings = resume.cautious_settings_of(trace, options)
    differences: list[Difference] = []
    answers, count = [], 0
    with resume.case_of(trace, settings, moved_to) as case:
        questions = [(part, task_recorded_in(part.start, case)) for part in trace.by_question()]
        with Run(RunSpec(case, questions[0][1], settings)) as run:
            has_sandbox = run.toolbox.sandbox is not None
            for part, task in questions:
                # Another agent's tools are not ours to call, so only its verdict is checked again.
                calls = [] if part.start.program else part.calls
                differences += _differences(run, calls)
                count += len(calls)
                own = resume.cautious_settings_of(part, options, warn=False)
                checks = own.model_dump(include={"strict", "checks_version"})
                judge = part if had_judge(part) else None
                run.spec = RunSpec(case, task, settings.model_copy(update=checks), judge=judge)
                answers.append(_check(part, run.verifier()))
        return Replay(
            **dict(answers[-1]),
            shell=settings.shell if has_sandbox else "the host",
            calls=count,
            differences=differences,
            case_changes=resume.case_changes(trace.start.case, case.identity),
            earlier_answers=answers[:-1],
        )


def _differences(run: Run, calls: Sequence[ResultEvent]) -> Iterator[Difference]:
    """Make each call again, and yield those whose result has changed."""
    for call in calls:
        now = run.toolbox.call(call.tool, call.arguments)
        run.seen.add(call.step, call.tool, call.arguments, now)
        if not _is_same(call.result.data, now.data, may_add=run.spec.settings.tools == "objects"):
            yield Difference(
                step=call.step,
                tool=call.tool,
                arguments=call.arguments,
                recorded=call.result.data,
                now=now.data,
            )


def _check(part: Trace, verifier: Verifier) -> CheckedAnswer:
    then = None if part.abstention else part.best_ruling
    ruling = then and verifier.verify(then.verdict, recorded=then.citations)
    verdict = ruling.verdict if ruling and ruling.well_formed else None
    return CheckedAnswer(
        question=part.start.question,
        recorded_status=Outcome.of(part).status,
        status=status_of(ruling),
        verdict=verdict,
        **(ruling or Findings()).findings(),
        problems=ruling.problems if ruling else [],
        correct=verifier.task.is_correct(verdict),
    )


def _is_same(then: object, now: object, *, may_add: bool) -> bool:
    """Compare two results. `may_add` allows fields that later versions of a tool have gained."""
    if may_add and isinstance(then, dict) and isinstance(now, dict):
        return all(key in now and _is_same(then[key], now[key], may_add=True) for key in then)
    if may_add and isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return all(_is_same(*pair, may_add=True) for pair in zip(then, now, strict=True))
    return then == now

"""A trace's tool calls, run again with no model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, field_serializer

from lockedroom.agent import resume
from lockedroom.agent.outcome import Outcome, status_of
from lockedroom.agent.toolsets import open_toolbox
from lockedroom.cases import CaseSource
from lockedroom.common.jsonish import Json, dumps
from lockedroom.documents.collecting import open_sources
from lockedroom.records.events import Status
from lockedroom.records.findings import Findings
from lockedroom.records.trace import Trace
from lockedroom.verdicts.recomputing import make_verifier
from lockedroom.verdicts.results_seen import ResultsSeen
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
    with resume.case_of(trace, settings, moved_to) as case:
        questions = [(part, resume.task_of(part, case)) for part in trace.by_question()]
        differences, answers, seen, count = [], [], ResultsSeen(), 0
        with open_sources(case, settings) as sources, open_toolbox(sources, settings) as toolbox:
            for part, task in questions:
                # Another agent's tools are not ours to call, so only its verdict is checked again.
                for call in [] if part.start.program else part.calls:
                    count += 1
                    now = toolbox.call(call.tool, call.arguments)
                    seen.add(call.step, call.tool, call.arguments, now)
                    if not _is_same(
                        call.result.data, now.data, may_add=settings.tools == "objects"
                    ):
                        differences.append(
                            Difference(
                                step=call.step,
                                tool=call.tool,
                                arguments=call.arguments,
                                recorded=call.result.data,
                                now=now.data,
                            )
                        )
                strict = resume.cautious_settings_of(part, options, warn=False).strict
                verifier = make_verifier(sources, task, settings, toolbox)
                answers.append(_check(part, replace(verifier, seen=seen, strict=strict)))
        return Replay(
            **dict(answers[-1]),
            shell=settings.shell if toolbox.sandbox else "the host",
            calls=count,
            differences=differences,
            case_changes=resume.case_changes(trace.start.case, case.identity),
            earlier_answers=answers[:-1],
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

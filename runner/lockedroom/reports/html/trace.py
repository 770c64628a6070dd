"""The page for one run."""

import itertools
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lockedroom.agent.outcome import Outcome
from lockedroom.common.text import shorten
from lockedroom.records.events import (
    DocumentsEvent,
    JudgeEvent,
    RefusalEvent,
    ResultEvent,
    RulingEvent,
    ShellEvent,
    StartEvent,
    TurnEvent,
)
from lockedroom.records.trace import Trace
from lockedroom.reports import claims
from lockedroom.reports.fact_check import marked_text
from lockedroom.reports.html.marks import Marks
from lockedroom.reports.html.page import render
from lockedroom.reports.html.pictures import Figure, figures_for
from lockedroom.reports.steps import describe_call, describe_ruling
from lockedroom.reports.values import Layout, lay_out
from lockedroom.reports.verdict import (
    UNASKED,
    describe_usage,
    is_headline,
    parse_verdict,
    status_label,
    summarise,
    tone_of,
)
from lockedroom.verdicts.builtin import Answer, DetectiveVerdict
from lockedroom.verdicts.results_seen import may_be_unpacked

OPENED, NEVER_OPENED, UNKNOWN = "Opened", "Never opened", "Not known to be opened"


@dataclass(frozen=True)
class ShownAnswer:
    start: StartEvent
    title: str
    model: str
    outcome: Outcome
    label: str
    summary: str
    tone: str
    found: DetectiveVerdict | Answer | None
    layout: Layout
    #: By the index of their citation.
    figures: dict[int, Figure]
    turns: Sequence[TurnEvent]


def trace_page(trace: Trace, *, draw_pages: bool = True) -> str:
    calls = defaultdict(list)
    for event in trace.all(ResultEvent):
        calls[event.step].append(event)
    judge_requests = defaultdict(list)
    for request in trace.all(JudgeEvent):
        judge_requests[request.step].append(request)
    shells = trace.all(ShellEvent)
    answers = _answers(trace, draw_pages)
    members = next((event.members for event in reversed(trace.all(DocumentsEvent))), [])
    return render(
        "trace.html",
        start=trace.start,
        settings=trace.settings,
        answers=answers,
        marks=Marks(
            trace.all(ResultEvent), (c for each in answers for c in each.outcome.citations)
        ),
        unread=trace.unread,
        refusals=trace.all(RefusalEvent),
        program=shorten(shlex.join(trace.start.program), 300),
        words=claims,
        is_headline=is_headline,
        marked_text=marked_text,
        judge_requests=judge_requests,
        rulings={(each.step, each.call_id): each.ruling for each in trace.all(RulingEvent)},
        turns=trace.all(TurnEvent),
        calls=calls,
        pictures=trace.pictures,
        opened=_files_opened(trace, members or []),
        lacks_members=members is None,
        read_more=any(call.result.read_more for call in trace.calls),
        describe_ruling=describe_ruling,
        usage=describe_usage(trace.usage),
        seconds=trace.seconds,
        shell=shells[-1].shell if shells else None,
        describe_call=describe_call,
        shorten=shorten,
    )


def _answers(trace: Trace, draw_pages: bool) -> list[ShownAnswer]:
    parts = trace.by_question()
    outcomes = [Outcome.of(part) for part in parts]
    # Drawn together, so that the case is opened once.
    citations = [each for outcome in outcomes for each in outcome.citations]
    figures = figures_for(trace, citations, draw_pages)
    firsts = itertools.accumulate((len(outcome.citations) for outcome in outcomes), initial=0)
    return [
        ShownAnswer(
            start=part.start,
            title=part.start.question or UNASKED,
            model=_model_of(part),
            outcome=outcome,
            label=_label(outcome),
            summary=summarise(outcome, part.start.kind),
            tone=tone_of(outcome),
            found=parse_verdict(outcome.verdict, part.start.kind),
            layout=lay_out(outcome.verdict),
            figures={
                n: figures[first + n] for n in range(len(outcome.citations)) if first + n in figures
            },
            turns=part.all(TurnEvent),
        )
        for part, outcome, first in zip(parts, outcomes, firsts, strict=False)
    ]


def _model_of(trace: Trace) -> str:
    if trace.start.replayed:
        return "a replay of a recorded model"
    return trace.settings.get("model") or "an outside agent"


def _label(outcome: Outcome) -> str:
    status = "abstained" if outcome.abstained else status_label(outcome.status, outcome.judged)
    return f"{status}, with unbacked figures" if outcome.unbacked_figures else status


def _files_opened(trace: Trace, members: list[str]) -> dict[str, list[str]] | None:
    """Return the known files under each heading, or None if what was opened was not recorded."""
    results = [call.result for call in trace.calls]
    if all(result.files_read is None for result in results):
        return None
    names = {name for result in results for name in result.files_read or ()}
    # Reading a member's text counts as opening its archive.
    outer = {name[:end] for name in names for end, char in enumerate(name) if char == "/"}
    opened = names | outer | {name for result in results for name in result.touched}
    is_whole = not any(result.read_more for result in results)
    groups: dict[str, list[str]] = {OPENED: [], NEVER_OPENED: [], UNKNOWN: []}
    for path in sorted({*(trace.start.case.file_digests or names), *members}):
        if path in opened:
            groups[OPENED].append(path)
        elif is_whole and not may_be_unpacked(path, names):
            groups[NEVER_OPENED].append(path)
        else:
            groups[UNKNOWN].append(path)
    # That no file went unopened is worth saying, if it is known.
    knows_all = trace.start.case.file_digests and not groups[UNKNOWN]
    always = (OPENED, NEVER_OPENED) if knows_all else (OPENED,)
    return {heading: paths for heading, paths in groups.items() if paths or heading in always}

"""A run's outcome, laid out for a terminal."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from pydantic import ValidationError
from rich.console import Console, RenderableType
from rich.panel import Panel
from rich.text import Text

from lockedroom.agent.investigation import HOW_TO_NAME_A_MODEL
from lockedroom.agent.outcome import Outcome
from lockedroom.common.jsonish import Json
from lockedroom.common.text import counted
from lockedroom.models.prices import show_dollars
from lockedroom.records.events import TaskKind
from lockedroom.records.findings import Citation, Computation
from lockedroom.records.turns import Usage
from lockedroom.reports.terminal import hanging, one_line, plain, table
from lockedroom.reports.terminal_values import fit
from lockedroom.reports.values import lay_out
from lockedroom.verdicts.builtin import Answer, DetectiveVerdict

STATUS_STYLES = {
    "verified": "green",
    "observed": "yellow",
    "unsupported": "red",
    "reproduced": "green",
    "calculated": "yellow",
}
BAR_WIDTH = 10
PANEL_EDGES = 4
# Heads an answer whose task was set by a case or a schema.
UNASKED = "The case's own task"


def show_outcome(console: Console, outcome: Outcome, kind: TaskKind) -> None:
    console.print()
    if outcome.verdict is not None:
        match parse_verdict(outcome.verdict, kind):
            case DetectiveVerdict() as found:
                _show_accusation(console, outcome, found)
            case Answer() as found:
                _show_headline(console, outcome, found.answer, found.confidence, found.explanation)
                _show_citations(console, outcome.citations, [])
            case None:
                fields = fit(lay_out(outcome.verdict), console.width - PANEL_EDGES)
                console.print(_panel(outcome, fields))
                _show_citations(console, outcome.citations, [])
        _show_computations(console, outcome.computations)
        console.print()
    style = {"good": "bold green", "warn": "bold yellow", "bad": "bold red"}[tone_of(outcome)]
    console.print(one_line(summarise(outcome), style))
    if outcome.unread:
        names = "; ".join(outcome.unread[:5])
        if len(outcome.unread) > 5:
            names += "; ..."
        console.print(one_line(f"Not read ({len(outcome.unread):,}): {names}", "yellow"))
    if outcome.correct is not None and outcome.verdict is not None:
        console.print(f"It {'matches' if outcome.correct else 'does not match'} the answer key.")
    show_spending(console, outcome)


def show_spending(console: Console, outcome: Outcome) -> None:
    if outcome.trace is None:
        return
    spent = "" if outcome.replayed else f", {describe_usage(outcome.usage)}"
    console.print(
        one_line(f"{counted(outcome.steps, 'step')}{spent}. Trace: {outcome.trace}", "dim"),
        soft_wrap=True,
    )
    if outcome.replayed:
        console.print(f"That was a replay, with no model. {HOW_TO_NAME_A_MODEL}", style="yellow")


def parse_verdict(verdict: Json | None, kind: TaskKind) -> DetectiveVerdict | Answer | None:
    """Return a built-in verdict, or None for one of any other shape."""
    with suppress(ValidationError):
        if kind in ("detective", "question"):
            return (DetectiveVerdict if kind == "detective" else Answer).model_validate(verdict)
    return None


def tally(citations: Sequence[Citation | Computation]) -> str:
    counts = Counter(citation.status for citation in citations)
    return ", ".join(f"{count} {status}" for status, count in counts.most_common())


def place_of(citation: Citation) -> str:
    location = citation.location or (citation.line and f"line {citation.line}")
    return f"{citation.source}, {location}" if location else citation.source


def narrowed(text: str) -> str:
    """Shorten wide gaps, so that a page's columns stay apart in less room."""
    return re.sub(" {5,}", "    ", text)


def remark_on(citation: Citation) -> str | None:
    if citation.ocr:
        return "read by OCR, so compare it with the picture"
    is_observed = citation.status == "observed"
    return citation.reason or ("seen in a command's output only" if is_observed else None)


def describe_computation(computation: Computation) -> str:
    files = computation.files_read
    listed = ", ".join(files[:5])
    if len(files) > 5:
        listed += f" and {len(files) - 5:,} more"
    is_calculated, supplied = computation.status == "calculated", ", ".join(computation.spelled_out)
    remarks = [
        f"Read {listed}." if files else "",
        "It reads no file, so it is only as good as its inputs." if is_calculated else "",
        f"The command itself supplies {supplied}." if supplied else "",
        computation.reason or "",
    ]
    return " ".join(filter(None, remarks))


def tone_of(outcome: Outcome) -> Literal["good", "warn", "bad"]:
    if outcome.status == "accepted":
        return "warn" if outcome.unbacked_figures else "good"
    return "warn" if outcome.abstained else "bad"


def summarise(outcome: Outcome) -> str:
    if outcome.abstained:
        return f"No verdict. The model abstained: {outcome.reason}"
    evidence = describe_evidence(outcome.citations, outcome.computations)
    figures = "; ".join(outcome.unbacked_figures)
    if outcome.status == "accepted":
        warning = f", but no evidence backs these figures: {figures}" if figures else ""
        return f"Accepted{warning}. {evidence or 'Citations: none, so only its shape was checked.'}"
    label = outcome.status.replace("_", " ").capitalize()
    parts = [f"{label}.", outcome.reason, evidence, figures and f"Unbacked figures: {figures}."]
    return " ".join(filter(None, parts))


def describe_evidence(citations: Sequence[Citation], computations: Sequence[Computation]) -> str:
    tallies = {"Citations": tally(citations), "Computations": tally(computations)}
    return " ".join(f"{name}: {counts}." for name, counts in tallies.items() if counts)


def describe_usage(usage: Usage) -> str:
    at_least = "at least " if usage.cost_is_partial else ""
    cost = "" if usage.cost is None else f", {at_least}{show_dollars(usage.cost)}"
    if usage.estimated:
        return f"about {usage.total_tokens:,} tokens{cost} (estimated: the server reported none)"
    cached = f", {usage.cached_tokens:,} of them cached" if usage.cached_tokens else ""
    return f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out{cost}"


def _show_accusation(console: Console, outcome: Outcome, found: DetectiveVerdict) -> None:
    accused = found.verdict
    _show_headline(console, outcome, accused.murderer, accused.confidence, accused.motive)
    headings = [
        Text.assemble(
            one_line(clue.item, "bold"),
            " → ",
            one_line(clue.implicates),
            "\n",
            one_line(clue.significance),
        )
        for clue in found.evidence_chain
    ]
    _show_citations(console, outcome.citations, headings)
    console.print("\nSuspects", style="bold underline")
    grid = table("Name", "Suspicion", "Alibi", "Motive")
    grid.columns[0].min_width = grid.columns[1].min_width = BAR_WIDTH + 4
    grid.columns[2].min_width = len("unverified")
    for suspect in sorted(found.suspect_rankings, key=lambda each: -each.suspicion_score):
        filled = round(suspect.suspicion_score * BAR_WIDTH / 100)
        bar = f"{'█' * filled:░<{BAR_WIDTH}}\N{NO-BREAK SPACE}{suspect.suspicion_score:.0f}"
        grid.add_row(
            one_line(suspect.name), bar, suspect.alibi_status, one_line(suspect.motive or "")
        )
    console.print(grid)
    console.print("\nDeductions", style="bold underline")
    console.print(hanging(*(("  •", one_line(deduction)) for deduction in found.key_deductions)))


def _show_headline(
    console: Console, outcome: Outcome, answer: str, confidence: float, why: str | None
) -> None:
    body = Text.assemble(plain(answer, "bold"), f"  ({confidence:.0f}% confident)")
    console.print(_panel(outcome, Text.assemble(body, "\n", plain(why)) if why else body))


def _panel(outcome: Outcome, body: RenderableType) -> Panel:
    is_accepted = outcome.status == "accepted"
    title = Text("Verdict" if is_accepted else "Verdict, not accepted")
    return Panel(
        body, title=title, title_align="left", border_style="green" if is_accepted else "red"
    )


def _show_citations(console: Console, citations: list[Citation], headings: list[Text]) -> None:
    if citations:
        console.print("\nEvidence", style="bold underline")
    for index, citation in enumerate(citations):
        remark = remark_on(citation)
        lines = [
            *(headings[index : index + 1] if len(headings) == len(citations) else ()),
            _evidence(console, citation),
            Text.assemble(
                (citation.status, STATUS_STYLES[citation.status]),
                " ",
                one_line(place_of(citation) + (f" ({remark})" if remark else ""), "dim"),
            ),
        ]
        console.print(hanging((f"{index + 1:>2}.", Text("\n").join(lines))))


def _show_computations(console: Console, computations: list[Computation]) -> None:
    if computations:
        console.print("\nComputations", style="bold underline")
    for number, computation in enumerate(computations, 1):
        status = Text(computation.status, STATUS_STYLES[computation.status])
        lines = [
            _barred(console, plain(f"$ {computation.command}", "bold")),
            _barred(console, plain(computation.output.strip() or "(no output)")),
            Text.assemble(status, " ", one_line(describe_computation(computation), "dim")),
        ]
        console.print(hanging((f"{number:>2}.", Text("\n").join(lines))))


def _evidence(console: Console, citation: Citation) -> Text:
    """Show the source's own words, with the quoted part between guillemets."""
    if citation.passage is None:
        return one_line(f"“{citation.quote}”", "italic")
    before, quoted, after = map(narrowed, citation.passage)
    return _barred(
        console, Text.assemble(plain(before), plain(f"«{quoted}»", "bold"), plain(after))
    )


def _barred(console: Console, text: Text) -> Text:
    """Put a bar before each line, so that untrusted text cannot pass for a line of ours."""
    lines = [line for line in text.wrap(console, max(20, console.width - 8)) if line.plain.strip()]
    return Text("\n").join(Text.assemble(("│ ", "dim"), line) for line in lines)

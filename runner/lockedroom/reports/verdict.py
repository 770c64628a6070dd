"""A run's outcome, laid out for a terminal."""

from contextlib import suppress

from pydantic import ValidationError
from rich.console import Console, RenderableType
from rich.panel import Panel
from rich.text import Text

from lockedroom.agent.investigation import HOW_TO_NAME_A_MODEL
from lockedroom.agent.outcome import Outcome
from lockedroom.common.jsonish import Json
from lockedroom.common.text import counted
from lockedroom.models.prices import show_dollars
from lockedroom.records.events import Status, TaskKind
from lockedroom.records.turns import Usage
from lockedroom.reports.claims import UNJUDGED, Tone, describe_evidence
from lockedroom.reports.fact_check import summarise_check
from lockedroom.reports.terminal import hanging, one_line, plain, table
from lockedroom.reports.terminal_claims import STYLES, show_checked_text, show_claims
from lockedroom.reports.terminal_values import fit
from lockedroom.reports.values import lay_out
from lockedroom.verdicts.builtin import Answer, DetectiveVerdict

MAX_HEADLINE = 160
BAR_WIDTH = 10
PANEL_EDGES = 4
# Heads an answer whose task was set by a case or a schema.
UNASKED = "The case's own task"
RECORDED = "The judge's findings are the recorded ones."


def show_outcome(console: Console, outcome: Outcome, kind: TaskKind) -> None:
    console.print()
    if outcome.verdict is not None and kind == "fact_check":
        show_checked_text(console, outcome)
        console.print()
    elif outcome.verdict is not None:
        match parse_verdict(outcome.verdict, kind):
            case DetectiveVerdict() as found:
                _show_accusation(console, outcome, found)
            case Answer() as found:
                _show_headline(console, outcome, found.answer, found.confidence, found.explanation)
                show_claims(console, outcome, is_recorded=outcome.replayed)
            case None:
                fields = fit(lay_out(outcome.verdict), console.width - PANEL_EDGES)
                console.print(_panel(outcome, fields))
                show_claims(console, outcome, is_recorded=outcome.replayed)
        console.print()
    elif outcome.claims:
        show_claims(console, outcome, is_recorded=outcome.replayed)
        console.print()
    console.print(one_line(summarise(outcome, kind), f"bold {STYLES[tone_of(outcome)]}"))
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


def is_headline(answer: str) -> bool:
    return len(answer) <= MAX_HEADLINE and "\n" not in answer.strip()


def tone_of(outcome: Outcome) -> Tone:
    if outcome.status == "accepted":
        return "good" if outcome.judged and not outcome.unbacked_figures else "warn"
    return "warn" if outcome.abstained else "bad"


def status_label(status: Status, judged: bool) -> str:
    """Name a status for people, who must not read "accepted" unless a judge has ruled."""
    return "not judged" if status == "accepted" and not judged else status.replace("_", " ")


def summarise(outcome: Outcome, kind: TaskKind) -> str:
    if kind == "fact_check":
        return summarise_check(outcome)
    if outcome.abstained:
        caveat = "" if outcome.judged else " Nobody has checked that the files have no answer."
        return f"No verdict.{caveat} The model abstained: {outcome.reason}"
    evidence, figures = describe_evidence(outcome), "; ".join(outcome.unbacked_figures)
    label = status_label(outcome.status, outcome.judged).capitalize()
    if outcome.status == "accepted":
        joint = "but" if outcome.judged else "and"
        warning = f", {joint} no evidence backs these figures: {figures}" if figures else ""
        parts = [
            f"{label}{warning}.",
            UNJUDGED if evidence and not outcome.judged else None,
            evidence or "Citations: none, so only its shape was checked.",
            RECORDED if outcome.judged and outcome.replayed else None,
        ]
    else:
        parts = [f"{label}.", outcome.reason, evidence, figures and f"Unbacked figures: {figures}."]
    return " ".join(filter(None, parts))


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
    show_claims(console, outcome, is_recorded=outcome.replayed, headings=headings)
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
    style, gap = ("bold", "  ") if is_headline(answer) else ("", "\n")
    body = Text.assemble(plain(answer, style), f"{gap}({confidence:.0f}% confident)")
    console.print(_panel(outcome, Text.assemble(body, "\n", plain(why)) if why else body))


def _panel(outcome: Outcome, body: RenderableType) -> Panel:
    is_accepted = outcome.status == "accepted"
    title = Text("Verdict" if is_accepted else "Verdict, not accepted")
    return Panel(body, title=title, title_align="left", border_style=STYLES[tone_of(outcome)])

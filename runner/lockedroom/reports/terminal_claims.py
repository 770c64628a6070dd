"""Claims, their findings and their evidence, laid out for a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from lockedroom.agent.outcome import Outcome
from lockedroom.common.text import shorten
from lockedroom.records.findings import Citation, Claim, Computation, Findings, Search
from lockedroom.reports import claims as words
from lockedroom.reports.fact_check import marked_text
from lockedroom.reports.terminal import hanging, one_line, plain

STYLES = {"good": "green", "warn": "yellow", "bad": "red"}
STATUS_STYLES = {
    "verified": "green",
    "pictured": "yellow",
    "observed": "yellow",
    "unsupported": "red",
    "reproduced": "green",
    "calculated": "yellow",
}
MAX_HITS_SHOWN = 5


def show_claims(
    console: Console,
    found: Findings,
    *,
    is_recorded: bool,
    headings: Sequence[Text] = (),
    has_shown_answer: bool = True,
    is_text: bool = False,
) -> None:
    """Show each claim with its finding and its evidence. `headings` has one for each citation.

    With `is_text`, the claims are a text's sentences, and the other evidence is its quotations.
    """
    is_single = len(found.claims) == 1 and has_shown_answer
    has_many_questions = not is_text and len({claim.question for claim in found.claims}) > 1
    titles = dict(enumerate(headings, 1)) if len(headings) == len(found.citations) else {}
    for position, shown in enumerate(words.arrange(found), 1):
        claim = shown.claim
        if claim and not is_single:
            console.print(f"\nClaim {position}", style="bold underline")
            if has_many_questions and claim.question:
                console.print(_barred(console, one_line(claim.question, "italic")))
            console.print(_barred(console, plain(claim.text)))
            _show_finding(console, claim, is_recorded)
        elif shown.pieces:
            title = "Other evidence" if found.claims and not claim else "Evidence"
            console.print(f"\n{'Quotations' if is_text else title}", style="bold underline")
        for number, piece in shown.pieces.items():
            lines = filter(None, [titles.get(number), *_lines_of(console, piece)])
            console.print(hanging((f"{number:>2}.", Text("\n").join(lines))))
        if shown.elsewhere:
            console.print(f"See also evidence {', '.join(map(str, shown.elsewhere))}.", style="dim")
        if claim and claim.read_whole:
            console.print("The model was shown the whole text of every file.", style="dim")
        if claim and is_single and claim.judged:
            console.print()
            _show_finding(console, claim, is_recorded)


def show_checked_text(console: Console, outcome: Outcome) -> None:
    """Show each claim, and then each sentence after its mark, which the text cannot forge."""
    show_claims(
        console, outcome, is_recorded=outcome.replayed, has_shown_answer=False, is_text=True
    )
    rows = [
        (
            Text(f"{each.mark} {each.claim or '':>3}", STYLES[each.tone]),
            _barred(console, one_line(each.text), margin=22),
        )
        for each in marked_text(outcome)
        if each.mark
    ]
    if rows:
        console.print("\nThe text", style="bold underline")
        console.print(hanging(*rows))


def _show_finding(console: Console, claim: Claim, is_recorded: bool) -> None:
    label = words.finding_of(claim, is_recorded=is_recorded)
    finding = Text(label, f"bold {STYLES[words.TONES[claim.finding]]}")
    reason = one_line(f". {claim.reason}" if claim.reason else "")
    console.print(hanging(("Finding:", Text.assemble(finding, reason))))


def _lines_of(console: Console, piece: words.Piece) -> Iterator[Text]:
    match piece:
        case Citation():
            remark = words.remark_on(piece)
            if piece.quote:
                yield _passage(console, piece)
            place = words.place_of(piece) + (f" ({remark})" if remark else "")
            yield _status(piece.status, STATUS_STYLES[piece.status], place)
        case Computation():
            yield _barred(console, plain(f"$ {piece.command}", "bold"))
            yield _barred(console, plain(piece.output.strip() or "(no output)"))
            remark = words.describe_computation(piece)
            yield _status(piece.status, STATUS_STYLES[piece.status], remark)
        case Search():
            yield _barred(console, one_line(words.describe_terms(piece), "bold"))
            hits = piece.passages[:MAX_HITS_SHOWN]
            for hit in hits:
                place = ", ".join(filter(None, [hit.source, hit.location]))
                yield _barred(console, one_line(f"{place}: {shorten(hit.excerpt, 400)}"))
            label, tone = words.search_status(piece)
            remark = words.describe_search(piece.model_copy(update={"passages": hits}))
            yield _status(label, STYLES[tone], remark)


def _status(label: str, style: str, remark: str) -> Text:
    return Text.assemble((label, style), " ", one_line(remark, "dim"))


def _passage(console: Console, citation: Citation) -> Text:
    """Show the source's own words, with the quoted part between guillemets."""
    if citation.passage is None:
        return one_line(f"“{citation.quote}”", "italic")
    before, quoted, after = map(words.narrowed, citation.passage)
    return _barred(
        console, Text.assemble(plain(before), plain(f"«{quoted}»", "bold"), plain(after))
    )


def _barred(console: Console, text: Text, margin: int = 8) -> Text:
    """Put a bar before each line, so that untrusted text cannot pass for a line of ours."""
    lines = [
        line for line in text.wrap(console, max(20, console.width - margin)) if line.plain.strip()
    ]
    return Text("\n").join(Text.assemble(("│ ", "dim"), line) for line in lines)

"""A checked text with its sentences marked, for any kind of report."""

from collections.abc import Iterator
from dataclasses import dataclass

from lockedroom.agent.outcome import Outcome
from lockedroom.reports.claims import TONES, Tone, tally
from lockedroom.verdicts.folding import letters
from lockedroom.verdicts.locating import ANYWHERE

NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class Stretch:
    """A sentence, or what stands between two of them."""

    text: str
    #: None between sentences.
    mark: str | None = None
    tone: Tone = "warn"
    #: The number of its claim, from 1.
    claim: int | None = None


def marked_text(outcome: Outcome) -> Iterator[Stretch]:
    """Yield the whole text. Nothing is marked if only its quotations were checked."""
    verdict, position = outcome.verdict or {}, 0
    text = verdict.get("text", "")
    missing = [letters(each.quote) for each in outcome.citations if each.source == ANYWHERE]
    for sentence in verdict.get("sentences", ()):
        start, end, number = sentence["start"], sentence["end"], sentence["claim"]
        finding = outcome.claims[number - 1].finding if number else None
        yield Stretch(text[position:start])
        mark, tone = finding or NOT_CHECKED, TONES[finding]
        if any(quote in letters(text[start:end]) for quote in missing):
            mark, tone = "misquoted" if finding == "supported" else mark, "bad"
        yield Stretch(text[start:end], mark, tone, number)
        position = end
    yield Stretch(text[position:])


def summarise_check(outcome: Outcome) -> str:
    marks = tally(each.mark for each in marked_text(outcome) if each.mark)
    if outcome.status != "accepted":
        parts = [f"{outcome.status.replace('_', ' ').capitalize()}.", outcome.reason]
    elif outcome.judged:
        parts = ["Accepted. Every claim is supported, and every quotation is in the case."]
    else:
        parts = [
            f"Not judged. Quotations found: {len(outcome.citations):,}, which is all of them.",
            "Nobody has checked that what the text says follows from them.",
        ]
    return " ".join(filter(None, [*parts, marks and f"Sentences: {marks}."]))

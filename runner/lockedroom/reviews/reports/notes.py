"""The notes beside a cell: why it failed, what the judge said, and what people decided."""

from lockedroom.records.columns import Value, describe_value
from lockedroom.records.findings import Cell
from lockedroom.reports.claims import UNJUDGED
from lockedroom.reviews.decisions import Decision
from lockedroom.reviews.reports.wording import Wording
from lockedroom.reviews.signoff import Recorded, ReviewedCell

ACTIONS = {
    "confirm": "Confirmed",
    "correct": "Corrected",
    "flag": "Flagged",
    "comment": "Comment",
}


def notes_of(reviewed: ReviewedCell, words: Wording) -> list[tuple[str, str]]:
    """Return the heading and the text of each note about the model's answer."""
    cell = reviewed.cell
    said = describe_answer(cell.answer, cell.value, cell.currency)
    who = "The text in results.jsonl" if cell.status == "edited" else "The model said"
    notes = [
        (who, said if words.is_replaced else None),
        ("Warning" if cell.is_accepted else "Reason", reason_of(cell)),
        ("Figures that no evidence backs", "; ".join(cell.unbacked_figures)),
        _note_on_finding(cell),
        (f"The model's remark{'' if cell.judged else ' (unchecked)'}", cell.explanation),
    ]
    return [(name, text) for name, text in notes if text]


def notes_text(reviewed: ReviewedCell, words: Wording) -> str:
    """Return the decisions and the notes, with a line for each."""
    notes = (f"{name}: {' '.join(text.split())}" for name, text in notes_of(reviewed, words))
    return "\n".join([*map(describe_decision, reviewed.history), *notes])


def reason_of(cell: Cell) -> str | None:
    """Say why to a reader. An unsupported cell's own `reason` tells the model what to do."""
    if cell.status != "unsupported":
        return cell.reason
    faults = {
        "A quote or a page could not be confirmed in the file.": any(
            each.status == "unsupported" for each in cell.citations
        ),
        "A computation did not give the output that was claimed.": any(
            each.status == "unsupported" for each in cell.computations
        ),
        "A search could not be run.": any(each.reason for each in cell.searches),
        "The evidence does not back every figure.": cell.unbacked_figures,
        "The judge did not accept it.": cell.judged,
    }
    found = " ".join(fault for fault, applies in faults.items() if applies)
    if found or cell.claims:
        return found or "The evidence that the model gave does not back all of this."
    return "The model's answer was not in a form that can be checked."


def describe_answer(answer: str | None, value: Value | None, currency: str | None) -> str:
    if answer is None:
        return "no answer"
    shown = "" if value is None else describe_value(value, currency)
    return answer if shown in answer else f"{shown} ({answer})"


def describe_time(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def corrected_answer(decision: Decision) -> str:
    if decision.action != "correct":
        return ""
    return describe_answer(decision.answer, decision.value, decision.currency)


def standing_of(recorded: Recorded) -> str:
    """Say why the decision no longer counts, or return "" if it does."""
    if undo := recorded.undone_by:
        return f"undone by {undo.by}, {describe_time(undo.time)}"
    return f"stale: {recorded.stale_because}" if recorded.stale_because else ""


def describe_decision(recorded: Recorded) -> str:
    decision, standing = recorded.decision, standing_of(recorded)
    text = f"{ACTIONS[decision.action]} by {decision.by}, {describe_time(decision.time)}"
    if answer := corrected_answer(decision):
        text += f", to “{answer}”"
    if standing:
        text += f" [{standing}]"
    return " ".join(f"{text}: {decision.comment}".split()) if decision.comment else text


def _note_on_finding(cell: Cell) -> tuple[str, str | None]:
    if cell.judged:
        return "The judge", " ".join(f"{claim.finding}. {claim.reason}" for claim in cell.claims)
    if not cell.is_accepted:
        return "Not judged", None
    is_absence = cell.status == "not_found"
    return (
        "Not judged",
        "Nobody has checked that the file has no answer." if is_absence else UNJUDGED,
    )

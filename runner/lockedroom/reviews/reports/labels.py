"""The labels that a review's cells may have, and what each means."""

from typing import Literal

from lockedroom.reviews.signoff import ReviewedCell

Tone = Literal["good", "quiet", "warn", "bad", "signed"]

#: Each status, flag and decision, with its tone and its meaning.
LEGEND: dict[str, tuple[Tone, str]] = {
    "verified": (
        "good",
        "Every quote is in the file, and any judge found that the answer follows.",
    ),
    "reproduced": ("good", "It rests on computations, which gave the same output when run again."),
    "not found": ("quiet", "The model found no answer. Any searches for one are with the cell."),
    "unsupported": ("bad", "It failed the check of its evidence, or the judge. Do not rely on it."),
    "unbacked figure": ("bad", "The answer has a figure that its evidence does not back."),
    "unread": ("warn", "Some or all of the file could not be read, and the answer may be there."),
    "failed": ("bad", "The run ended without an answer. It says nothing about the file."),
    "pending": ("warn", "The question has not been asked yet."),
    "OCR": ("warn", "The evidence was read from a picture, and may be misread."),
    "see note": ("warn", "The check left a warning, which is in the cell's notes."),
    "edited by hand": ("warn", "A person wrote this into results.jsonl. No check applies to it."),
    "confirmed": ("signed", "A person has checked this answer."),
    "corrected": ("signed", "This is a person's answer, in place of the model's."),
    "flagged": ("warn", "A person has marked this for another look."),
    "stale": ("warn", "The file or the answer has changed since a person decided on it."),
}
#: A cell with only these has no warning before its answer.
UNREMARKABLE = ("verified", "reproduced", "not found")

_RENAMED = {"not_found": "not found", "edited": "edited by hand"}


def labels_of(reviewed: ReviewedCell) -> list[str]:
    """Return the cell's status, then its flags, and then what a person has decided."""
    cell, state = reviewed.cell, reviewed.state
    decided = [] if state == "undecided" else [state]
    if reviewed.correction:
        return list(dict.fromkeys(["corrected", *decided]))
    labels = [_RENAMED.get(cell.status, cell.status)]
    if cell.unbacked_figures:
        is_passed = cell.status in ("verified", "reproduced")
        labels = ["unbacked figure"] if is_passed else [*labels, "unbacked figure"]
    if any(citation.ocr for citation in cell.citations):
        labels.append("OCR")
    if cell.is_accepted and cell.reason:
        labels.append("see note")
    return [*labels, *decided]

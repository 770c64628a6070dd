"""The words for a review's cells, which every output shares."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from lockedroom.common.text import counted, shorten
from lockedroom.records.findings import Cell, CellStatus
from lockedroom.reports.claims import UNJUDGED
from lockedroom.reviews.table import Review, Row

Tone = Literal["good", "quiet", "warn", "bad"]

LABELS: dict[CellStatus, str] = {
    "verified": "verified",
    "reproduced": "reproduced",
    "not_found": "not found",
    "unsupported": "unsupported",
    "unread": "unread",
    "failed": "failed",
    "pending": "pending",
}
#: Each status and flag, with its tone and what it means.
LEGEND: dict[str, tuple[Tone, str]] = {
    "verified": ("good", "Every quote is in the file. Only a judge checks the reasoning."),
    "reproduced": ("good", "It rests on computations, which gave the same output when run again."),
    "not found": ("quiet", "The model found no answer. Any searches for one are with the cell."),
    "unsupported": ("bad", "It failed the check of its evidence, or the judge. Do not rely on it."),
    "unread": ("warn", "Some or all of the file could not be read, and the answer may be there."),
    "failed": ("bad", "The run ended without an answer. It says nothing about the file."),
    "pending": ("warn", "The question has not been asked yet."),
    "unbacked figure": ("warn", "The answer has a figure that its evidence does not back."),
    "OCR": ("warn", "The evidence was read from a picture, and may be misread."),
    "see note": ("warn", "The check left a warning, which is in the cell's notes."),
}
FOOTER = (
    "“Verified” means that the quote is in the file. The Legend sheet says what else was checked."
)
REMARK = "The model's remark (unchecked)"

_NO_ANSWER: dict[CellStatus, str] = {
    "not_found": "Not found",
    "unread": "Some or all of the file could not be read",
    "failed": "The run ended without an answer",
    "pending": "Not asked yet",
}
_NOT_FOUND = re.compile(r"not[\W_]*found", re.IGNORECASE)
_LIKE_A_STATUS = re.compile(
    rf"\W*not[\W_]*found|\W*\[\W*({'|'.join(LEGEND)})|\W*(unsupported|unread)\W*$", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Wording:
    """The text that is shown for one cell."""

    #: Its status and then its flags, as keys of LEGEND.
    labels: list[str]
    #: What goes before the answer, such as `UNSUPPORTED`. A cell with any needs attention.
    warnings: list[str]
    answer: str
    #: Each has a heading and a text.
    notes: list[tuple[str, str]]

    @property
    def text(self) -> str:
        """The answer after its warnings, which come first so that no long answer hides them."""
        return "".join(f"[{warning}] " for warning in self.warnings) + self.answer

    @property
    def status(self) -> str:
        return ", ".join(self.labels)

    @property
    def notes_text(self) -> str:
        return "\n".join(f"{heading}: {' '.join(text.split())}" for heading, text in self.notes)

    @property
    def tone(self) -> Tone:
        tone = LEGEND[self.labels[0]][0]
        return "warn" if self.warnings and tone != "bad" else tone


def wording_of(cell: Cell) -> Wording:
    labels = _labels_of(cell)
    figures = "; ".join(cell.unbacked_figures)
    warnings = [
        f"{label.upper()}: {shorten(figures, 60)}" if label == "unbacked figure" else label.upper()
        for label in labels[cell.is_accepted :]
    ]
    given = (cell.answer or "").strip()
    is_doubtful = not cell.is_accepted or bool(figures)
    # Such an answer would be taken for the status "not found", by a reader or by a filter.
    is_moved = cell.status in _NO_ANSWER or (is_doubtful and bool(_NOT_FOUND.search(given)))
    if is_moved:
        answer = _NO_ANSWER.get(cell.status, "The model's words are in the notes")
    elif not given:
        answer = "No answer was given"
    elif not cell.is_accepted or _LIKE_A_STATUS.match(given[:200]):
        answer = f"The model said: “{given}”"
    else:
        answer = given
    notes = [
        ("Warning" if cell.is_accepted else "Reason", cell.reason),
        ("Figures that no evidence backs", figures),
        ("The model said", given if is_moved else None),
        _note_on_finding(cell),
        ("The model's remark" if cell.judged else REMARK, cell.explanation),
    ]
    return Wording(labels, warnings, answer, [(name, text) for name, text in notes if text])


def caveat_of(review: Review) -> str:
    """Say how far the answers that passed their checks can be trusted."""
    passed = [cell for row in review.rows for cell in row.cells if cell.is_accepted]
    unjudged = sum(not cell.judged for cell in passed)
    if not passed:
        return "No answer passed its checks."
    if not unjudged:
        return "A model judged that each answer that passed follows from its evidence."
    which = "" if unjudged == len(passed) else f" ({unjudged:,} of {len(passed):,} answers)"
    return f"Not judged{which}. {UNJUDGED}"


def name_of(row: Row) -> str:
    """Return the row's file, with a warning if any of it had no text."""
    return f"{row.file} [UNREAD PARTS: {len(row.unread):,}]" if row.unread else row.file


def describe_unread(row: Row, most: int | None = None) -> str:
    """List the row's files and pages that had no text, or return "" if it has none."""
    listed = row.unread[:most]
    more = len(row.unread) - len(listed)
    return "; ".join([*listed, f"and {more:,} more"] if more else listed)


def describe_size(review: Review) -> str:
    return f"{counted(len(review.rows), 'row')}, {counted(len(review.questions), 'question')}"


def count_labels(review: Review) -> dict[str, int]:
    """Count the cells with each status and flag that occurs, in the legend's order."""
    counts = Counter(name for row in review.rows for cell in row.cells for name in _labels_of(cell))
    return {label: counts[label] for label in LEGEND if counts[label]}


def _note_on_finding(cell: Cell) -> tuple[str, str | None]:
    """The reason of a cell that failed already holds any finding."""
    if not cell.is_accepted:
        return "Finding", None
    if cell.judged:
        return "Finding", " ".join(f"{claim.finding}. {claim.reason}" for claim in cell.claims)
    is_absence = cell.status == "not_found"
    return (
        "Not judged",
        "Nobody has checked that the file has no answer." if is_absence else UNJUDGED,
    )


def _labels_of(cell: Cell) -> list[str]:
    flags = {
        "unbacked figure": cell.unbacked_figures,
        "OCR": any(citation.ocr for citation in cell.citations),
        "see note": cell.is_accepted and cell.reason,
    }
    return [LABELS[cell.status], *(flag for flag, applies in flags.items() if applies)]

"""The words for a review's cells, which every output shares."""

import re
from collections import Counter
from dataclasses import dataclass

from lockedroom.common.text import counted, shorten
from lockedroom.records.columns import Value, describe_value
from lockedroom.records.findings import CellStatus
from lockedroom.reports.claims import UNJUDGED
from lockedroom.reviews.reports.labels import LEGEND, UNREMARKABLE, Tone, labels_of
from lockedroom.reviews.signoff import ReviewedCell, SignOff
from lockedroom.reviews.table import Review, Row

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

    #: Keys of LEGEND.
    labels: list[str]
    #: What goes before the answer, such as `UNSUPPORTED` or `CORRECTED`.
    tags: list[str]
    answer: str
    #: The model's own words are not in `answer`, and belong in the notes.
    is_replaced: bool = False
    #: Only if a check or a person stands behind it.
    value: Value | None = None
    currency: str | None = None
    #: The model's remark on a typed answer, which may hold a condition that the value cannot.
    remark: str = ""

    @property
    def text(self) -> str:
        """The answer after its tags, which come first so that no long answer hides them."""
        # The status says so, and a table that is signed off should read cleanly.
        is_routine = self.labels[0] in UNREMARKABLE and self.labels[1:] == ["confirmed"]
        tags = "" if is_routine else "".join(f"[{tag}] " for tag in self.tags)
        return f"{tags}{self.answer}\n{self.remark}" if self.remark else tags + self.answer

    @property
    def shown_value(self) -> str:
        return "" if self.value is None else describe_value(self.value, self.currency)

    @property
    def lead(self) -> str:
        """The value to show above the answer, unless the answer says no more than that."""
        return "" if self.shown_value == self.answer.rstrip(".") else self.shown_value

    @property
    def sort_key(self) -> str:
        is_number = isinstance(self.value, int | float) and not isinstance(self.value, bool)
        return str(self.value) if is_number else self.shown_value

    @property
    def status(self) -> str:
        return ", ".join(self.labels)

    @property
    def tone(self) -> Tone:
        first, last = LEGEND[self.labels[0]][0], LEGEND[self.labels[-1]][0]
        return "bad" if first == "bad" and last != "signed" else last

    @property
    def needs_attention(self) -> bool:
        return self.tone in ("warn", "bad")


def wording_of(reviewed: ReviewedCell) -> Wording:
    cell, labels = reviewed.cell, labels_of(reviewed)
    if correction := reviewed.correction:
        tags, answer = [label.upper() for label in labels], correction.answer or "Not found"
        return Wording(labels, tags, answer, True, correction.value, correction.currency)
    figures = shorten("; ".join(cell.unbacked_figures), 60)
    tags = [
        f"{label.upper()}: {figures}" if label == "unbacked figure" else label.upper()
        for label in labels
        if label not in UNREMARKABLE
    ]
    is_confirmed = labels[-1] == "confirmed"
    if is_confirmed:
        # A person has overruled any warning, which stays in the status.
        tags = ["CONFIRMED"]
    given = (cell.answer or "").strip()
    is_persons = is_confirmed or cell.status == "edited"
    is_doubtful = not is_persons and (not cell.is_accepted or bool(figures))
    # Such an answer would be taken for the status "not found", by a reader or by a filter.
    if cell.status in _NO_ANSWER or (is_doubtful and _NOT_FOUND.search(given)):
        answer = _NO_ANSWER.get(cell.status, "The model's words are in the notes")
        return Wording(labels, tags, answer, is_replaced=bool(given))
    if not given:
        return Wording(labels, tags, "No answer was given")
    is_refused = is_doubtful and not cell.is_accepted
    if is_refused or (cell.status != "edited" and _LIKE_A_STATUS.match(given[:200])):
        given = f"The model said: “{given}”"
    if is_doubtful or not reviewed.column.is_typed:
        return Wording(labels, tags, given)
    return Wording(labels, tags, given, False, cell.value, cell.currency, cell.explanation or "")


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


def count_labels(table: SignOff) -> dict[str, int]:
    """Count the cells with each label that occurs, in the legend's order."""
    cells = (cell for row in table.review.rows for cell in table.cells_of(row))
    counts = Counter(label for cell in cells for label in labels_of(cell))
    return {label: counts[label] for label in LEGEND if counts[label]}

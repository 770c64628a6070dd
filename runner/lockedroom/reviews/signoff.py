"""Applying people's decisions to a review's cells."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from lockedroom.records.columns import Column
from lockedroom.records.findings import Cell
from lockedroom.reviews.decisions import Decision, Seen, new_id, now
from lockedroom.reviews.table import Review, Row

State = Literal["undecided", "confirmed", "corrected", "flagged", "stale"]


@dataclass(frozen=True, slots=True)
class Recorded:
    """A decision, and what has become of it."""

    decision: Decision
    undone_by: Decision | None
    #: What has changed since, in words. None if it is not stale.
    stale_because: str | None


@dataclass(frozen=True, slots=True)
class ReviewedCell:
    """The model's cell, with the decisions about it."""

    row: Row
    column: Column
    cell: Cell
    #: Oldest first. An undo is part of the decision that it takes back.
    history: Sequence[Recorded] = ()

    @property
    def latest(self) -> Recorded | None:
        """The decision that sets the cell's state. A comment sets none."""
        standing = (each for each in reversed(self.history) if not each.undone_by)
        return next((each for each in standing if each.decision.action != "comment"), None)

    @property
    def correction(self) -> Decision | None:
        """The decision whose answer replaces the model's. It outlasts a later flag."""
        for each in reversed(self.history):
            if each.decision.action == "correct" and not (each.undone_by or each.stale_because):
                return each.decision
        return None

    @property
    def state(self) -> State:
        if not (self.history and (latest := self.latest)):
            return "undecided"
        if latest.stale_because:
            return "stale"
        if latest.decision.action == "flag":
            return "flagged"
        return "corrected" if self.correction else "confirmed"

    @property
    def has_answer(self) -> bool:
        """Whether there is anything to confirm. "Not found" is an answer."""
        is_settled = self.cell.status in ("not_found", "edited")
        return is_settled or self.cell.answer is not None or self.correction is not None

    @property
    def seen(self) -> Seen:
        return _seen(self.row, self.cell)


class SignOff:
    """A review with its decisions applied."""

    def __init__(self, review: Review, changed_files: Collection[str] = ()) -> None:
        """`changed_files` names the rows whose files have changed since the review ran."""
        self.review, self.changed_files = review, changed_files
        self._undone = {each.undoes: each for each in review.decisions if each.action == "undo"}
        self._by_cell: dict[tuple[str, str], list[Decision]] = defaultdict(list)
        for decision in review.decisions:
            if decision.action != "undo":
                self._by_cell[decision.file, decision.question].append(decision)

    def cells_of(self, row: Row) -> list[ReviewedCell]:
        pairs = zip(self.review.columns, row.cells, strict=True)
        return [ReviewedCell(row, column, cell, self._history(row, cell)) for column, cell in pairs]

    def orphans(self) -> list[Recorded]:
        """Return the decisions about files and questions that are no longer in the table."""
        files, questions = {row.file for row in self.review.rows}, set(self.review.questions)
        return [
            recorded
            for (file, question), decisions in self._by_cell.items()
            if file not in files or question not in questions
            for recorded in self._orphaned(decisions, "question" if file in files else "file")
        ]

    def _orphaned(self, decisions: list[Decision], gone: str) -> Iterable[Recorded]:
        why = f"the {gone} is no longer in the table"
        return (Recorded(each, self._undone.get(each.id), why) for each in decisions)

    def _history(self, row: Row, cell: Cell) -> list[Recorded]:
        return [
            Recorded(each, self._undone.get(each.id), self._change_since(each.seen, row, cell))
            for each in self._by_cell.get((row.file, cell.question), ())
        ]

    def _change_since(self, seen: Seen, row: Row, cell: Cell) -> str | None:
        if seen.digest != row.digest or row.file in self.changed_files:
            return "the file has changed"
        return None if seen == _seen(row, cell) else "the answer has changed"


def replaced_edits(before: Iterable[Row], after: Iterable[Row]) -> Iterator[Decision]:
    """Yield a correction for each edit by hand that a new run replaces, so that it is not lost."""
    kept = {(row.digest, c.question) for row in after for c in row.cells if c.status == "edited"}
    for row in before:
        for cell in row.cells:
            if cell.status == "edited" and (row.digest, cell.question) not in kept:
                yield Decision(
                    id=new_id(),
                    time=now(),
                    by="an edit of results.jsonl",
                    action="correct",
                    file=row.file,
                    seen=_seen(row, cell),
                    **cell.model_dump(include={"question", "answer", "value", "currency"}),
                )


def _seen(row: Row, cell: Cell) -> Seen:
    return Seen(
        digest=row.digest,
        status=cell.status,
        answer=cell.answer,
        value=cell.value,
        currency=cell.currency,
    )

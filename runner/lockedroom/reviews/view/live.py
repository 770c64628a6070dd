"""A review's folder as it is now, while other tabs and other commands may be changing it."""

import threading
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from lockedroom.batch.folder import RESULTS
from lockedroom.batch.worker import short_hash
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.records.columns import describe_value
from lockedroom.reviews.decisions import Action, Decision, DecisionLog, new_id, now
from lockedroom.reviews.reports.files import write_outputs
from lockedroom.reviews.reports.page import render_page, row_details
from lockedroom.reviews.rows import original_of, sha256_of
from lockedroom.reviews.signoff import ReviewedCell, SignOff
from lockedroom.reviews.store import KIND, Header, read_table, review_of
from lockedroom.reviews.table import Row

MAX_TEXT = 10_000
CHANGED = "This file has changed since the model read it. Run the review again."


class Outdated(InputError):
    """A tab shows something that has changed since."""


class Proposal(BaseModel):
    """A decision as a page sends it."""

    model_config = ConfigDict(str_strip_whitespace=True, str_max_length=MAX_TEXT)

    action: Action
    column: int = Field(ge=0)
    #: The cell's, from when the person was shown it.
    revision: str
    answer: str = ""
    value: str = ""
    currency: str = ""
    is_not_found: bool = False
    comment: str = ""
    undoes: str | None = None


class LiveReview:
    """Reads the folder again whenever it has changed. Any thread may call it.

    A page names a row by its place, so it also gives the `version` of the table that it shows.
    """

    def __init__(self, folder: Path, person: str, moved_to: str | None = None) -> None:
        self.folder, self._person, self._moved_to = folder, person, moved_to
        self._log = DecisionLog(folder)
        self._lock = threading.RLock()
        self._hashes: dict[tuple[Path, str], str] = {}
        self._changed: set[str] = set()
        self.header: Header
        self._rows: list[Row]
        self.version = ""
        self._read()
        # After a crash or an edit by hand, the exports may be behind from the start.
        is_edited = any(cell.status == "edited" for row in self._rows for cell in row.cells)
        self._exported = None if is_edited else (self.version, 0)

    @property
    def cell_count(self) -> int:
        return len(self._rows) * len(self.header.columns)

    def page(self) -> str:
        with self._lock:
            table, version = self._read(check_files=True), self.version
        session = {"version": version, "person": self._person, "seen": len(table.review.decisions)}
        return render_page(table, session)

    def row(self, version: str, index: int) -> Json:
        with self._lock:
            return _details(*self._find(version, index))

    def cell(self, version: str, index: int, column: int) -> ReviewedCell:
        with self._lock:
            return _cell_at(*self._find(version, index), column)

    def changes(self, version: str, seen: int) -> Json:
        """Return the rows that have had decisions since the first `seen`, by their places."""
        with self._lock:
            table = self._current(version)
        decisions = table.review.decisions
        files = {each.file for each in decisions[seen:]}
        rows = {n: _details(table, r) for n, r in enumerate(table.review.rows) if r.file in files}
        return {"seen": len(decisions), "rows": rows}

    def decide(self, version: str, index: int, proposal: Proposal) -> Json:
        """Record a decision, and return its row. Raises InputError."""
        with self._lock, self._log.lock:
            table, row = self._find(version, index)
            reviewed = _cell_at(table, row, proposal.column)
            if row.file in table.changed_files and proposal.action in ("confirm", "correct"):
                raise InputError(CHANGED)
            if proposal.revision != _revision(reviewed) and proposal.action != "comment":
                raise InputError("Not saved: another tab has just decided on this. Look again.")
            self._log.append(self._decision(reviewed, proposal))
            return _details(self._read(), row)

    def export(self) -> list[Path]:
        with self._lock:
            table, version = self._read(check_files=True), self.version
        written = write_outputs(table, self.folder)
        self._exported = version, len(table.review.decisions)
        return written

    def export_if_behind(self) -> None:
        with self._lock:
            count = len(self._read().review.decisions)
            is_behind = self._exported != (self.version, count)
        if is_behind:
            self.export()

    def _decision(self, reviewed: ReviewedCell, proposal: Proposal) -> Decision:
        decision = Decision(
            id=new_id(),
            time=now(),
            by=self._person,
            action=proposal.action,
            file=reviewed.row.file,
            question=reviewed.column.question,
            seen=reviewed.seen,
            comment=proposal.comment or None,
        )
        match proposal.action:
            case "confirm" if not reviewed.has_answer:
                raise InputError("There is no answer to confirm. Correct the cell, or flag it.")
            case "comment" if not proposal.comment:
                raise InputError("Write the comment first.")
            case "correct" if not proposal.is_not_found:
                _fill_in(decision, reviewed, proposal)
            case "undo":
                standing = {each.decision.id for each in reviewed.history if not each.undone_by}
                if proposal.undoes not in standing:
                    raise InputError("That decision has already been undone.")
                decision.undoes = proposal.undoes
        return decision

    def _find(self, version: str, index: int) -> tuple[SignOff, Row]:
        table = self._current(version)
        if not 0 <= index < len(table.review.rows):
            raise InputError("There is no such row.")
        row = table.review.rows[index]
        self._check_files([row])
        return SignOff(table.review, frozenset(self._changed)), row

    def _current(self, version: str) -> SignOff:
        table = self._read()
        if version != self.version:
            raise Outdated("The review has been run again or edited. Reload this page.")
        return table

    def _read(self, *, check_files: bool = False) -> SignOff:
        version = short_hash(*(_stamp(self.folder / name) for name in (RESULTS, f"{KIND}.json")))
        if version != self.version:
            self.header, self._rows = read_table(self.folder)
            self.header.source = self._moved_to or self.header.source
            self._review = review_of(self.header, self._rows, [])
            self.version, self._changed = version, set()
        if check_files:
            self._check_files(self._rows)
        review = self._review.model_copy(update={"decisions": self._log.read()})
        return SignOff(review, frozenset(self._changed))

    def _check_files(self, rows: list[Row]) -> None:
        for row in rows:
            self._changed.discard(row.file)
            if any(self._has_changed(name, digest) for name, digest in row.sha256.items()):
                self._changed.add(row.file)

    def _has_changed(self, name: str, digest: str) -> bool:
        """A file that is not at hand has not changed: the review may have been sent elsewhere."""
        if not (path := original_of(self.header.source, name)):
            return False
        try:
            if (key := (path, _stamp(path))) not in self._hashes:
                self._hashes[key] = sha256_of(path)
        except OSError:
            return False
        return self._hashes[key] != digest


def _fill_in(decision: Decision, reviewed: ReviewedCell, proposal: Proposal) -> None:
    try:
        value, currency = reviewed.column.checked(proposal.value or None, proposal.currency)
    except ValueError as error:
        raise InputError(str(error)) from None
    if value is None and not proposal.answer:
        raise InputError("Give the right answer, or tick that the file has none.")
    decision.value, decision.currency = value, currency
    decision.answer = proposal.answer or (
        None if value is None else describe_value(value, currency)
    )


def _cell_at(table: SignOff, row: Row, column: int) -> ReviewedCell:
    if not 0 <= column < len(row.cells):
        raise InputError("There is no such column.")
    return table.cells_of(row)[column]


def _details(table: SignOff, row: Row) -> Json:
    revisions = list(map(_revision, table.cells_of(row)))
    return row_details(table, row) | {"revisions": revisions}


def _revision(reviewed: ReviewedCell) -> str:
    return short_hash(*(each.decision.id for each in reviewed.history if not each.undone_by))


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

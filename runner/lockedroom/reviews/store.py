"""Reading a review's folder, and telling which answers a person has edited in it."""

import datetime
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from lockedroom.batch.folder import read_header, read_results, trace_with_steps
from lockedroom.batch.worker import short_hash
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.records.columns import Column, describe_value
from lockedroom.records.events import RulingEvent
from lockedroom.records.findings import Cell
from lockedroom.records.trace import Trace
from lockedroom.records.turns import Usage
from lockedroom.reviews.decisions import Decision
from lockedroom.reviews.table import Review, Row

KIND = "review"
NOT_ASKED = "The review stopped before this was answered. The same command goes on."


class Header(BaseModel):
    """review.json. Format 1 has only `settings`."""

    format: Literal[1, 2] = 2
    settings: Json
    #: The case's name, and its path or bundled name.
    case: str = ""
    source: str = ""
    columns: list[Column] = []
    instructions: str | None = None


def read_table(folder: Path) -> tuple[Header, list[Row]]:
    """Read a review, even one that is still running. Raises InputError."""
    if not (folder / f"{KIND}.json").is_file() or not (header := read_header(folder, KIND, Header)):
        raise InputError(f"{folder} has no {KIND}.json. Name the --out of `lockedroom review`.")
    rows = list({row.file: row for row in read_rows(folder)}.values())
    if header.format == 1:
        questions = dict.fromkeys(cell.question for row in rows for cell in row.cells)
        header.columns = [Column(question=question) for question in questions]
        trace = next((trace for row in rows for trace in _traces_of(row, folder)), None)
        header.case = trace.start.case.name if trace else folder.resolve().name
        header.source = trace.start.case.source if trace else ""
    for row in rows:
        row.cells = [cell_for(column, header.instructions, row.cells) for column in header.columns]
    return header, rows


def review_of(header: Header, rows: list[Row], decisions: list[Decision]) -> Review:
    return Review(
        case=header.case,
        model=header.settings.get("model"),
        questions=[column.question for column in header.columns],
        rows=rows,
        usage=sum((usage for row in rows for usage in row.runs.values()), Usage()),
        columns=header.columns,
        instructions=header.instructions,
        decisions=decisions,
    )


def cell_for(column: Column, instructions: str | None, cells: Sequence[Cell]) -> Cell:
    """Return the cell that answers the column as it is asked now, or else a pending one."""
    question, variant = column.question, column.variant(instructions)
    for cell in cells:
        if cell.question == question and cell.variant == variant:
            return _with_valid_value(cell, column) if cell.status == "edited" else cell
    return Cell(question=question, variant=variant, status="pending", reason=NOT_ASKED)


def read_rows(folder: Path) -> Iterator[Row]:
    """Yield each line of results.jsonl, with any answer that a person changed as `edited`."""
    for row in read_results(folder, Row):
        has_checksums = all(cell.checksum for cell in row.cells)
        traces = [] if has_checksums else list(_traces_of(row, folder))
        if traces and row.date is None:
            ended = max(trace.events[-1].time for trace in traces)
            row.date = f"{datetime.datetime.fromtimestamp(ended, datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"
        row.cells = [
            _as_edited(row, cell) if _was_edited(row, cell, traces) else cell for cell in row.cells
        ]
        yield row


def add_checksums(row: Row) -> None:
    for cell in row.cells:
        cell.checksum = "-".join(_checksums(row, cell))


def _checksums(row: Row, cell: Cell) -> list[str]:
    """Return one for the answer, one for the value, and one for the rest that a reader trusts."""
    passages = ("".join(each.passage or ()) for each in cell.citations)
    return [
        short_hash(cell.answer or ""),
        short_hash(repr(cell.value), cell.currency or ""),
        short_hash(row.digest, cell.question, cell.status, cell.explanation or "", *passages),
    ]


def _was_edited(row: Row, cell: Cell, traces: Sequence[Trace]) -> bool:
    if cell.answer is None and cell.value is None and not cell.is_accepted:
        return False
    if cell.checksum:
        return cell.checksum.split("-") != _checksums(row, cell)
    # An earlier release wrote no checksums, so only its traces can tell, if they are all there.
    if len(traces) < len(row.runs):
        return False
    rulings = (e.ruling for trace in traces for e in trace.events if isinstance(e, RulingEvent))
    return not any(
        (then.question, then.status, then.answer, then.value)
        == (cell.question, cell.status, cell.answer, cell.value)
        for ruling in rulings
        for then in ruling.cells.values()
    )


def _as_edited(row: Row, cell: Cell) -> Cell:
    """Drop what the checks found. If only the answer or the value was changed, drop the other."""
    then = (cell.checksum or "").split("-")
    is_same_answer, is_same_value, _ = (each in then for each in _checksums(row, cell))
    edited = cell.model_dump(include={"question", "variant", "answer", "value", "currency"})
    if is_same_value and not is_same_answer:
        edited |= {"value": None, "currency": None}
    elif is_same_answer and not is_same_value and cell.value is not None:
        edited["answer"] = describe_value(cell.value, cell.currency)
    return Cell(status="edited", **edited)


def _with_valid_value(cell: Cell, column: Column) -> Cell:
    try:
        value, currency = column.checked(cell.value, cell.currency)
    except ValueError:
        value, currency = None, None
    return cell.model_copy(update={"value": value, "currency": currency})


def _traces_of(row: Row, folder: Path) -> Iterator[Trace]:
    return filter(None, (trace_with_steps(folder / name) for name in row.runs))

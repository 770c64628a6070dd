"""Loading CSV and TSV files, as spreadsheets save them."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TextIO

from lockedroom.documents.csv_format import SAMPLE_LINES, NumberedRow, guess_format, read_sample
from lockedroom.objects.loaders import cells, dates
from lockedroom.objects.loaders.table import MAX_FIELDS, CannotLoad, Table, require_room
from lockedroom.objects.values import MISSING, Value

# Columns are built a batch at a time, since a list for every row would double the memory.
BATCH = 500


def load(file: str, text: TextIO) -> list[Table]:
    sample = read_sample(text)
    csv_format = guess_format(file, sample)
    try:
        return [_table(file, csv_format.rows(itertools.chain(sample, text)), csv_format.delimiter)]
    except csv.Error as error:
        raise CannotLoad(f"{error}. Correct it") from None


def _table(file: str, rows: Iterator[NumberedRow], delimiter: str) -> Table:
    start = []
    for line, row in itertools.islice(rows, SAMPLE_LINES):
        # Spreadsheets may pad every row with thousands of empty cells.
        _require_narrow(len(row) - row.count(""))
        start.append((line, row))
    if not start:
        raise CannotLoad("it is empty")
    titles = _count_titles(start)
    header = [name.strip() for name in start[titles][1]]
    raw, lines = _read_columns(itertools.chain(start[titles + 1 :], rows), len(header))

    table = Table([PurePosixPath(file).stem, file], file, {}, lines)
    if titles:
        table.notes.append(
            f"the header is on line {start[titles][0]}, and what is above it was skipped"
        )
    distinct = [{cell.strip() for cell in set(column) if cell} - {""} for column in raw]
    typable = list(map(cells.without_placeholders, distinct))
    decimal_mark = cells.decimal_mark_of(typable, assume_dot=delimiter == ",")
    columns = zip(header, raw, distinct, typable, strict=True)
    for number, (name, column, seen, real_cells) in enumerate(columns, 1):
        if not name and not seen:
            continue
        if not name or _looks_like_a_value(name):
            doubt = f"is named '{name}'" if name else "has no name"
            table.notes.append(f"column {number} {doubt}. Is line {start[titles][0]} the header?")
        name = name or f"column {number}"
        if name in table.columns:
            raise CannotLoad(f"two columns are named '{name}'. Rename one")
        _require_narrow(len(table.columns) + 1)
        table.columns[name] = _convert(
            column, cells.typed_column(table, name, real_cells, seen - real_cells, decimal_mark)
        )
    if lines and re.fullmatch(
        r"(grand )?(total|sum)s?:?", (raw[0][-1] or "").strip(), re.IGNORECASE
    ):
        table.notes.append(f"line {lines[-1]} looks like a total, and is an object like the rest")
    return table


def _require_narrow(columns: int) -> None:
    if columns > MAX_FIELDS:
        raise CannotLoad(
            f"it has more than {MAX_FIELDS:,} columns. Turn them into rows, or use --tools shell"
        )


def _looks_like_a_value(name: str) -> bool:
    """Return whether a column's name looks like a number or a date.

    Years do not count, since they are common column names.
    """
    is_number = re.fullmatch(r"(?!(19|20)\d\d$)-?\d+([.,]\d+)?", name)
    return bool(is_number) or dates.looks_like_one(name)


def _count_titles(rows: list[NumberedRow]) -> int:
    """Count the title rows above the header.

    A title fills at most half as many cells as the fullest row, or is short and followed by an
    empty line.
    """
    filled = [sum(1 for cell in row if cell.strip()) for _, row in rows]
    fullest = max(filled)
    if fullest == 1:
        # Above a single column, only an empty line sets a title apart.
        return int(_is_set_apart(rows))
    for n, count in enumerate(filled):
        if count == fullest or _is_index_header(rows[n][1], rows[n + 1][1]):
            break
        if count > max(1, fullest // 2) and not (
            len(rows[n][1]) < fullest and _is_set_apart(rows[n:])
        ):
            break
    return n


def _is_index_header(row: list[str], below: list[str]) -> bool:
    """Return whether `row` is a header with an unnamed index column, as pandas writes it."""
    is_unnamed_first = [not cell.strip() for cell in row] == [True, False]
    return is_unnamed_first and any(map(_looks_like_a_value, below))


def _is_set_apart(rows: list[NumberedRow]) -> bool:
    """Return whether an empty line follows the first row but not the second."""
    gaps = [
        following - line - 1 - "".join(row).count("\n")
        for (line, row), (following, _) in itertools.pairwise(rows[:3])
    ]
    return len(gaps) == 2 and gaps[0] > 0 == gaps[1]


def _read_columns(
    rows: Iterator[NumberedRow], width: int
) -> tuple[list[list[str | None]], "array[int]"]:
    columns: list[list[str | None]] = [[] for _ in range(width)]
    lines = array("I")
    while batch := list(itertools.islice(rows, BATCH)):
        for line, row in batch:
            if len(row) > width and "".join(row[width:]).strip():
                raise CannotLoad(
                    f"line {line} has {len(row)} cells under a header of {width}. "
                    "Put quotes around cells that hold the separator"
                )
        lines.extend(line for line, _ in batch)
        require_room(len(lines), width)
        parts = list(itertools.zip_longest(*(row for _, row in batch)))
        for column, part in itertools.zip_longest(columns, parts[:width], fillvalue=None):
            assert column is not None
            column += part or [None] * len(batch)
    return columns, lines


def _convert(column: list[str | None], values: cells.Typed) -> list[Value]:
    known: dict[str | None, Value] = {None: MISSING}
    for cell in set(column):
        if cell is not None:
            known[cell] = values.get(text := cell.strip(), text.replace("\N{NO-BREAK SPACE}", " "))
    return list(map(known.__getitem__, column))

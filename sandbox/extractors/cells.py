"""Writing a spreadsheet's cells as they are shown."""

import datetime
import io
import re
from collections.abc import Iterable, Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import islice
from typing import NamedTuple

import anydoc
import xlsxwriter
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import WINDOWS_EPOCH, from_excel

from extractors.result import MAX_CELLS, Result, SheetRow

# Quoted text, escaped characters, padding and colours in a number format.
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
_PLAIN_FORMATS = ("", "General", "@")
# anydoc limits the size of one document.
_BATCH = 10_000


class Cell(NamedTuple):
    column: int
    value: object
    number_format: str = ""
    is_hidden: bool = False
    formula: str = ""
    #: The text that is shown, if the file stores it.
    shown: str | None = None


Row = tuple[int, list[Cell]]


def add_sheet(name: str, rows: Iterable[Row], result: Result, *, is_hidden: bool) -> None:
    """Add what is shown of a sheet, and then what is hidden, as a sheet of its own."""
    hidden: list[Row] = []

    def visible() -> Iterator[Row]:
        count = 0
        for number, cells in rows:
            if unseen := [cell for cell in cells if is_hidden or _is_unseen(cell)]:
                hidden.append((number, unseen))
                count += len(unseen)
            if not is_hidden:
                yield number, [cell for cell in cells if not _is_unseen(cell)]
            if count > MAX_CELLS:
                return

    for location, chosen in ((name, visible()), (f"{name} (hidden)", hidden)):
        values: dict[str, str] = {}
        remarks: dict[str, str] = {}
        written = _written(iter(chosen), values, remarks, result)
        result.add_rows(location, "sheet", written, values=values, remarks=remarks)


def _is_unseen(cell: Cell) -> bool:
    return cell.is_hidden or cell.number_format == ";;;"


def _written(
    rows: Iterator[Row], values: dict[str, str], remarks: dict[str, str], result: Result
) -> Iterator[SheetRow]:
    while batch := list(islice(rows, 500)):
        numbers = (cell for _, cells in batch for cell in cells if type(cell.value) in (int, float))
        formatted = as_shown((cell.value, cell.number_format) for cell in numbers)
        for number, cells in batch:
            texts = []
            for cell in cells:
                column, plain = get_column_letter(cell.column), cell_text(*cell[1:3])
                is_number = type(cell.value) in (int, float)
                shown = cell.shown or (is_number and formatted[cell[1:3]]) or plain
                said = [cell.formula] if cell.formula else []
                if shown != plain:
                    values[f"{column}{number}"] = result.count_text(plain)
                    if _digits(shown) != _digits(plain):
                        said.append(f"value {plain}")
                if said:
                    remarks[f"{column}{number}"] = result.count_text(", ".join(said))
                texts.append((column, shown))
            yield number, texts


def _digits(text: str) -> tuple[bool, str]:
    """What is left of a number without its formatting, which may round it or drop its sign."""
    digits = re.sub(r"[^\d.]", "", text).lstrip("0")
    return "-" in text or "(" in text, digits.rstrip("0").rstrip(".") if "." in digits else digits


def as_shown(numbers: Iterable[tuple[object, str]]) -> dict[tuple[object, str], str]:
    """Return the text of each number in its format. Dates are written as ISO dates."""
    shown, pending = {}, []
    for number, pattern in set(numbers):
        if pattern in _PLAIN_FORMATS:
            shown[number, pattern] = cell_text(number)
        elif is_date_format(pattern):
            shown[number, pattern] = cell_text(as_date(number, pattern, WINDOWS_EPOCH))
        else:
            pending.append((number, pattern))
    for start in range(0, len(pending), _BATCH):
        batch = pending[start : start + _BATCH]
        shown |= dict(zip(batch, _formatted(batch), strict=True))
    return shown


def _formatted(numbers: list[tuple[object, str]]) -> Iterator[str]:
    """anydoc applies Excel's formats, but only to a workbook, so make one of these numbers."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        patterns = {pattern for _, pattern in numbers}
        formats = {pattern: book.add_format({"num_format": pattern}) for pattern in patterns}
        for row, (number, pattern) in enumerate(numbers):
            # An empty row would be dropped.
            sheet.write_number(row, 0, 0)
            sheet.write_number(row, 1, number, formats[pattern])
    for slots in anydoc.to_document(file.getvalue(), "xlsx").blocks[-1].table.grid:
        blocks = (block for slot in slots[1:] for block in slot.cell.blocks)
        inlines = (inline for block in blocks for inline in block.content)
        yield "".join(inline.text or "" for inline in inlines).strip()


def as_date(value: object, pattern: str, epoch: datetime.datetime) -> object:
    """Return the date or time that a number stands for in this format, or else the value."""
    if type(value) is float and 0 <= value < 2_958_466 and is_date_format(pattern):
        return from_excel(value, epoch, timedelta=is_timedelta_format(pattern))
    return value


def cell_text(value: object, number_format: str = "") -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, _LITERALS.sub("", number_format).split(";")[0])
    if isinstance(value, datetime.datetime):
        # Round to the second, except where that could overflow.
        if value.year < datetime.MAXYEAR:
            value += datetime.timedelta(microseconds=500_000)
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        sign = "-" if value.days < 0 else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _number(value: float, pattern: str) -> str:
    # Spreadsheets keep 15 digits. Any more are an artefact of binary fractions.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in pattern and number.is_finite():
        places = len(re.findall("[0#?]", pattern.partition(".")[2]))
        return f"{_ROUNDING.quantize(number * 100, Decimal(1).scaleb(-places)):f}%"
    text = f"{number:f}" if abs(number.adjusted()) < 20 else str(number)
    # Postcodes and account numbers are padded with zeros.
    return text.zfill(len(pattern)) if re.fullmatch("0+", pattern) and text.isdigit() else text

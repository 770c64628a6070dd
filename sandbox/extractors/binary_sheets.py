"""Reading Excel's binary workbooks: .xls and .xlsb."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xlrd
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from extractors import markup
from extractors.cells import Cell, Row, add_sheet, as_date
from extractors.result import ENCRYPTED, Result, Unreadable

_SHIFTS = {1: markup.RAISED, 2: markup.LOWERED}


def read_xls(path: Path, result: Result) -> None:
    try:
        book = xlrd.open_workbook(str(path), formatting_info=True, ragged_rows=True)
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable(ENCRYPTED) from None
        raise
    for sheet in book.sheets():
        add_sheet(sheet.name, _rows(book, sheet, result), result, is_hidden=bool(sheet.visibility))
        for (row, column), comment in sorted(sheet.cell_note_map.items()):
            result.add(f"comment on {sheet.name}!{xlrd.cellname(row, column)}", comment.text)


def _rows(book: Any, sheet: Any, result: Result) -> Iterator[Row]:
    hidden_rows = {index for index, row in sheet.rowinfo_map.items() if row.hidden}
    hidden_columns = {index for index, column in sheet.colinfo_map.items() if column.hidden}
    for index, row in enumerate(sheet.get_rows()):
        cells = []
        for column, cell in enumerate(row):
            if cell.value == "":
                continue
            style = book.xf_list[cell.xf_index]
            runs = sheet.rich_text_runlist_map.get((index, column), ())
            fonts = [font for _, font in runs]
            if any(book.font_list[font].struck_out for font in (style.font_index, *fonts)):
                result.note(markup.STRUCK_NOTE)
                if fonts:
                    name = f"{sheet.name}!{xlrd.cellname(index, column)}"
                    result.gap(name, "part of it is struck through")
                continue
            shown = book.format_map.get(style.format_key)
            pattern = (shown and shown.format_str) or ""
            is_hidden = index in hidden_rows or column in hidden_columns
            value = _rich_text(book, cell.value, runs) if runs else _value(book, cell, pattern)
            cells.append(Cell(column + 1, value, pattern, is_hidden))
        yield index + 1, cells


def _rich_text(book: Any, text: str, runs: list[tuple[int, int]]) -> str:
    """Write out the superscripts and subscripts. A run is where it starts, and its font."""
    written, end = "", len(text)
    for start, font in reversed(runs):
        mark = _SHIFTS.get(book.font_list[font].escapement)
        piece, end = text[start:end], start
        written = (mark + piece + markup.LEVEL if mark else piece) + written
    return markup.tidy(text[:end] + written)


def _value(book: Any, cell: Any, pattern: str) -> object:
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#N/A")
    if cell.ctype == xlrd.XL_CELL_DATE:
        return as_date(cell.value, pattern or "yyyy", (WINDOWS_EPOCH, MAC_EPOCH)[book.datemode])
    return cell.value


def read_xlsb(path: Path, result: Result) -> None:
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    result.gap(
        "its formatting", "units, hidden cells and struck text are not told. Save it as .xlsx"
    )
    for sheet in book.sheets_metadata:
        if sheet.typ != SheetTypeEnum.WorkSheet:
            continue
        values = book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
        rows = (
            (n, [Cell(column, value) for column, value in enumerate(row, 1) if value != ""])
            for n, row in enumerate(values, 1)
        )
        add_sheet(sheet.name, rows, result, is_hidden=sheet.visible != SheetVisibleEnum.Visible)

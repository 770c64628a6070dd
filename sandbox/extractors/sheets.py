"""Reading Excel's workbooks: .xlsx, .xls and .xlsb."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl
import xlrd
from lxml import etree
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from extractors import markup
from extractors.cells import cell_text
from extractors.markup import Tags, find
from extractors.result import ENCRYPTED, Result, SheetRow, Unreadable, some

_TAGS = Tags(paragraphs={"p"}, rows=(), cells=(), characters={"br": "\n"}, texts={"t"})


def note_hidden(name: str, result: Result) -> None:
    result.note(f"The sheet {name} is hidden.")


def read_xlsx(path: Path, result: Result) -> None:
    package = zipfile.ZipFile(path)
    book = openpyxl.load_workbook(_prepared(package, result), read_only=True, data_only=True)
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            note_hidden(sheet.title, result)
        # The size that a sheet declares may be wrong, and would cut it short.
        sheet.reset_dimensions()
        struck: list[str] = []
        result.add_rows(sheet.title, "sheet", _xlsx_rows(sheet, struck))
        if struck:
            result.note(
                f"Cells of {sheet.title} that are struck through are left out: {some(struck)}."
            )
        _add_extras(package, sheet._worksheet_path, sheet.title, result)


def _prepared(package: zipfile.ZipFile, result: Result) -> io.BytesIO:
    """Return the workbook with struck text left out of its strings, and superscripts written."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for name in dict.fromkeys(package.namelist()):
            if not name.endswith((".xml", ".rels")):
                continue
            content = package.read(name)
            if b"rPr>" in content and name.startswith(("xl/sharedStrings", "xl/worksheets/")):
                root = markup.parse(package, name)
                for string in find(root, "si", "is"):
                    _rewrite_string(string, result)
                content = etree.tostring(root)
            copy.writestr(name, content)
    return packed


def _rewrite_string(string: Any, result: Result) -> None:
    texts = string.findall("{*}r/{*}t")
    for text in texts:
        style = {markup.name_of(e): e.get("val") for e in text.getparent().iterfind("{*}rPr/*")}
        if style.get("strike", "0") not in ("0", "false"):
            markup.strike(text, result)
        elif (align := style.get("vertAlign")) in ("superscript", "subscript"):
            markup.shift(text, markup.RAISED if align == "superscript" else markup.LOWERED)
    whole = markup.tidy("".join(text.text or "" for text in texts))
    for text in texts:
        text.text, whole = whole, ""


def _xlsx_rows(sheet: Any, struck: list[str]) -> Iterator[SheetRow]:
    for row in sheet.iter_rows():
        filled = [cell for cell in row if cell.value is not None]
        struck += [cell.coordinate for cell in filled if cell.font.strike]
        cells = [
            (cell.column_letter, cell_text(cell.value, cell.number_format or ""))
            for cell in filled
            if not cell.font.strike
        ]
        if cells:
            yield filled[0].row, cells


def _add_extras(package: zipfile.ZipFile, part: str, sheet: str, result: Result) -> None:
    """Add a sheet's comments and text boxes, and name its formulas that have no stored value."""
    content, missing = package.read(part), []
    if b"</f>" in content or b":f>" in content:
        for _, row in etree.iterparse(io.BytesIO(content), tag="{*}row", resolve_entities=False):
            for cell in (formula.getparent() for formula in row.iterfind("{*}c/{*}f")):
                if not cell.findtext("{*}v") and cell.get("t") not in ("str", "inlineStr"):
                    missing.append(cell.get("r", "?"))
            row.clear()
    if missing:
        result.gap(f"{sheet}!{some(missing)}", "a formula whose value was never saved")
    if get_rels_path(part) not in package.namelist():
        return
    for link in get_dependents(package, get_rels_path(part)):
        if link.Type.endswith("/comments"):
            for comment in find(markup.parse(package, link.target), "comment"):
                location = f"comment on {sheet}!{comment.get('ref')}"
                result.add(location, markup.text_of(comment, _TAGS))
        elif link.Type.endswith("/drawing"):
            drawing = markup.parse(package, link.target)
            result.add(f"text boxes on {sheet}", markup.text_of(drawing, _TAGS))
            if find(drawing, "pic", "graphicFrame"):
                result.note(markup.PICTURES_NOTE)


def read_xls(path: Path, result: Result) -> None:
    try:
        book = xlrd.open_workbook(str(path), formatting_info=True, ragged_rows=True)
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable(ENCRYPTED) from None
        raise
    for sheet in book.sheets():
        if sheet.visibility:
            note_hidden(sheet.name, result)
        rows = (
            (
                n,
                [
                    (get_column_letter(c), _xls_text(book, cell, result))
                    for c, cell in enumerate(row, 1)
                ],
            )
            for n, row in enumerate(sheet.get_rows(), 1)
        )
        result.add_rows(sheet.name, "sheet", rows)
        for (row, column), comment in sorted(sheet.cell_note_map.items()):
            result.add(f"comment on {sheet.name}!{xlrd.cellname(row, column)}", comment.text)


def _xls_text(book: Any, cell: Any, result: Result) -> str:
    if cell.value == "":
        return ""
    style = book.xf_list[cell.xf_index]
    if book.font_list[style.font_index].struck_out:
        result.note(markup.STRUCK_NOTE)
        return ""
    shown = book.format_map.get(style.format_key)
    pattern, value = (shown and shown.format_str) or "", cell.value
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= value < 2_958_466:
        epoch = (WINDOWS_EPOCH, MAC_EPOCH)[book.datemode]
        value = from_excel(value, epoch, timedelta=is_timedelta_format(pattern))
    elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
        value = bool(value)
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        value = xlrd.error_text_from_code.get(value, "#N/A")
    return cell_text(value, pattern)


def read_xlsb(path: Path, result: Result) -> None:
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    result.note("In this format, percentages are fractions, and struck text is not told apart.")
    for sheet in book.sheets_metadata:
        if sheet.typ != SheetTypeEnum.WorkSheet:
            continue
        if sheet.visible != SheetVisibleEnum.Visible:
            note_hidden(sheet.name, result)
        values = book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
        rows = (
            (n, [(get_column_letter(c), cell_text(value)) for c, value in enumerate(row, 1)])
            for n, row in enumerate(values, 1)
        )
        result.add_rows(sheet.name, "sheet", rows)

"""Reading an .xlsx workbook."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import openpyxl
from lxml import etree
from openpyxl.formula.translate import Translator
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape

from extractors import charts, markup
from extractors.cells import Cell, Row, add_sheet, as_date
from extractors.formulas import recalculate
from extractors.markup import Element, Tags, find
from extractors.result import MAX_CELLS, Result, Unreadable, some

NO_RESULT = "(not calculated)"
_ON = ("1", "true")
_LAST_COLUMN = 16_384
_MAY_HIDE_OR_CALCULATE = re.compile(rb'[<:]f[ >]|hidden=.[1t]|(?:ht|width)="0"')
# A program that does not calculate saves 0 or an old result, and asks Excel to work it out.
_STALE = re.compile(rb"fullCalcOnLoad=.[1t]|calcMode=.manual|calcCompleted=.[0f]")
# openpyxl's copy of this format lacks the semicolons between its sections.
_REPAIRED_FORMATS = {BUILTIN_FORMATS[44]: BUILTIN_FORMATS[44].replace(")_(", ");_(")}
_TAGS = Tags(paragraphs={"p"}, rows=(), cells=(), characters={"br": "\n"}, texts={"t"})


@dataclass
class _Layout:
    """What openpyxl does not give when it streams a sheet. Cells are keyed by row and column."""

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    formulas: dict[tuple[int, int], str] = field(default_factory=dict)
    #: The formulas whose saved result is missing or may be out of date.
    stale: set[tuple[int, int]] = field(default_factory=set)
    recalculated: dict[tuple[int, int], object] = field(default_factory=dict)


def read_xlsx(path: Path, result: Result) -> None:
    with zipfile.ZipFile(path) as original:
        packed = markup.repacked(
            original, lambda name, xml: _rewritten(original, name, xml, result)
        )
    package = zipfile.ZipFile(packed)
    book = openpyxl.load_workbook(io.BytesIO(packed.getvalue()), read_only=True, data_only=True)
    indexes = [name for name in package.namelist() if name.endswith("/workbook.xml")]
    is_stale = any(_STALE.search(package.read(name)) for name in indexes)
    layouts = [_layout(package.read(each._worksheet_path), is_stale) for each in book.worksheets]
    if any(layout.stale for layout in layouts):
        by_index = dict(
            zip(map(book.sheetnames.index, (s.title for s in book)), layouts, strict=True)
        )
        formulas = {
            (index, *place): formula
            for index, layout in by_index.items()
            for place, formula in layout.formulas.items()
        }
        for (index, row, column), value in recalculate(packed.getvalue(), formulas).items():
            by_index[index].recalculated[row, column] = value
    rules = book._differential_styles.styles
    strikes_by_rule = any(rule.font and rule.font.strike for rule in rules)
    for sheet, layout in zip(book.worksheets, layouts, strict=True):
        # The size that a sheet declares may be wrong, and would cut it short.
        sheet.reset_dimensions()
        is_hidden = sheet.sheet_state != "visible"
        add_sheet(sheet.title, _xlsx_rows(sheet, layout, result), result, is_hidden=is_hidden)
        name = f"{sheet.title} (hidden)" if is_hidden else sheet.title
        if strikes_by_rule and b"conditionalFormatting" in package.read(sheet._worksheet_path):
            result.gap(name, "conditional formatting may strike cells that read as current")
        _add_extras(package, sheet._worksheet_path, name, result)


def _rewritten(package: zipfile.ZipFile, name: str, content: bytes, result: Result) -> bytes:
    """Return a part with struck text left out of its strings, and superscripts written."""
    if b"rPr>" not in content or not name.startswith(("xl/sharedStrings", "xl/worksheets/")):
        return content
    root = markup.parse(package, name)
    for string in find(root, "si", "is"):
        _rewrite_string(string, result)
    return bytes(etree.tostring(root))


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


def _layout(content: bytes, is_stale: bool) -> _Layout:
    layout, number = _Layout(), 0
    if not _MAY_HIDE_OR_CALCULATE.search(content):
        return layout
    shared: dict[str, Any] = {}
    tags = ("{*}row", "{*}col")
    for _, element in etree.iterparse(io.BytesIO(content), tag=tags, resolve_entities=False):
        is_hidden = element.get("hidden") in _ON or "0" in (element.get("ht"), element.get("width"))
        if markup.name_of(element) == "row":
            number = int(float(element.get("r", number + 1)))
            if is_hidden:
                layout.hidden_rows.add(number)
            _add_formulas(element, number, shared, layout, is_stale)
        elif is_hidden:
            last = min(int(element.get("max")), _LAST_COLUMN)
            layout.hidden_columns.update(range(int(element.get("min")), last + 1))
        element.clear()
    return layout


def _add_formulas(
    row: Element, number: int, shared: dict[str, Any], layout: _Layout, is_stale: bool
) -> None:
    column = 0
    for cell in row.iterfind("{*}c"):
        column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
        if (formula := cell.find("{*}f")) is None:
            continue
        text, name = f"={formula.text or ''}", f"{get_column_letter(column)}{number}"
        if formula.get("t") == "shared" and formula.text:
            shared[formula.get("si")] = Translator(text, name)
        elif formula.get("si") in shared:
            text = shared[formula.get("si")].translate_formula(name)
        covered = formula.get("ref", name) if formula.get("t") == "array" else name
        left, top, right, bottom = range_boundaries(covered)
        if (right - left + 1) * (bottom - top + 1) > MAX_CELLS:
            raise Unreadable(f"the formula in {name} fills too many cells")
        places = [(r, c) for r in range(top, bottom + 1) for c in range(left, right + 1)]
        layout.formulas.update(dict.fromkeys(places, text))
        is_saved = cell.findtext("{*}v") or cell.get("t") in ("str", "inlineStr")
        if is_stale or not is_saved:
            layout.stale.update(places)


def _xlsx_rows(sheet: Any, layout: _Layout, result: Result) -> Iterator[Row]:
    struck, missing, unchecked = [], [], []
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = []
        for column, cell in enumerate(row, 1):
            place, value = (number, column), cell.value
            formula = layout.formulas.get(place, "")
            if value is None and not formula:
                continue
            name = f"{get_column_letter(column)}{number}"
            pattern = _REPAIRED_FORMATS.get(cell.number_format, cell.number_format or "")
            if cell.font and cell.font.strike:
                struck.append(name)
                continue
            if place in layout.stale and place in layout.recalculated:
                value = as_date(layout.recalculated[place], pattern, sheet.parent.epoch)
                formula += ", recalculated"
            elif place in layout.stale and value in (
                None,
                0,
                datetime.time(),
                datetime.timedelta(),
            ):
                missing.append(name)
                value = NO_RESULT
            elif place in layout.stale:
                unchecked.append(name)
                formula += ", may be out of date"
            is_hidden = number in layout.hidden_rows or column in layout.hidden_columns
            value = unescape(value) if isinstance(value, str) else value
            cells.append(Cell(column, value, pattern, is_hidden, formula))
        if cells:
            yield number, cells
    if struck:
        result.note(f"Cells of {sheet.title} that are struck through are left out: {some(struck)}.")
    for names, fault in ((missing, "was never saved"), (unchecked, "may be out of date")):
        if names:
            reason = f"a formula whose result {fault}, and could not be recalculated"
            result.gap(f"{sheet.title}!{some(names)}", reason)


def _add_extras(package: zipfile.ZipFile, part: str, sheet: str, result: Result) -> None:
    """Add a sheet's comments, text boxes and charts."""
    if get_rels_path(part) not in package.namelist():
        return
    for link in get_dependents(package, get_rels_path(part)):
        if link.Type.endswith("/comments"):
            for comment in find(markup.parse(package, link.target), "comment"):
                location = f"comment on {sheet}!{comment.get('ref')}"
                result.add(location, unescape(markup.text_of(comment, _TAGS)))
        elif link.Type.endswith("/drawing"):
            drawing = markup.parse(package, link.target)
            result.add(f"text boxes on {sheet}", markup.text_of(drawing, _TAGS))
            if find(drawing, "pic"):
                result.note(markup.PICTURES_NOTE)
            if find(drawing, "chart"):
                links = get_dependents(package, get_rels_path(link.target))
                for number, chart in enumerate((x for x in links if x.Type.endswith("/chart")), 1):
                    root = markup.parse(package, chart.target)
                    # Its data is in the cells.
                    result.add(f"chart {number} on {sheet}", charts.titles(root))

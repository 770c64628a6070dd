"""Writing a workbook's sheets: their styles, and cells that are never formulas."""

import datetime
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from rich.cells import cell_len
from xlsxwriter import Workbook

from lockedroom.reports.spreadsheet import CUT, cell_text

# Excel's limit for a row's height, in points.
MAX_HEIGHT = 409
FOOTER = (
    "“Verified” means that the quote is in the file. The Legend sheet says what else was checked."
)

# In characters. A wider sheet is printed across several pages.
_PRINTED_WIDTH = 210
# XlsxWriter escapes these twice in a text with bold parts, so such a text is written plain.
_ESCAPED = re.compile(r"_x[0-9a-fA-F]{4}_|[\ufffe\uffff]")
_BASE = {
    "font_name": "Arial",
    "font_size": 10,
    "text_wrap": True,
    "align": "left",
    "valign": "top",
    "border": 1,
    "border_color": "#D9D6CD",
}
# The colours are the page's.
_STYLES: dict[str, dict[str, object]] = {
    "plain": {},
    "name": {"bold": True},
    "heading": {"bold": True, "font_color": "#FFFFFF", "bg_color": "#27364B"},
    "link": {"font_color": "#1F5FBF", "underline": 1},
    "good": {"bg_color": "#EEF8F0"},
    "signed": {"font_color": "#17468F", "bg_color": "#E6EEFB"},
    "quiet": {"font_color": "#5C6169", "italic": True},
    "warn": {"font_color": "#714C00", "bg_color": "#FCEFCD"},
    "bad": {"font_color": "#A11D1D", "bg_color": "#FBE4E1"},
}


class Figure(NamedTuple):
    """A number or a date, and a spreadsheet's format for it."""

    value: float | datetime.date
    shown_as: str


#: A text, a passage in three parts, a count or a figure, and the name of its style.
Entry = tuple[str | list[str] | int | Figure, str]


class Book:
    """A workbook and its styles."""

    def __init__(self, path: Path) -> None:
        options = {"constant_memory": True, "tmpdir": str(path.parent), "use_zip64": True}
        self.workbook = Workbook(str(path), options)
        self._formats: dict[tuple[str, str], Any] = {}

    def format(self, style: str, shown_as: str = "General") -> Any:
        if (style, shown_as) not in self._formats:
            properties = _BASE | _STYLES[style] | {"num_format": shown_as}
            self._formats[style, shown_as] = self.workbook.add_format(properties)
        return self._formats[style, shown_as]


class Sheet:
    """A sheet with a frozen header, written from top to bottom."""

    def __init__(self, book: Book, name: str, columns: list[tuple[str, int]]) -> None:
        self.length = 0
        self._book, self._name = book, name
        self._widths = [width for _, width in columns]
        self._sheet = sheet = book.workbook.add_worksheet(name)
        for index, width in enumerate(self._widths):
            sheet.set_column(index, index, width)
        sheet.freeze_panes(1, 1)
        sheet.hide_gridlines(2)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        sheet.set_landscape()
        sheet.set_margins(left=0.4, right=0.4, top=0.5, bottom=0.7)
        sheet.repeat_rows(0)
        sheet.repeat_columns(0)
        sheet.fit_to_pages(math.ceil(sum(self._widths) / _PRINTED_WIDTH), 0)
        sheet.set_footer(f"&L&8{FOOTER}&R&8&A, page &P of &N")
        # A frozen header that is too tall would leave no room to scroll.
        self.add([(heading, "heading") for heading, _ in columns], max_height=120)

    def link_to_next_line(self) -> str:
        return f"internal:'{self._name}'!A{self.length + 1}:J{self.length + 1}"

    def add(self, entries: list[Entry], link: str = "", max_height: int = MAX_HEIGHT) -> None:
        """Write the next line. Its last cell leads to `link`, if one is given."""
        if link:
            self._sheet.write_url(self.length, len(entries) - 1, link)
        texts = [self._write(column, *entry) for column, entry in enumerate(entries)]
        lines = max(map(_count_lines, texts, self._widths), default=1)
        self._sheet.set_row(self.length, min(max_height, 13 * lines + 6))
        self.length += 1

    def add_filter(self) -> None:
        self._sheet.autofilter(0, 0, self.length - 1, len(self._widths) - 1)

    def _write(self, column: int, value: str | list[str] | int | Figure, style: str) -> str:
        """Write one cell, never as a formula, and return its text."""
        at, general = (self.length, column), self._book.format(style)
        if isinstance(value, Figure):
            is_date = isinstance(value.value, datetime.date)
            write = self._sheet.write_datetime if is_date else self._sheet.write_number
            write(*at, value.value, self._book.format(style, value.shown_as))
            return ""
        if isinstance(value, int):
            self._sheet.write_number(*at, value, general)
            return str(value)
        text = cell_text(value if isinstance(value, str) else "".join(value))
        # The text format keeps `=1+1` and `007` as they are when someone edits the cell. Excel
        # before 2010 shows ### for a long text in it.
        look = self._book.format(style, "@") if len(text) <= 255 else general
        if not text:
            self._sheet.write_blank(*at, None, look)
        elif isinstance(value, str) or not value[1] or text.endswith(CUT) or _ESCAPED.search(text):
            self._sheet.write_string(*at, text, look)
        elif not (value[0] or value[2]):
            self._sheet.write_string(*at, text, self._book.format("name"))
        else:
            fonts = (general, self._book.format("name"), general)
            runs = [
                (font, cell_text(part)) for font, part in zip(fonts, value, strict=True) if part
            ]
            self._sheet.write_rich_string(*at, *(item for run in runs for item in run), look)
        return text


def _count_lines(text: str, width: int) -> int:
    """Estimate how many lines the text wraps to, since a file must state its rows' heights."""
    return sum(math.ceil(cell_len(line) / (width * 0.9)) or 1 for line in text[:4000].split("\n"))

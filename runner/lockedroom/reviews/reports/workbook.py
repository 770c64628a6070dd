"""A review as an Excel workbook: the table, its evidence and a legend."""

import math
import re
from pathlib import Path

from rich.cells import cell_len
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from lockedroom.records.findings import Cell
from lockedroom.reports.spreadsheet import CUT, cell_text
from lockedroom.reviews.reports import wording
from lockedroom.reviews.reports.evidence import Evidence, evidence_of
from lockedroom.reviews.table import Review, Row

# Excel's limits for a sheet's length, and for a row's height in points.
MAX_LINES = 1_048_576
MAX_HEIGHT = 409

# In characters. A wider sheet is printed across several pages.
_PRINTED_WIDTH = 210
# XlsxWriter escapes these twice in a text with bold parts, so such a text is written plain.
_ESCAPED = re.compile(r"_x[0-9a-fA-F]{4}_|[\ufffe\uffff]")
_EVIDENCE_COLUMNS = [
    ("File", 20),
    ("Question", 20),
    ("Answer", 22),
    ("Status", 12),
    ("Source", 20),
    ("Page", 7),
    ("Location", 11),
    ("Excerpt (the quote is in bold)", 48),
    ("Check", 12),
    ("Notes", 28),
]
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
    "quiet": {"font_color": "#5C6169", "italic": True},
    "warn": {"font_color": "#714C00", "bg_color": "#FCEFCD"},
    "bad": {"font_color": "#A11D1D", "bg_color": "#FBE4E1"},
}

#: A text, a passage in three parts or a page number, and the name of its style.
_Entry = tuple[str | list[str] | int, str]


def write_workbook(review: Review, path: Path) -> None:
    """Write the workbook, with its temporary files beside `path`. Raises OSError."""
    book = _Book(path)
    has_unread = any(row.unread for row in review.rows)
    headings = ["File", *review.questions]
    if has_unread:
        headings.append("Unread parts")
    table = _Sheet(book, "Review", [*((heading, 28) for heading in headings), ("Evidence", 12)])
    legend = _Sheet(book, "Legend", [("Label", 18), ("Cells", 9), ("Meaning", 80)])
    _write_legend(review, legend)
    evidence = [_Sheet(book, "Evidence", _EVIDENCE_COLUMNS)]
    for row in review.rows:
        entries: list[_Entry] = [(wording.name_of(row), "name")]
        lines = []
        for cell in row.cells:
            words = wording.wording_of(cell)
            entries.append((words.text, words.tone))
            lines += _evidence_lines(row, cell, words)
        if has_unread:
            entries.append((wording.describe_unread(row), "warn" if row.unread else "plain"))
        if evidence[-1].length + len(lines) > MAX_LINES:
            evidence.append(_Sheet(book, f"Evidence {len(evidence) + 1}", _EVIDENCE_COLUMNS))
        # The link has its own cell, because LibreOffice does not wrap the text of a link.
        table.add([*entries, ("Sources", "link")], link=evidence[-1].link_to_next_line())
        for line in lines:
            evidence[-1].add(line)
    for sheet in (table, *evidence):
        sheet.add_filter()
    try:
        book.workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _evidence_lines(row: Row, cell: Cell, words: wording.Wording) -> list[list[_Entry]]:
    """Return a line for each citation and computation, or one line if the cell has neither."""
    start: list[_Entry] = [
        (wording.name_of(row), "plain"),
        (cell.question, "plain"),
        (words.text, words.tone),
        (words.status, words.tone),
    ]

    def line(item: Evidence, notes: str) -> list[_Entry]:
        return [
            *start,
            (item.source, "plain"),
            (item.page or "", "plain"),
            (item.location, "plain"),
            (item.flowed, "plain"),
            (item.check, item.tone),
            (f"{item.remark}\n{notes}".strip(), "plain"),
        ]

    lines = [line(item, "" if n else words.notes_text) for n, item in enumerate(evidence_of(cell))]
    return lines or [[*start, *[("", "plain")] * 5, (words.notes_text, "plain")]]


def _write_legend(review: Review, sheet: "_Sheet") -> None:
    counts = wording.count_labels(review)
    for label, (tone, meaning) in wording.LEGEND.items():
        sheet.add([(label, tone), (counts.get(label, 0), "plain"), (meaning, "plain")])
    sheet.add([])
    about = {
        "Case": f"{review.case}: {wording.describe_size(review)}",
        "Model": review.model,
        "What is checked": wording.caveat_of(review),
        "Evidence": "The Evidence sheet has each answer's sources, pages and excerpts. The link "
        "that ends each row of the Review sheet leads there, unless the Evidence sheet is sorted.",
    }
    for name, text in about.items():
        if text:
            sheet.add([(name, "name"), ("", "plain"), (text, "plain")])


class _Book:
    """A workbook and its styles."""

    def __init__(self, path: Path) -> None:
        options = {"constant_memory": True, "tmpdir": str(path.parent), "use_zip64": True}
        self.workbook = Workbook(str(path), options)
        # The text format keeps `=1+1` and `007` as they are when someone edits the cell.
        self.styles = {
            name: self.workbook.add_format(_BASE | style | {"num_format": "@"})
            for name, style in _STYLES.items()
        }
        # Excel before 2010 shows ### for a long text in the text format.
        self.general = {
            name: self.workbook.add_format(_BASE | style) for name, style in _STYLES.items()
        }


class _Sheet:
    """A sheet with a frozen header, written from top to bottom."""

    def __init__(self, book: _Book, name: str, columns: list[tuple[str, int]]) -> None:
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
        sheet.set_footer(f"&L&8{wording.FOOTER}&R&8&A, page &P of &N")
        # A frozen header that is too tall would leave no room to scroll.
        self.add([(heading, "heading") for heading, _ in columns], max_height=120)

    def link_to_next_line(self) -> str:
        return f"internal:'{self._name}'!A{self.length + 1}:J{self.length + 1}"

    def add(self, entries: list[_Entry], link: str = "", max_height: int = MAX_HEIGHT) -> None:
        """Write the next line. Its last cell leads to `link`, if one is given."""
        if link:
            self._sheet.write_url(self.length, len(entries) - 1, link)
        texts = [self._write(column, *entry) for column, entry in enumerate(entries)]
        lines = max(map(_count_lines, texts, self._widths), default=1)
        self._sheet.set_row(self.length, min(max_height, 13 * lines + 6))
        self.length += 1

    def add_filter(self) -> None:
        self._sheet.autofilter(0, 0, self.length - 1, len(self._widths) - 1)

    def _write(self, column: int, value: str | list[str] | int, style: str) -> str:
        """Write one cell, never as a formula, and return its text."""
        at, general = (self.length, column), self._book.general[style]
        if isinstance(value, int):
            self._sheet.write_number(*at, value, general)
            return str(value)
        text = cell_text(value if isinstance(value, str) else "".join(value))
        look = self._book.styles[style] if len(text) <= 255 else general
        if not text:
            self._sheet.write_blank(*at, None, look)
        elif isinstance(value, str) or not value[1] or text.endswith(CUT) or _ESCAPED.search(text):
            self._sheet.write_string(*at, text, look)
        elif not (value[0] or value[2]):
            self._sheet.write_string(*at, text, self._book.general["name"])
        else:
            fonts = (general, self._book.general["name"], general)
            runs = [
                (font, cell_text(part)) for font, part in zip(fonts, value, strict=True) if part
            ]
            self._sheet.write_rich_string(*at, *(item for run in runs for item in run), look)
        return text


def _count_lines(text: str, width: int) -> int:
    """Estimate how many lines the text wraps to, since a file must state its rows' heights."""
    return sum(math.ceil(cell_len(line) / (width * 0.9)) or 1 for line in text[:4000].split("\n"))

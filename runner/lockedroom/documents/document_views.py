"""The views of an extracted document."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from lockedroom.documents import markup
from lockedroom.documents.document import (
    Document,
    Line,
    Part,
    SheetRow,
    collapse_spaces,
    lines_of,
    marker_of,
)
from lockedroom.documents.views import BREAK, CELL, Place, View

# A running header or footer is among this many lines at a page's top or bottom.
EDGE_LINES = 3
# A shorter line that ends a block is a heading or a cell, and not a sentence that goes on.
SHORT_LINE = 25
_PAGE_NUMBER = re.compile(
    r"(page )?[-–— ]*([A-Z]-)?(\d{1,4})( ?(of|/) ?\d+)?[-–— ]*", re.IGNORECASE
)
_CELL_MARKER = re.compile(
    r"\[(?:(?:(?P<sheet>[^][]+)!)?(?P<column>[A-Z]{1,3})|(?P<table>[^][]+) row )(?P<row>\d{1,9})\]"
)


def views_of_document(document: Document, *, is_mail: bool) -> tuple[View, ...]:
    shown = list(lines_of(document))
    lines = [
        line._replace(text=_own_text(line, shown[n + 1 : n + 2])) for n, line in enumerate(shown)
    ]
    clean = _marker_remover(document)
    if any(part.page for part in document.parts):
        reading = list(_in_reading_order(document))
        clean = _with_carets(clean)
        # Without headers and footers first, so that an excerpt can run on to the next page.
        return (
            _view(_without_running_lines(lines), clean, "layout"),
            _view(_separated(_without_running_lines(reading)), clean, "prose", numbered=False),
            _view(lines, clean, "layout"),
            _view(_separated(reading), clean, "prose", numbered=False),
        )
    views = [_view(lines, clean, "prose")]
    if any(part.kind == "table" for part in document.parts):
        values = [
            line._replace(text=_cells(line, named=False)) if line.row else line for line in lines
        ]
        views.append(_view(values, clean, "rows"))
    if any(part.values for part in document.parts):
        views.append(_view(_with_cells(lines, Part.plain_cells), clean, "rows"))
    if any(part.remarks for part in document.parts):
        views.append(_view(_with_cells(lines, Part.remarked_cells), clean, "rows"))
    if is_mail:
        texts = markup.without_quote_markers("\n".join(line.text for line in lines)).split("\n")
        unquoted = [line._replace(text=text) for line, text in zip(lines, texts, strict=True)]
        views.append(_view(unquoted, clean, "prose"))
    return tuple(views)


def _view(
    lines: Sequence[Line],
    clean_quote: Callable[[str], str],
    shape: Literal["prose", "rows", "layout"],
    *,
    numbered: bool = True,
) -> View:
    """`numbered` says that the lines are those of the file under /case-text."""

    def place(number: int, cell: int) -> Place:
        part, _, row = lines[number - 1]
        part = part or Part()
        location = collapse_spaces(part.location)
        if row and part.kind == "sheet":
            location += f"!{row[1][min(cell, len(row[1]) - 1)][0]}{row[0]}"
        elif row:
            location += f" row {row[0]}"
        return Place(number if numbered else None, part.page, location or None, part.ocr)

    shape = "rows" if any(line.row for line in lines) else shape
    text = "\n".join(line.text for line in lines)
    return View(lambda: [text], place, shape, clean_quote=clean_quote)


def _own_text(line: Line, following: Sequence[Line]) -> str:
    """Return a line without our markers. A sentence may go on from one page to the next."""
    if line.part is None:
        starts_page = any(
            each.part and each.part.page and not each.part.aside for each in following
        )
        return "" if starts_page else BREAK
    if line.row:
        return _cells(line, named=line.part.kind == "table")
    return line.text.replace("\t", CELL)


def _cells(line: Line, *, named: bool) -> str:
    cells = line.row[1] if line.row else []
    return CELL.join(
        collapse_spaces(f"{column}: {text}" if named else text) for column, text in cells
    )


def _with_cells(
    lines: Sequence[Line], cells_of: Callable[[Part, SheetRow], list[tuple[str, str]]]
) -> list[Line]:
    return [
        line._replace(text=CELL.join(collapse_spaces(x) for _, x in cells_of(line.part, line.row)))
        if line.part and line.row
        else line
        for line in lines
    ]


def _marker_remover(document: Document) -> Callable[[str], str]:
    markers = set(map(marker_of, document.parts))

    def replace(found: re.Match[str]) -> str:
        cell, rest = _CELL_MARKER.fullmatch(found[0]), found.string[found.end() :]
        is_ours = found[0] in markers or (cell and _is_true(cell, rest, document))
        return " " if is_ours else found[0]

    return lambda quote: re.sub(r"\[[^][]+\]", replace, quote)


def _with_carets(clean: Callable[[str], str]) -> Callable[[str], str]:
    """Also write a quote's ² as ^2, as a page's raised text is."""

    def lowered(found: re.Match[str]) -> str:
        return "^" + unicodedata.normalize("NFKC", found[0])

    return lambda quote: re.sub("⁻?[⁰¹²³⁴-⁹]+", lowered, clean(quote))


def _is_true(marker: re.Match[str], rest: str, document: Document) -> bool:
    """Whether the cell or row that a quote's marker names has the words that follow it."""
    said, number = _words(rest.partition("[")[0]), int(marker["row"])
    name = marker["sheet"] or marker["table"]
    parts = (part for part in document.parts if not name or name in marker_of(part))
    rows = ((part, row) for part in parts for row in part.rows if row[0] == number)
    for cells in (dict(each) for part, row in rows for each in (row[1], part.plain_cells(row))):
        if marker["table"] and set(said) <= set(_words(" ".join([*cells, *cells.values()]))):
            return True
        if marker["column"] in cells:
            written = _words(cells[marker["column"]])
            if said[: len(written)] == written[: len(said)]:
                return True
    return False


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def _in_reading_order(document: Document) -> Iterator[Line]:
    for part in document.parts:
        text = part.reading_order or part.text
        if part.aside:
            yield Line(None, BREAK)
        lines = text.rstrip().split("\n")
        yield from (Line(part, line) for line in (lines if part.page else [BREAK]))
        yield Line(None, "" if text.strip() else BREAK)


def _without_running_lines(lines: Sequence[Line]) -> list[Line]:
    """Blank the page numbers, and the headers and footers that nearby pages repeat."""
    by_page = defaultdict(list)
    for index, line in enumerate(lines):
        if line.part and line.part.page and not line.part.aside and line.text.strip():
            by_page[line.part.page].append(index)
    edges = {
        page: (found[:EDGE_LINES], found[::-1][:EDGE_LINES]) for page, found in by_page.items()
    }
    keys = {
        (page, side): {key for index in edge for key in _keys(lines[index].text, page)}
        for page, both in edges.items()
        for side, edge in enumerate(both)
    }
    running = set()
    for page, both in edges.items():
        for side, edge in enumerate(both):
            nearby = set().union(*(keys.get((page + step, side), ()) for step in (-2, -1, 1, 2)))
            for index in edge:
                number = _PAGE_NUMBER.fullmatch(collapse_spaces(lines[index].text))
                is_page_number = number and (number[1] or int(number[3]) == page)
                if not (is_page_number or _keys(lines[index].text, page) & nearby):
                    break
                running.add(index)
    return [line._replace(text="") if n in running else line for n, line in enumerate(lines)]


def _keys(text: str, page: int) -> set[str]:
    """Return what a running line has in common with its twins, where one number counts pages."""
    text = collapse_spaces(text)
    numbers = re.finditer(r"(?<![\d,.])\d{1,4}(?![\d,.]\d|\d)", text)
    return {text, *(f"{text[: n.start()]}\0{int(n[0]) - page}\0{text[n.end() :]}" for n in numbers)}


def _separated(lines: Sequence[Line]) -> list[Line]:
    """Keep a table's cells apart. In reading order, a label may be followed by another's figure."""
    result, last_text, is_new_block = [], "", False
    for line in lines:
        text = line.text.strip()
        is_figure = text and not re.search(r"[^\W\d]|\.$", text)
        follows_cell = len(last_text) < SHORT_LINE and not last_text.endswith((".", "。"))
        if is_figure:
            line = line._replace(text=BREAK + text + BREAK)
        elif text and is_new_block and follows_cell and not text[0].islower():
            line = line._replace(text=BREAK + text)
        result.append(line)
        last_text, is_new_block = text or last_text, not text
    return result

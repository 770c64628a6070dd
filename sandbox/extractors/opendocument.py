"""Reading OpenDocument text, spreadsheets, presentations and drawings."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from extractors import markup
from extractors.cells import Cell, Row, add_sheet
from extractors.markup import Element, Tags, attribute, find
from extractors.result import ENCRYPTED, Result, Unreadable
from extractors.sheets import NO_RESULT
from extractors.word import TRACKED_NOTE, comment_location

_TAGS = Tags(
    paragraphs={"p", "h", "table"},
    rows={"table-row"},
    cells={"table-cell", "covered-table-cell"},
    characters={"s": " ", "tab": "\t", "line-break": "\n", "frame": markup.APART, "ruby-text": " "},
    skipped={"creator", "date", "date-string", "creator-initials", "sender-initials"}
    | {"note-citation", "desc", "binary-data", "covered-table-cell"},
    spacing=lambda _, text: re.sub(r"[ \t\r\n]+", " ", text),
)


def read(path: Path, result: Result) -> None:
    with zipfile.ZipFile(path) as package:
        names = package.namelist()
        manifest = "META-INF/manifest.xml"
        if manifest in names and find(markup.parse(package, manifest), "encryption-data"):
            raise Unreadable(ENCRYPTED)
        content = markup.parse(package, "content.xml")
        shared = [markup.parse(package, "styles.xml")] if "styles.xml" in names else []
    [body] = content.findall("{*}body")
    _accept_changes(body, result)
    _apply_styles(body, [*shared, content], result)
    if find(body, "image", "object", "object-ole"):
        result.note(markup.PICTURES_NOTE)
    hidden = {
        attribute(each.getparent(), "name")
        for root in (*shared, content)
        for each in find(root, "table-properties", "drawing-page-properties")
        if attribute(each, "display") == "false" or attribute(each, "visibility") == "hidden"
    }
    if body.find("{*}spreadsheet") is not None:
        _read_sheets(body, hidden, result)
    elif body.find("{*}text") is not None:
        _read_text(body, result)
        for root in shared:
            _accept_changes(root, result)
            _apply_styles(root, shared, result)
            for kind in ("header", "footer"):
                found = find(root, kind, f"{kind}-left", f"{kind}-first")
                for each in {markup.text_of(each, _TAGS): each for each in found}.values():
                    _add(kind, each, result)
    else:
        for number, page in enumerate(body.findall("*/{*}page"), 1):
            asides = [("speaker notes", each) for each in _take(page, "notes")] + _comments(page)
            is_hidden = attribute(page, "style-name") in hidden
            name = f"slide {number}, hidden" if is_hidden else f"slide {number}"
            _add(name, page, result)
            for location, element in asides:
                _add(f"{name}, {location}", element, result)


def _accept_changes(root: Element, result: Result) -> None:
    """Remove deleted text, which is kept either in the list of changes or between two marks."""
    deleted = set()
    for changes in _take(root, "tracked-changes"):
        if len(changes):
            result.note(TRACKED_NOTE)
        deleted |= {attribute(each.getparent(), "id") for each in find(changes, "deletion")}
    open_marks: set[str] = set()
    for event, element in etree.iterwalk(root, events=("start", "end")) if deleted else ():
        name, key = markup.name_of(element), attribute(element, "change-id")
        if name == "change-start" and key in deleted:
            open_marks.add(key)
        elif name == "change-end":
            open_marks.discard(key)
        if open_marks:
            setattr(element, "text" if event == "start" else "tail", None)


def _apply_styles(body: Element, roots: list[Element], result: Result) -> None:
    styles = {attribute(style, "name"): style for root in roots for style in find(root, "style")}

    def look_up(name: str, key: str, depth: int = 0) -> str:
        if name not in styles or depth > 20:
            return ""
        own = (attribute(each, key) for each in styles[name].iterfind("{*}text-properties"))
        parent = attribute(styles[name], "parent-style-name")
        return next(own, "") or look_up(parent, key, depth + 1)

    for element in find(body, "span", "p", "h", "table-cell"):
        name = attribute(element, "style-name")
        position = look_up(name, "text-position")
        if look_up(name, "text-line-through-style") not in ("", "none"):
            markup.strike(element, result)
            if markup.name_of(element) == "table-cell":
                for key in [key for key in element.attrib if key.endswith("}value-type")]:
                    del element.attrib[key]
        elif look_up(name, "display") == "none":
            element.set("display", "none")
        elif position and not position.startswith("0"):
            is_lowered = position.startswith(("sub", "-"))
            markup.shift(element, markup.LOWERED if is_lowered else markup.RAISED)


def _add(location: str, root: Element, result: Result) -> None:
    hidden = [each for each in find(root, "span", "p", "h", "section") if _is_hidden(each)]
    for element in hidden:
        markup.remove(element, markup.APART)
    result.add(location, markup.text_of(root, _TAGS))
    result.add_hidden(location, (markup.text_of(element, _TAGS) for element in hidden))


def _is_hidden(element: Element) -> bool:
    is_collapsed = attribute(element, "visibility") in ("collapse", "filter")
    return is_collapsed or attribute(element, "display") == "none"


def _take(root: Element, name: str) -> list[Element]:
    elements = find(root, name)
    for element in elements:
        markup.remove(element, markup.APART if name == "note" else "")
    return elements


def _comments(root: Element) -> list[tuple[str, Element]]:
    return [
        (comment_location(number, comment.findtext("{*}creator") or ""), comment)
        for number, comment in enumerate(_take(root, "annotation"), 1)
    ]


def _read_text(body: Element, result: Result) -> None:
    asides = _comments(body)
    for note in _take(body, "note"):
        kind = attribute(note, "note-class", "footnote")
        asides.append((f"{kind} {note.findtext('{*}note-citation') or ''}".strip(), note))
    asides += [(f"text box {n}", box) for n, box in enumerate(_take(body, "text-box"), 1)]
    for location, element in [("", body), *asides]:
        _add(location, element, result)
    if find(body, "list") or find(body, "h"):
        result.note("The automatic numbers of its lists and headings are left out.")


def _read_sheets(body: Element, hidden_styles: set[str], result: Result) -> None:
    for sheet in body.findall("*/{*}table"):
        name, is_hidden = attribute(sheet, "name"), attribute(sheet, "style-name") in hidden_styles
        asides = _comments(sheet) + [("text boxes", each) for each in _take(sheet, "shapes")]
        add_sheet(name, _rows(sheet, result), result, is_hidden=is_hidden)
        for location, element in asides:
            _add(f"{name}{' (hidden)' if is_hidden else ''}, {location}", element, result)


def _rows(sheet: Element, result: Result) -> Iterator[Row]:
    hidden_columns: list[bool] = []
    for each in find(sheet, "table-column"):
        hidden_columns += (_is_hidden(each) for _ in _repeats(each, len(hidden_columns)))
    number = 1
    for row in find(sheet, "table-row"):
        column, cells = 0, []
        for cell in row:
            columns = _repeats(cell, column)
            value, shown = _value(cell)
            formula = attribute(cell, "formula").removeprefix("of:")
            if formula and value == "" and not len(cell):
                value = NO_RESULT
                result.gap(attribute(sheet, "name"), "some formulas' results were never saved")
            for n in columns if value != "" else ():
                is_hidden = _is_hidden(row) or _is_hidden(cell) or any(hidden_columns[n : n + 1])
                cells.append(Cell(n + 1, value, "", is_hidden, formula, shown))
            column = columns.stop
        count = int(attribute(row, "number-rows-repeated", "1"))
        if cells:
            yield from ((number + n, cells) for n in range(count))
        number += count


def _repeats(element: Element, start: int) -> range:
    """Return the columns that an element stands for, counting from 0."""
    return range(
        start, min(start + int(attribute(element, "number-columns-repeated", "1")), 1 << 14)
    )


def _value(cell: Element) -> tuple[object, str | None]:
    """Return a cell's value, and its text if that is a formatted number."""
    kind = attribute(cell, "value-type")
    if kind == "date":
        return attribute(cell, "date-value").replace("T", " ").removesuffix(" 00:00:00"), None
    shown = markup.text_of(cell, _TAGS)
    if kind in ("float", "currency") or (kind == "percentage" and not shown):
        return float(attribute(cell, "value")), shown
    return shown, None

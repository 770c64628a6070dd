"""Reading OpenDocument text, spreadsheets, presentations and drawings."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from lxml import etree
from openpyxl.utils import get_column_letter

from extractors import markup
from extractors.cells import cell_text
from extractors.markup import Element, Tags, attribute, find
from extractors.result import ENCRYPTED, Result, SheetRow, Unreadable
from extractors.sheets import note_hidden
from extractors.word import TRACKED_NOTE, comment_location

_TAGS = Tags(
    paragraphs={"p", "h", "table"},
    rows={"table-row"},
    cells={"table-cell"},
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
    if body.find("{*}spreadsheet") is not None:
        _read_sheets(body, [*shared, content], result)
    elif body.find("{*}text") is not None:
        _read_text(body, result)
        for root in shared:
            _accept_changes(root, result)
            _apply_styles(root, shared, result)
            for kind in ("header", "footer"):
                found = find(root, kind, f"{kind}-left", f"{kind}-first")
                for text in dict.fromkeys(markup.text_of(each, _TAGS) for each in found):
                    result.add(kind, text)
    else:
        for number, page in enumerate(body.findall("*/{*}page"), 1):
            asides = [("speaker notes", each) for each in _take(page, "notes")] + _comments(page)
            result.add(f"slide {number}", markup.text_of(page, _TAGS))
            for location, element in asides:
                result.add(f"slide {number}, {location}", markup.text_of(element, _TAGS))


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
            result.note("Hidden text is left out.")
            element.clear(keep_tail=True)
        elif position and not position.startswith("0"):
            is_lowered = position.startswith(("sub", "-"))
            markup.shift(element, markup.LOWERED if is_lowered else markup.RAISED)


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
        result.add(location, markup.text_of(element, _TAGS))


def _read_sheets(body: Element, roots: list[Element], result: Result) -> None:
    hidden = {
        attribute(each.getparent(), "name")
        for root in roots
        for each in find(root, "table-properties")
        if attribute(each, "display") == "false"
    }
    for sheet in body.findall("*/{*}table"):
        name = attribute(sheet, "name")
        if attribute(sheet, "style-name") in hidden:
            note_hidden(name, result)
        asides = _comments(sheet) + [("text boxes", each) for each in _take(sheet, "shapes")]
        result.add_rows(name, "sheet", _rows(sheet))
        for location, element in asides:
            result.add(f"{name}, {location}", markup.text_of(element, _TAGS))


def _rows(sheet: Element) -> Iterator[SheetRow]:
    number = 1
    for row in find(sheet, "table-row"):
        column, cells = 1, []
        for cell in row:
            count = int(attribute(cell, "number-columns-repeated", "1"))
            if text := _value(cell):
                cells += [(get_column_letter(column + n), text) for n in range(count)]
            column += count
        count = int(attribute(row, "number-rows-repeated", "1"))
        if cells:
            yield from ((number + n, cells) for n in range(count))
        number += count


def _value(cell: Element) -> str:
    kind = attribute(cell, "value-type")
    if kind == "date":
        return attribute(cell, "date-value").replace("T", " ").removesuffix(" 00:00:00")
    shown = markup.text_of(cell, _TAGS)
    if kind in ("float", "currency") or (kind == "percentage" and not shown):
        return cell_text(float(attribute(cell, "value")))
    return shown

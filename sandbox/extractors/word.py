"""Reading a .docx file as Word shows it, with its tracked changes accepted."""

import re
import zipfile
from functools import cache
from pathlib import Path

from lxml import etree

from extractors import charts, equations, markup, symbols
from extractors.markup import Element, Tags, attribute, find, name_of
from extractors.numbering import UNKNOWN, WordLists, value_of
from extractors.result import Result

TRACKED_NOTE = "It has tracked changes. Insertions are included, and deletions are left out."
_DELETIONS = ("del", "moveFrom", "cellDel")
_OFF = ("0", "false", "off")
_TAGS = Tags(
    paragraphs={"p", "tbl"},
    rows={"tr"},
    cells={"tc"},
    characters={"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n"},
    skipped={"pPr", "rPr", "rt"},
    texts={"t"},
)

#: The properties of a style, a paragraph or a run. A list's are `numId` and `ilvl`.
Properties = dict[str, str]


def read(path: Path, result: Result) -> None:
    with zipfile.ZipFile(path) as package:
        body = _prepared(package, _main_part(package), result)
        boxes = find(body, "txbxContent")
        for box in boxes:
            markup.remove(box)
        references = {kind: _take_references(body, kind) for kind in ("footnote", "endnote")}
        _add("", body, result)
        for number, box in enumerate(boxes, 1):
            _add(f"text box {number}", box, result)
        _add_other_parts(package, references, result)
        names = sorted(package.namelist())
        drawn = [name for name in names if re.search(r"/charts/chart[^/]*\.xml$", name)]
        for number, name in enumerate(drawn, 1):
            charts.add(f"chart {number}", markup.parse(package, name), result)
        if find(body, "altChunk"):
            result.gap("a document inserted in it", "it is stored in another format")
        if any(re.search("/(media|diagrams|embeddings)/.", name) for name in names):
            result.note(markup.PICTURES_NOTE)


def _add(location: str, root: Element, result: Result) -> None:
    """Add an element's text, and then each hidden passage in it."""
    passages, last_paragraph = [""], None
    for text in find(root, "t"):
        paragraph = next(text.iterancestors("{*}p"), None)
        if text.get("hidden") is None:
            last_paragraph = None
            continue
        if paragraph is not last_paragraph:
            passages.append("")
        passages[-1] += text.text or ""
        text.text, last_paragraph = markup.APART, paragraph
    result.add(location, markup.text_of(root, _TAGS))
    result.add_hidden(location, map(markup.tidy, passages))


def _main_part(package: zipfile.ZipFile) -> str:
    links = markup.parse(package, "_rels/.rels")
    [target] = [
        link.get("Target") for link in links if link.get("Type").endswith("/officeDocument")
    ]
    return str(target).lstrip("/")


def _add_other_parts(
    package: zipfile.ZipFile, references: dict[str, list[str]], result: Result
) -> None:
    seen = set()
    for name in sorted(package.namelist()):
        match = re.fullmatch(r"word/(header|footer|comment|footnote|endnote)s?\d*\.xml", name)
        if not match:
            continue
        kind, root = match[1], _prepared(package, name, result)
        if kind == "comment":
            for number, comment in enumerate(find(root, kind), 1):
                location = comment_location(number, attribute(comment, "author"))
                _add(location, comment, result)
        elif kind in references:
            # A note whose reference was deleted is no longer part of the document.
            notes = {attribute(note, "id"): note for note in find(root, kind)}
            for number, key in enumerate(references[kind], 1):
                if key in notes:
                    _add(f"{kind} {number}", notes[key], result)
        elif (kind, text := markup.text_of(root, _TAGS)) not in seen:
            seen.add((kind, text))
            _add(kind, root, result)


def comment_location(number: int, author: str) -> str:
    return f"comment {number}, by {author}" if author else f"comment {number}"


def _prepared(package: zipfile.ZipFile, name: str, result: Result) -> Element:
    root = markup.parse(package, name)
    # It repeats the choice beside it, for older programs.
    for fallback in find(root, "Fallback"):
        if any(find(choice, "t") for choice in fallback.itersiblings(preceding=True)):
            markup.remove(fallback)
    _accept_changes(root, result)
    styles, lists = _styles(package), WordLists(_optional_part(package, "word/numbering.xml"))
    is_page_white = root.find("{*}background") is None
    for paragraph in find(root, "p"):
        _number(paragraph, styles, lists, result)
    for run in find(root, "r"):
        paragraph = next(run.iterancestors("{*}p"), run)
        style = styles.get(value_of(paragraph, "pPr/pStyle"), {})
        style = style | styles.get(value_of(run, "rPr/rStyle"), {}) | _properties(run)
        _write_characters(run, style, result)
        is_hidden = (
            style.get("vanish", "0") not in _OFF
            or style.get("sz") in ("1", "2")
            or (is_page_white and _is_white_on_white(run, paragraph, style))
        )
        for text in run.findall("{*}t"):
            _apply(text, style, result)
            if is_hidden:
                text.set("hidden", "")
    equations.flatten(root)
    _fill_merged_cells(root)
    return root


def _number(
    paragraph: Element, styles: dict[str, Properties], lists: WordLists, result: Result
) -> None:
    """Put a paragraph's number in a run at its start."""
    name = value_of(paragraph, "pPr/pStyle")
    style = styles.get(name, {}) | _properties(paragraph)
    # A paragraph that only ends a section has no number, and nor has a hidden one.
    is_break = paragraph.find("{*}pPr/{*}sectPr") is not None and not find(paragraph, "t")
    if "numId" not in style or is_break:
        return
    mark = style | _properties(paragraph.find("{*}pPr"))
    is_hidden = mark.get("vanish", "0") not in _OFF and "specVanish" not in mark
    if is_hidden and find(paragraph, "t"):
        return
    label = lists.label(style["numId"], style.get("ilvl", ""), name)
    if UNKNOWN in label:
        result.gap("some numbers of its lists", f"their form is not known, and reads as {UNKNOWN}")
    if label and not is_hidden and all(mark.get(key, "0") in _OFF for key in ("strike", "dstrike")):
        paragraph.insert(0, text := etree.Element("t"))
        text.text = f"{label} "


def _write_characters(run: Element, style: Properties, result: Result) -> None:
    """Turn into text what a run draws in other ways: symbols, hyphens and form fields."""
    for child in run:
        name = name_of(child)
        if name == "t":
            text = child.text or ""
            if symbols.is_symbol_font(font := style.get("font", "")):
                child.text = symbols.drawn(text, font, result)
            continue
        if name == "noBreakHyphen":
            text = "-"
        elif name == "sym":
            character = chr(int(attribute(child, "char", "20"), 16))
            text = symbols.drawn(character, attribute(child, "font"), result)
        elif name == "fldChar" and (boxes := find(child, "checkBox")):
            state = value_of(boxes[0], "checked", value_of(boxes[0], "default", "0"))
            text = "☐" if state in _OFF else "☒"
        elif name == "fldChar" and (menus := find(child, "ddList")):
            chosen = int(value_of(menus[0], "result", value_of(menus[0], "default", "0")))
            entries = find(menus[0], "listEntry")[chosen : chosen + 1]
            text = "".join(attribute(entry, "val") for entry in entries)
        else:
            continue
        child.clear()
        child.tag, child.text = "t", text


def _is_white_on_white(run: Element, paragraph: Element, style: Properties) -> bool:
    if style.get("color", "").upper() != "FFFFFF" or {"shd", "highlight"} & style.keys():
        return False
    # A table's style or a shape may give it a background.
    is_boxed = any(True for _ in run.iterancestors("{*}tc", "{*}txbxContent"))
    return not is_boxed and "shd" not in _properties(paragraph)


def _apply(text: Element, style: Properties, result: Result) -> None:
    position = style.get("position", "0")
    if any(style.get(name, "0") not in _OFF for name in ("strike", "dstrike")):
        markup.strike(text, result)
    elif style.get("vertAlign") == "superscript" or (position.isdigit() and int(position) > 4):
        markup.shift(text, markup.RAISED)
    elif style.get("vertAlign") == "subscript":
        markup.shift(text, markup.LOWERED)


def _fill_merged_cells(root: Element) -> None:
    """Give each column of a table a cell in every row, so that values stay under their headings."""
    for row in find(root, "tr"):
        for cell in row.findall("{*}tc")[:-1]:
            for _ in range(1, min(int(value_of(cell, "tcPr/gridSpan") or 1), 64)):
                cell.addnext(etree.Element("tc"))
        for _ in range(min(int(value_of(row, "trPr/gridBefore") or 0), 64)):
            row.insert(0, etree.Element("tc"))


def _optional_part(package: zipfile.ZipFile, name: str) -> Element:
    return markup.parse(package, name) if name in package.namelist() else etree.Element("none")


@cache
def _styles(package: zipfile.ZipFile) -> dict[str, Properties]:
    """Return the properties of each style, with those that it inherits."""
    found = find(_optional_part(package, "word/styles.xml"), "style")
    styles = {attribute(style, "styleId"): style for style in found}

    def resolve(name: str, depth: int = 0) -> Properties:
        if name not in styles or depth > 20:
            return {}
        return resolve(value_of(styles[name], "basedOn"), depth + 1) | _properties(styles[name])

    return {name: resolve(name) for name in styles}


def _properties(element: Element) -> Properties:
    properties: Properties = {}
    paths = () if element is None else ("{*}rPr/*", "{*}pPr/{*}numPr/*", "{*}pPr/{*}shd")
    for each in (each for path in paths for each in element.iterfind(path)):
        if name_of(each) != "rFonts":
            properties[name_of(each)] = attribute(each, "val")
        elif font := attribute(each, "ascii") or attribute(each, "asciiTheme"):
            properties["font"] = font
    return properties


def _accept_changes(root: Element, result: Result) -> None:
    if find(root, "ins", "moveTo", *_DELETIONS):
        result.note(TRACKED_NOTE)
    for deletion in find(root, *_DELETIONS):
        parent = deletion.getparent()
        # A deleted row or cell has the mark among its properties.
        markup.remove(parent.getparent() if name_of(parent) in ("trPr", "tcPr") else deletion)
        if name_of(parent) == "rPr" and name_of(properties := parent.getparent()) == "pPr":
            paragraph = properties.getparent()
            # A paragraph that is wholly deleted must not take a number in its list.
            if not any(_is_current(text) for text in find(paragraph, "t", "drawing", "pict")):
                markup.remove(paragraph)
    # These hold the formatting from before a tracked change.
    for text in find(root, "delText", "rPrChange", "pPrChange"):
        markup.remove(text)


def _is_current(element: Element) -> bool:
    return not any(name_of(ancestor) in _DELETIONS for ancestor in element.iterancestors())


def _take_references(body: Element, kind: str) -> list[str]:
    """Return the ids of the footnotes or endnotes in order, and take out their marks."""
    keys = []
    for reference in find(body, f"{kind}Reference"):
        keys.append(attribute(reference, "id"))
        reference.clear()
        reference.tag, reference.text = reference.tag.replace(f"{kind}Reference", "t"), markup.APART
    return keys
